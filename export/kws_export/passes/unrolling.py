"""Lowering a closed graph to one straight run of standard operators, each with a static shape."""

from collections.abc import Iterable, Iterator

import numpy as np
import onnx
from onnx import defs, helper, inliner, numpy_helper, shape_inference
from onnx.reference import ReferenceEvaluator

from kws_export.passes.arithmetic import OPSET, with_arithmetic
from kws_export.passes.bodies import PLAIN_GRU
from kws_export.passes.graphs import attributes_of, constants_of, rebuilt, renamed, shape_of
from kws_export.passes.metadata import describe

RESHAPES = {"Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity"}


def inlined(model: onnx.ModelProto, arithmetic: str, linear: str) -> onnx.ModelProto:
    """With `linear` in place of each Linear, the GRU in plain operators, and so no stages."""
    result = inliner.inline_local_functions(with_arithmetic(model, arithmetic, (linear, PLAIN_GRU)))
    describe(result, stages=None)
    return result


def unroll(model: onnx.ModelProto, arithmetic: str, linear: str) -> onnx.ModelProto:
    """As `inlined`, with each Scan spelt out step by step, and whatever is constant worked out."""
    model = inlined(model, arithmetic, linear)
    run = _StraightRun(model.graph)
    names = {run.aliases[value.name]: value.name for value in model.graph.output if value.name in run.aliases}
    graph = renamed(helper.make_graph(run.nodes, "kws", [], []), lambda name: names.get(name, name))
    result = rebuilt(model, graph.node, run.constants)
    del result.opset_import[:]
    result.opset_import.append(helper.make_opsetid("", OPSET))
    return shape_inference.infer_shapes(result, strict_mode=True)


class _StraightRun:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants = constants_of(graph)
        self.aliases: dict[str, str] = {}  # for tensors that are just another
        self._values = {value.name: value for value in graph.input}
        self._unshaped: dict[str, str] = {}  # what each Reshape's result was made from
        self._add_all(graph.node)

    def _add_all(self, nodes: Iterable[onnx.NodeProto]) -> None:
        for node in nodes:
            node.input[:] = [self.aliases.get(name, name) for name in node.input]
            if node.op_type == "Scan":
                self._add_all(self._steps(node))
            elif node.op_type == "Shape":
                part = slice(*map(attributes_of(node).get, ("start", "end")))
                self.constants[node.output[0]] = np.array(self._shape(node.input[0])[part], np.int64)
            elif node.op_type != "DequantizeLinear" and all(name in self.constants for name in node.input):
                given = {name: self.constants[name] for name in node.input}
                results = ReferenceEvaluator(node, opsets={"": OPSET}).run(None, given)
                self.constants.update(zip(node.output, map(np.asarray, results), strict=True))
            else:
                self._infer(node)
                self._add(node)

    def _add(self, node: onnx.NodeProto) -> None:
        source, result, shape = node.input[0], node.output[0], self._shape(node.output[0])
        if node.op_type in RESHAPES or (node.op_type in ("Split", "Concat") and shape == self._shape(source)):
            source = self._unshaped[result] = self._unshaped.get(source, source)
            if shape == self._shape(source):
                self.aliases[result] = source
                return
            self.constants[f"{result}.shape"] = np.array(shape, np.int64)
            node = helper.make_node("Reshape", [source, f"{result}.shape"], [result])
        elif node.op_type == "GatherElements" and node.input[1] in self.constants:
            # Along the only long axis it is Gather, which more targets have.
            indices, axis = self.constants[node.input[1]], attributes_of(node).get("axis", 0)
            if indices.size == shape[axis] and np.prod(self._shape(source)) == self._shape(source)[axis]:
                self.constants[f"{result}.indices"] = indices.ravel().astype(np.int32)
                node = helper.make_node("Gather", [source, f"{result}.indices"], [result], axis=axis)
        self.nodes.append(node)

    def _steps(self, scan: onnx.NodeProto) -> Iterator[onnx.NodeProto]:
        body, kept = attributes_of(scan)["body"], len(scan.input) - attributes_of(scan)["num_scan_inputs"]
        count, own = self._shape(scan.input[-1])[0], {value.name for value in (*body.input, *body.initializer)}
        own.update(name for node in body.node for name in node.output)
        steps = [
            renamed(body, lambda name, at=f"{scan.output[0]}.{step}.": at + name if name in own else name)  # type: ignore[misc]
            for step in range(count)
        ]
        self.constants["first_axis"] = np.zeros(1, np.int64)
        for place, sequence in enumerate(scan.input[kept:], kept):
            rows = [f"{step.input[place].name}.row" for step in steps]
            yield helper.make_node("Split", [sequence], rows, num_outputs=count)
            yield from (helper.make_node("Squeeze", [row, "first_axis"], [row.removesuffix(".row")]) for row in rows)
        state = scan.input[:kept]
        for step in steps:
            self.constants |= constants_of(step)
            yield from (helper.make_node("Identity", [a], [b.name]) for a, b in zip(state, step.input, strict=False))
            yield from step.node
            state = [value.name for value in step.output[:kept]]
        yield from (helper.make_node("Identity", [a], [b]) for a, b in zip(state, scan.output, strict=False))
        for place, sequence in enumerate(scan.output[kept:], kept):
            rows = [f"{step.output[place].name}.row" for step in steps]
            yield from (helper.make_node("Unsqueeze", [row.removesuffix(".row"), "first_axis"], [row]) for row in rows)
            yield helper.make_node("Concat", rows, [sequence], axis=0)

    def _infer(self, node: onnx.NodeProto) -> None:
        data = {name: numpy_helper.from_array(self.constants[name]) for name in node.input if name in self.constants}
        types = {name: helper.make_tensor_type_proto(tensor.data_type, tensor.dims) for name, tensor in data.items()}
        types |= {name: self._values[name].type for name in node.input if name in self._values}
        results = shape_inference.infer_node_outputs(defs.get_schema(node.op_type, OPSET), node, types, data)
        self._values |= {name: helper.make_value_info(name, kind) for name, kind in results.items()}

    def _shape(self, name: str) -> tuple[int, ...]:
        return self.constants[name].shape if name in self.constants else shape_of(self._values[name])
