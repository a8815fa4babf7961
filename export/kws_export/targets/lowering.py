"""Rewriting a graph into the operators from which the C generator makes small, quick code."""

import onnx

from kws_export.passes.arithmetic import FLOAT_LINEAR, LINEAR
from kws_export.passes.graphs import constants_of, rebuilt
from kws_export.passes.unrolling import unroll

# The input's zero point goes into the bias, which keeps it out of the inner loop. Only five of these are not constant.
INTEGER_LINEAR = f"""{LINEAR} {{
    rows = Constant <value_ints = [0]> ()
    whole = Cast <to = 1> (weights)
    totals = ReduceSum <keepdims = 0> (whole, rows)
    zero = Cast <to = 1> (x_zero)
    steps = Mul(scales, x_step)
    excess = Mul(totals, zero)
    scaled_excess = Mul(excess, steps)
    offsets = Sub(bias, scaled_excess)
    bytes = QuantizeLinear(x, x_step, x_zero)
    sums = MatMulInteger(bytes, weights)
    floats = Cast <to = 1> (sums)
    scaled = Mul(floats, steps)
    y = Add(scaled, offsets)
}}"""


def lower(model: onnx.ModelProto, int8: bool) -> onnx.ModelProto:
    """Still in standard operators."""
    plain = unroll(model, "integer", INTEGER_LINEAR) if int8 else unroll(model, "float", FLOAT_LINEAR)
    return rebuilt(plain, _slices_early(list(plain.graph.node)), constants_of(plain.graph))


def _slices_early(nodes: list[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """State is a small slice of a large tensor, whose memory is free once the slice has been taken."""
    made_at = {name: index for index, node in enumerate(nodes) for name in node.output}

    def place(index: int) -> float:
        sources = [made_at[name] for name in nodes[index].input if name in made_at]
        return max(sources) + 0.5 if nodes[index].op_type == "Slice" and sources else index

    return [nodes[index] for index in sorted(range(len(nodes)), key=place)]
