"""The `c` target: the graph as generated C99, inside a small library with triggering."""

import math
import re
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import jinja2
import onnx
from onnx import TensorProto

from kws_export.passes.graphs import shape_of, state_shapes
from kws_export.targets import Built, Job
from kws_export.targets.arena import plan
from kws_export.targets.c_graph import generate
from kws_export.targets.lowering import lower
from kws_export.targets.settings import settings
from kws_export.targets.summary import in_kilobytes
from kws_export.verify.checking import REFERENCE_FRAMES, UNSTEADY_STATE, Checked, check
from kws_runtime.errors import ModelError

TEMPLATES = Path(__file__).with_name("c")
# All that a program needs of an export.
SOURCES, INCLUDED = ("kws.c", "kws_model.c", "kws_trigger.c"), ("kws.h", "kws_config.h", "kws_graph.inc")
FLAGS = ("-O2", "-funroll-loops", "-ffp-contract=fast", "-fno-math-errno")  # for speed on a microcontroller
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

    @property
    def address(self) -> str:
        return f"memory->{self.array} + {self.offset}"


def build(job: Job) -> Built:
    graph = lower(job.graph, job.int8)
    checked = check(graph.SerializeToString(), job.expected)
    typed = onnx.shape_inference.infer_shapes(graph, strict_mode=True, data_prop=True).graph
    values = {value.name: value for value in (*typed.input, *typed.output, *typed.value_info)}
    buffers = _buffers(graph, values)
    code = generate(graph, values, {name: buffer.address for name, buffer in buffers.items()})
    texts = _rendered(job, checked, buffers, list(state_shapes(graph)), code.calls)
    texts["kws_graph.inc"] = code.definitions
    files = {_prefixed(name, job.prefix): _prefixed(text, job.prefix).encode() for name, text in texts.items()}
    files["reference.json"] = checked.reference_vectors("samples")
    ram = sum(size * BYTES[kind] for kind, size in _arrays(buffers).values())
    notes = {"Memory": f"{in_kilobytes(ram)} of RAM for state and working space"}
    notes["Compiled"] = _compiled_check(files, [_prefixed(name, job.prefix) for name in SOURCES])
    return Built({job.output / name: content for name, content in files.items()}, graph, code.size, checked, notes)


def _buffers(model: onnx.ModelProto, values: dict[str, onnx.ValueInfoProto]) -> dict[str, Buffer]:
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


def _rendered(
    job: Job, checked: Checked, buffers: dict[str, Buffer], states: list[str], calls: list[str]
) -> dict[str, str]:
    final_state = checked.final_state()
    compared = [name for name in states if not name.endswith(UNSTEADY_STATE)]
    fields = settings(job) | {
        "buffers": buffers,
        "arrays": _arrays(buffers),
        "states": states,
        "calls": calls,
        "sources": SOURCES,
        "included": INCLUDED,
        "flags": FLAGS,
        "library": f"{job.prefix}_kws" if job.prefix else "kws",
        "version": version("kws"),
        "description": "Offline wake-word detection, with its keywords built in.",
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
        name.removesuffix(".j2"): templates.get_template(name).render(fields)
        for name in loader.list_templates()
        if name != "kernels.c"  # which is part of kws_model.c
    }


def _prefixed(text: str, prefix: str) -> str:
    """The names of files, functions, types and macros. No keyword can match, as `_string_literal` writes it."""
    if not prefix:
        return text
    return re.sub(r"\bKWS_", f"{prefix.upper()}_KWS_", re.sub(r"\bkws(?=[_.]\w)", f"{prefix}_kws", text))


def _string_literal(text: str) -> str:
    """UTF-8, with all but letters, digits and spaces in octal: no quote, comment or trigraph can form."""
    characters = (bytes([byte]) for byte in text.encode(errors="replace"))
    return '"' + "".join(c.decode() if c.isalnum() or c == b" " else f"\\{c[0]:03o}" for c in characters) + '"'


def _compiled_check(files: dict[str, bytes], sources: list[str]) -> str:
    compiler = shutil.which("cc")
    if not compiler:
        return "no, since there is no `cc` here. Run check.c with your own compiler."
    with TemporaryDirectory() as folder:
        for name in filter(lambda name: "/" not in name, files):
            Path(folder, name).write_bytes(files[name])
        program = str(Path(folder, "kws_check"))
        for command in ([compiler, "-std=c99", "check.c", *sources, "-lm", "-o", program], [program]):
            result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
            if result.returncode:
                reason = (result.stderr or result.stdout).strip()[:1000]
                raise ModelError(f"The generated C failed its check with {compiler}, so nothing was written: {reason}")
    return f"with cc: {result.stdout.strip()}"
