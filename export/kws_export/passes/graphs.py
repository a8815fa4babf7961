"""Small questions and edits that apply to any closed graph."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np
import onnx
from onnx import helper, numpy_helper

from kws_runtime.stepper import AUDIO_INPUTS


def constants_of(graph: onnx.GraphProto) -> dict[str, np.ndarray]:
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}


def attributes_of(node: onnx.NodeProto) -> dict:
    return {item.name: helper.get_attribute_value(item) for item in node.attribute}


def metadata_of(model: onnx.ModelProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in model.metadata_props}


def shape_of(value: onnx.ValueInfoProto) -> tuple[int, ...]:
    return tuple(dimension.dim_value for dimension in value.type.tensor_type.shape.dim)


def state_shapes(model: onnx.ModelProto) -> dict[str, tuple[int, ...]]:
    return {value.name: shape_of(value) for value in model.graph.input if value.name not in AUDIO_INPUTS}


def float_value(name: str, shape: Iterable[int]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, list(shape))


def with_bodies(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """The nodes, and those inside them."""
    for node in nodes:
        yield node
        for item in node.attribute:
            yield from with_bodies(item.g.node)


def renamed(graph: onnx.GraphProto, rename: Callable[[str], str]) -> onnx.GraphProto:
    """A copy with every tensor renamed."""
    graph = copy.deepcopy(graph)
    for value in (*graph.input, *graph.output, *graph.initializer, *graph.value_info):
        value.name = rename(value.name)
    for node in graph.node:
        node.input[:], node.output[:] = ([name and rename(name) for name in side] for side in (node.input, node.output))
        for item in node.attribute:
            if item.HasField("g"):
                item.g.CopyFrom(renamed(item.g, rename))
    return graph


def rebuilt(
    model: onnx.ModelProto,
    nodes: Iterable[onnx.NodeProto],
    constants: Mapping[str, np.ndarray],
    inputs: Iterable[onnx.ValueInfoProto] | None = None,
    outputs: Iterable[onnx.ValueInfoProto] | None = None,
) -> onnx.ModelProto:
    """A model with `model`'s metadata, and just the nodes, constants and state that its results need.

    Equal constants are stored once.
    """
    nodes, outputs = list(nodes), list(model.graph.output if outputs is None else outputs)
    wanted, known = {value.name for value in outputs if not value.name.startswith("next_")}, 0
    while known < len(wanted):
        known = len(wanted)
        for node in reversed(nodes):
            if wanted.intersection(node.output):
                wanted.update(name for each in with_bodies([node]) for name in each.input if name)
        wanted |= {value.name for value in outputs if value.name.removeprefix("next_") in wanted}
    arrays, firsts = (
        {name: np.asarray(array) for name, array in constants.items() if name in wanted},
        dict[tuple, str](),
    )
    same = {name: firsts.setdefault((a.dtype, a.shape, a.tobytes()), name) for name, a in arrays.items()}
    graph = helper.make_graph(
        [node for node in nodes if wanted.intersection(node.output)],
        "kws",
        [value for value in (model.graph.input if inputs is None else inputs) if value.name in wanted],
        [value for value in outputs if value.name in wanted],
        [numpy_helper.from_array(arrays[name], name) for name in firsts.values()],
    )
    result = copy.deepcopy(model)
    result.graph.CopyFrom(renamed(graph, lambda name: same.get(name, name)))
    for index, node in enumerate(result.graph.node):
        node.name = f"{node.op_type}_{index}"
    return result
