"""Rewriting a graph into the operators from which the C generator makes small, quick code."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from kws_export.passes.graphs import constants_of, rebuilt
from kws_export.passes.tuning import INT8_PRODUCT, tune


def lower(model: onnx.ModelProto, int8: bool) -> onnx.ModelProto:
    """Still in standard operators. With `int8` it does the arithmetic that onnxruntime does for the detector."""
    tuned = tune(model) if int8 else model
    constants = constants_of(model) | constants_of(tuned)
    nodes: list[onnx.NodeProto] = []
    for node, tuned_node in zip(model.graph.node, tuned.graph.node, strict=True):
        nodes += _integer_product(tuned_node, constants) if tuned_node.op_type == INT8_PRODUCT else [node]
        if node.op_type == "Gather" and node.input[1] in constants:
            constants[node.input[1]] = constants[node.input[1]].astype(np.int32)
    return rebuilt(model, _slices_early(nodes), constants)


def _integer_product(node: onnx.NodeProto, constants: dict[str, np.ndarray]) -> list[onnx.NodeProto]:
    """The generator's own fused product quantises its input again for every column.

    The input's zero point is taken off each finished sum, which keeps it out of the inner loop.
    """
    (source, weights, scales, _, *bias), (result,) = node.input, node.output
    constants[f"{weights}.totals"] = constants[weights].sum(0, dtype=np.int32)
    parts = ("bytes", "step", "zero", "wide_zero", "raw", "excess", "sums", "floats", "steps", "scaled")
    whole, step, zero, wide_zero, raw, excess, sums, floats, steps, scaled = (f"{result}.{part}" for part in parts)
    return [
        helper.make_node("DynamicQuantizeLinear", [source], [whole, step, zero]),
        helper.make_node("MatMulInteger", [whole, weights], [raw]),
        helper.make_node("Cast", [zero], [wide_zero], to=TensorProto.INT32),
        helper.make_node("Mul", [f"{weights}.totals", wide_zero], [excess]),
        helper.make_node("Sub", [raw, excess], [sums]),
        helper.make_node("Cast", [sums], [floats], to=TensorProto.FLOAT),
        helper.make_node("Mul", [scales, step], [steps]),
        helper.make_node("Mul", [floats, steps], [scaled if bias else result]),
        *(helper.make_node("Add", [scaled, name], [result]) for name in bias),
    ]


def _slices_early(nodes: list[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """State is a small slice of a large tensor, whose memory is free once the slice has been taken."""
    made_at = {name: index for index, node in enumerate(nodes) for name in node.output}

    def place(index: int) -> float:
        sources = [made_at[name] for name in nodes[index].input if name in made_at]
        return max(sources) + 0.5 if nodes[index].op_type == "Slice" and sources else index

    return [nodes[index] for index in sorted(range(len(nodes)), key=place)]
