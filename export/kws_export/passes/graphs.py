"""Small questions and edits that apply to any closed graph."""

from collections.abc import Iterable

import numpy as np
import onnx
from onnx import helper, numpy_helper

AUDIO_INPUTS = ("samples", "features")


def copied(model: onnx.ModelProto) -> onnx.ModelProto:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    return copy


def constants_of(model: onnx.ModelProto) -> dict[str, np.ndarray]:
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def attributes_of(node: onnx.NodeProto) -> dict:
    return {item.name: helper.get_attribute_value(item) for item in node.attribute}


def shape_of(value: onnx.ValueInfoProto) -> tuple[int, ...]:
    return tuple(dimension.dim_value for dimension in value.type.tensor_type.shape.dim)


def audio_input(model: onnx.ModelProto) -> onnx.ValueInfoProto:
    return next(value for value in model.graph.input if value.name in AUDIO_INPUTS)


def state_shapes(model: onnx.ModelProto) -> dict[str, tuple[int, ...]]:
    return {value.name: shape_of(value) for value in model.graph.input if value.name not in AUDIO_INPUTS}


def all_shapes(model: onnx.ModelProto) -> dict[str, tuple[int, ...]]:
    """The shape of every tensor, in a graph of standard operators."""
    graph = onnx.shape_inference.infer_shapes(model, strict_mode=True, data_prop=True).graph
    values = {value.name: shape_of(value) for value in (*graph.input, *graph.value_info, *graph.output)}
    return values | {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}


def float_value(name: str, shape: Iterable[int]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, list(shape))


def needed_for(nodes: Iterable[onnx.NodeProto], outputs: Iterable[str]) -> list[onnx.NodeProto]:
    """Those of `nodes` that `outputs` depend on, in order."""
    wanted, kept = set(outputs), []
    for node in reversed(list(nodes)):
        if wanted.intersection(node.output):
            wanted.update(filter(None, node.input))
            kept.append(node)
    return kept[::-1]


def rebuilt(
    model: onnx.ModelProto,
    nodes: Iterable[onnx.NodeProto],
    constants: dict[str, np.ndarray],
    inputs: Iterable[onnx.ValueInfoProto] | None = None,
    outputs: Iterable[onnx.ValueInfoProto] | None = None,
) -> onnx.ModelProto:
    """A model with `model`'s metadata, and those of the nodes and constants that its outputs need."""
    outputs = list(model.graph.output if outputs is None else outputs)
    nodes = needed_for(nodes, (value.name for value in outputs))
    used = {name for node in nodes for name in node.input}
    tensors = [numpy_helper.from_array(np.asarray(array), name) for name, array in constants.items() if name in used]
    result = copied(model)
    result.graph.CopyFrom(
        helper.make_graph(nodes, "kws", list(model.graph.input if inputs is None else inputs), outputs, tensors)
    )
    for index, node in enumerate(result.graph.node):
        node.name = f"{node.op_type}_{index}"
    return result
