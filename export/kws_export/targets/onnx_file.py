"""The `onnx` target: one file for onnxruntime, as .onnx or, for a minimal build, as .ort."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
import onnxruntime

from kws_export.passes.arithmetic import INT8_LINEAR, with_arithmetic
from kws_export.passes.metadata import describe, serialised
from kws_export.passes.unrolling import inlined
from kws_export.targets import Built, Job
from kws_export.verify.checking import check
from kws_runtime.model.checksum import UNSIGNED, signed


def build(job: Job) -> Built:
    graph, files = with_arithmetic(job.graph, job.arithmetic), dict[Path, bytes]()
    if job.output.suffix.lower() == ".ort":
        # An .ort file would store the GRU operator's weights as it uses them, in float.
        graph = inlined(job.graph, "int8", INT8_LINEAR) if job.int8 else graph
        graph, files[job.output], files[beside(job.output, "required_operators.config")] = _as_ort(graph)
    else:
        files[job.output] = serialised(graph)
    checked = check(files[job.output], job.expected)
    files[beside(job.output, "reference.json")] = checked.reference_vectors("samples")
    return Built(files, graph, len(files[job.output]), checked)


def beside(model: Path, ending: str) -> Path:
    return model.with_name(f"{model.name}.{ending}")


def _as_ort(graph: onnx.ModelProto) -> tuple[onnx.ModelProto, bytes, bytes]:
    """The graph as onnxruntime optimises it, that in its own format, and the list of operators to build in."""
    from onnxruntime.tools.ort_format_model import create_config_from_models

    describe(graph, stages=None, checksum=UNSIGNED)
    logging.getLogger("ort_format_model.utils").setLevel(logging.ERROR)
    with TemporaryDirectory() as folder:
        optimised, model, config = (Path(folder, name) for name in ("model.onnx", "model.ort", "config"))
        for path in (optimised, model):
            options = onnxruntime.SessionOptions()
            # The next level would tie the file to this processor.
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
            options.optimized_model_filepath, options.log_severity_level = str(path), 3
            onnxruntime.InferenceSession(graph.SerializeToString(), options, providers=["CPUExecutionProvider"])
        create_config_from_models([model], config, enable_type_reduction=False)
        # Its comments name the temporary folder.
        lines = [line for line in config.read_bytes().splitlines(keepends=True) if not line.startswith(b"#")]
        return onnx.load(optimised), signed(model.read_bytes()), b"".join(lines)
