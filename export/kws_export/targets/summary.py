"""What an export costs to run."""

import math
from collections import Counter

import onnx

from kws_export.passes.graphs import all_shapes, attributes_of, state_shapes


def state_bytes(model: onnx.ModelProto) -> int:
    return 4 * sum(map(math.prod, state_shapes(model).values()))


def multiply_adds(model: onnx.ModelProto) -> int:
    """In one frame's products and convolutions, for a float graph of standard operators."""
    shapes, total = all_shapes(model), 0
    for node in model.graph.node:
        if node.op_type == "Conv":
            depth = math.prod(shapes[node.input[1]][1:])
        elif node.op_type in ("Gemm", "MatMul"):
            depth = shapes[node.input[0]][0 if attributes_of(node).get("transA") else -1]
        else:
            continue
        total += depth * math.prod(shapes[node.output[0]])
    return total


def operators(model: onnx.ModelProto) -> str:
    counts = Counter(f"{node.domain}.{node.op_type}".lstrip(".") for node in model.graph.node)
    return ", ".join(f"{name} ({count})" for name, count in sorted(counts.items()))


def in_kilobytes(size: int) -> str:
    return f"{size / 1024:,.1f} KB"
