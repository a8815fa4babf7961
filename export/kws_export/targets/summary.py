"""What an export holds, and what it costs to run."""

import math
from collections import Counter

import onnx
from onnx import inliner

from kws_export.passes.arithmetic import DOMAIN, FLOAT_LINEAR
from kws_export.passes.features import without_front_end
from kws_export.passes.graphs import attributes_of, shape_of, state_shapes, with_bodies
from kws_export.passes.unrolling import unroll
from kws_export.targets import Built, Job
from kws_runtime.steps import SAMPLE_RATE


def summary(job: Job, built: Built) -> dict[str, str]:
    """Its lines, by heading."""
    detector, checked = job.detector, built.checked
    plain = unroll(without_front_end(job.graph) if job.features else job.graph, "float", FLOAT_LINEAR)
    a_second = multiply_adds(plain.graph) * SAMPLE_RATE / job.frame_length
    thresholds = zip(detector.keywords, detector.thresholds, strict=True)
    has_choice = any(node.domain == DOMAIN for node in with_bodies(job.graph.graph.node))
    return {
        "Wrote": ", ".join(map(str, built.files)) if job.output in built.files else str(job.output),
        "Keywords": ", ".join(f"{name!r} above {threshold:.3g}" for name, threshold in thresholds),
        "Frame": f"{job.frame_length} samples at {SAMPLE_RATE} Hz",
        "Size": f"{in_kilobytes(built.size)}, {job.arithmetic if has_choice else 'float, as its source is'}",
        "State": f"{4 * sum(map(math.prod, state_shapes(built.graph).values())):,} bytes",
        "Operations": f"{a_second / 1e6:.1f} M multiply-adds a second",
        "Operators": operators(built.graph),
        "Checked": f"against the detector, with every keyword firing: logits within {checked.errors['scores']:.2g}, "
        f"state within {checked.errors['state']:.2g} RMS",
    } | built.notes


def multiply_adds(graph: onnx.GraphProto) -> int:
    """In one frame's matmuls and convolutions, for an unrolled float graph."""
    shapes = {value.name: shape_of(value) for value in (*graph.input, *graph.value_info, *graph.output)}
    shapes, total = shapes | {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}, 0
    for node in graph.node:
        if node.op_type == "Conv":
            depth = math.prod(shapes[node.input[1]][1:])
        elif node.op_type in ("Gemm", "MatMul"):
            depth = shapes[node.input[0]][0 if attributes_of(node).get("transA") else -1]
        else:
            continue
        total += depth * math.prod(shapes[node.output[0]])
    return total


def operators(model: onnx.ModelProto) -> str:
    nodes = with_bodies(inliner.inline_local_functions(model).graph.node)
    counts = Counter(f"{node.domain}.{node.op_type}".lstrip(".") for node in nodes)
    return ", ".join(f"{name} ({count})" for name, count in sorted(counts.items()))


def in_kilobytes(size: int) -> str:
    return f"{size / 1024:,.1f} KB"
