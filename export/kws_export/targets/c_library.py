"""The `c` target: the graph as generated C99, inside a small library with triggering."""

import math
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import jinja2
import onnx
from emx_onnx_cgen.compiler import Compiler, CompilerOptions
from onnx import TensorProto

from kws_export.passes.graphs import constants_of, renamed, shape_of, state_shapes
from kws_export.targets import Built, Job
from kws_export.targets.arena import plan
from kws_export.targets.lowering import lower
from kws_export.targets.settings import settings
from kws_export.targets.summary import in_kilobytes
from kws_export.verify.checking import REFERENCE_FRAMES, UNSTEADY_STATE, Checked, check
from kws_runtime.errors import ModelError

TEMPLATES = Path(__file__).with_name("c")
C_TYPES: dict[int, str] = {
    TensorProto.FLOAT: "float",
    TensorProto.INT32: "int32_t",
    TensorProto.INT64: "int64_t",
    TensorProto.UINT8: "uint8_t",
    TensorProto.BOOL: "bool",
}
BYTES = {"float": 4, "int32_t": 4, "int64_t": 8, "uint8_t": 1, "bool": 1}


class Buffer(NamedTuple):
    """Where a tensor lies: `array` is a member of the detector's struct."""

    kind: str
    shape: tuple[int, ...]
    array: str
    offset: int

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def build(job: Job) -> Built:
    graph = lower(job.graph, job.int8)
    checked = check(graph.SerializeToString(), job.expected)
    exposed = _exposed(graph)
    buffers = _buffers(graph, exposed)
    files = _rendered(job, checked, buffers, list(state_shapes(graph)))
    files["kws_graph.inc"] = _generated(exposed).encode()
    files["reference.json"] = checked.reference_vectors("samples")
    ram = sum(size * BYTES[kind] for kind, size in _arrays(buffers).values())
    notes = {"Memory": f"{in_kilobytes(ram)} of RAM for state and working space", "Compiled": _compiled_check(files)}
    size = sum(array.nbytes for array in constants_of(graph.graph).values())
    return Built({job.output / name: content for name, content in files.items()}, graph, size, checked, notes)


def _exposed(model: onnx.ModelProto) -> onnx.ModelProto:
    """With every intermediate tensor as an output.

    Left to itself the generator gives each one memory of its own, mostly from the heap. Outputs are the caller's to
    place.
    """
    exposed = onnx.shape_inference.infer_shapes(model, strict_mode=True, data_prop=True)
    exposed.graph.output.extend(exposed.graph.value_info)
    del exposed.graph.value_info[:]
    return exposed


def _buffers(model: onnx.ModelProto, exposed: onnx.ModelProto) -> dict[str, Buffer]:
    """In the order of the generated function's parameters."""
    values = {value.name: value for value in (*exposed.graph.input, *exposed.graph.output)}
    blocks, buffers, state_size = plan(model.graph, values), {}, 0
    for name, value in values.items():
        if block := blocks.get(name):
            kind = C_TYPES[block.kind]
            buffers[name] = Buffer(kind, shape_of(value), f"{kind.removesuffix('_t')}_space", block.offset)
        else:
            buffers[name] = Buffer("float", shape_of(value), "state", state_size)
            state_size += buffers[name].size
    return buffers


def _arrays(buffers: dict[str, Buffer]) -> dict[str, tuple[str, int]]:
    """The element type and length of each array that the buffers lie in."""
    by_end = sorted(buffers.values(), key=lambda buffer: (buffer.array, buffer.offset + buffer.size))
    return {buffer.array: (buffer.kind, buffer.offset + buffer.size) for buffer in by_end}


def _generated(exposed: onnx.ModelProto) -> str:
    # The generator copies names and metadata into comments, and a keyword file's could hold anything.
    names: dict[str, str] = {}
    graph = renamed(exposed.graph, lambda name: names.setdefault(name, f"kws{len(names)}"))
    bare = onnx.helper.make_model(graph, opset_imports=exposed.opset_import, ir_version=exposed.ir_version)
    options = CompilerOptions(model_name="kws_graph", restrict_arrays=False, large_weight_threshold=0)
    return Compiler(options).compile(bare)


def _rendered(job: Job, checked: Checked, buffers: dict[str, Buffer], states: list[str]) -> dict[str, bytes]:
    final_state = checked.final_state()
    compared = [name for name in states if not name.endswith(UNSTEADY_STATE)]
    fields = settings(job) | {
        "buffers": buffers,
        "arrays": _arrays(buffers),
        "states": states,
        "reference_samples": (checked.inputs[:REFERENCE_FRAMES] * 32768).astype(int).tolist(),
        "reference_scores": checked.probed["scores"][:REFERENCE_FRAMES].tolist(),
        "reference_state": {name: final_state[name].ravel().tolist() for name in compared},
        "seeds": [{name: array.ravel().tolist() for name, array in seed.items()} for seed in checked.seeds],
        "seeded_scores": checked.seeded["scores"].tolist(),
    }
    loader = jinja2.FileSystemLoader(TEMPLATES)
    templates = jinja2.Environment(
        loader=loader, undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    templates.filters |= {"string": _string_literal, "real": lambda number: f"{number:.8e}f"}
    return {
        name.removesuffix(".j2"): templates.get_template(name).render(fields).encode()
        for name in loader.list_templates()
    }


def _string_literal(text: str) -> str:
    """UTF-8, with all but letters, digits and spaces in octal: no quote, comment or trigraph can form."""
    characters = (bytes([byte]) for byte in text.encode(errors="replace"))
    return '"' + "".join(c.decode() if c.isalnum() or c == b" " else f"\\{c[0]:03o}" for c in characters) + '"'


def _compiled_check(files: dict[str, bytes]) -> str:
    compiler = shutil.which("cc")
    if not compiler:
        return "no, since there is no `cc` here. Run check.c with your own compiler."
    with TemporaryDirectory() as folder:
        for name in filter(lambda name: "/" not in name, files):
            Path(folder, name).write_bytes(files[name])
        program = str(Path(folder, "kws_check"))
        sources = ["check.c", "kws.c", "kws_model.c", "kws_trigger.c"]
        for command in ([compiler, "-std=c99", *sources, "-lm", "-o", program], [program]):
            result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
            if result.returncode:
                reason = (result.stderr or result.stdout).strip()[:1000]
                raise ModelError(f"The generated C failed its check with {compiler}, so nothing was written: {reason}")
    return f"with cc: {result.stdout.strip()}"
