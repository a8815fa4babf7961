"""The GRU operator spelt out in plain ones, for targets that lack it or that need its products in int8."""

import numpy as np
import onnx
from onnx import helper

from kws_export.passes.graphs import all_shapes, constants_of, rebuilt


def unroll(model: onnx.ModelProto) -> onnx.ModelProto:
    """`model` is closed and in float. Each GRU goes, and so do the Reshapes that `native_gru` put around it."""
    nodes, constants, shapes = list(model.graph.node), constants_of(model), all_shapes(model)
    reshapes = [node for node in nodes if node.op_type == "Reshape"]
    before = {node.output[0]: node.input[0] for node in reshapes}
    after = {node.input[0]: node.output[0] for node in reshapes}
    replaced = {name for node in nodes if node.op_type == "GRU" for name in node.output}
    plain: list[onnx.NodeProto] = []
    for node in nodes:
        if node.op_type == "GRU":
            rows, state = before[node.input[0]], before[node.input[5]]
            plain += _steps(node, constants, shapes[rows][0], rows, state, *(after[name] for name in node.output))
        elif replaced.isdisjoint(node.input):
            plain.append(node)
    return rebuilt(model, plain, constants)


def _steps(
    gru: onnx.NodeProto, constants: dict[str, np.ndarray], count: int, rows: str, h: str, outputs: str, next_h: str
) -> list[onnx.NodeProto]:
    """The operator's definition, with the gates in its order z, r, n. It adds to `constants`."""
    nodes: list[onnx.NodeProto] = []
    (input_weights,), (state_weights,), (biases,) = (constants[name] for name in gru.input[1:4])
    hidden = state_weights.shape[1]

    def constant(name: str, value: np.ndarray) -> str:
        constants[f"{outputs}.{name}"] = value
        return f"{outputs}.{name}"

    def apply(operator: str, *inputs: str, results: int = 1, **attributes: int) -> list[str]:
        names = [f"{outputs}.{len(nodes)}.{index}" for index in range(results)]
        nodes.append(helper.make_node(operator, inputs, names, **attributes))  # type: ignore[arg-type]
        return names

    of_input = constant("of_input", input_weights), constant("input_bias", biases[: 3 * hidden])
    of_state = constant("of_state", state_weights), constant("state_bias", biases[3 * hidden :])
    gates_and_new = constant("gates_and_new", np.array([2 * hidden, hidden], np.int64))
    groups = apply("Split", *apply("Gemm", rows, *of_input, transB=1), gates_and_new, results=2, axis=1)
    history = []
    by_step = [apply("Split", group, results=count, num_outputs=count) for group in groups]
    for x_gates, x_new in zip(*by_step, strict=True):
        h_gates, h_new = apply("Split", *apply("Gemm", h, *of_state, transB=1), gates_and_new, results=2, axis=1)
        gates = apply("Sigmoid", *apply("Add", x_gates, h_gates))
        keep, reset = apply("Split", *gates, results=2, num_outputs=2, axis=1)
        (new,) = apply("Tanh", *apply("Add", x_new, *apply("Mul", reset, h_new)))
        (h,) = apply("Add", new, *apply("Mul", keep, *apply("Sub", h, new)))
        history.append(h)
    nodes[-1].output[0] = history[-1] = next_h
    return [*nodes, helper.make_node("Concat", history, [outputs], axis=0)]
