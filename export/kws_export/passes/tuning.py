"""Between the float graph, in standard operators, and the same graph tuned for onnxruntime."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

ONNXRUNTIME_DOMAIN = "com.microsoft"
INT8_PRODUCT = "DynamicQuantizeMatMul"
# Under this many weights, quantising the input costs more than the narrower product saves.
FEWEST_INT8_WEIGHTS = 8192
# Seven bits: on x86 without VNNI, onnxruntime sums pairs of products in 16 bits, and eight would overflow.
LARGEST_WEIGHT = 63


def tune(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy with int8 weights for the large products, and the faster of two equal gathers.

    The nodes stay one for one, but for the GRU operator's weights: it computes in float, so nodes at the start widen
    them, which onnxruntime does once as it loads.
    """
    tuned, constants = _opened(model)
    for name in _gru_weights(model):
        if constants[name].size >= FEWEST_INT8_WEIGHTS:
            whole, scale, wide = f"{name}.int8", f"{name}.scale", f"{name}.wide"
            constants[whole], constants[scale] = _rounded(constants.pop(name))
            tuned.graph.node.insert(0, helper.make_node("Cast", [whole], [wide], to=TensorProto.FLOAT))
            tuned.graph.node.insert(1, helper.make_node("Mul", [wide, scale], [name]))
    for node in tuned.graph.node:
        if node.op_type in ("Gather", "GatherElements") and _is_vector(constants, node.input[1]):
            node.op_type, constants[node.input[1]] = "GatherElements", constants[node.input[1]].astype(np.int32)
        # Learned weights are stored transposed; the mel filters, whose input spans too wide a range, are not.
        is_learned = node.op_type == "Gemm" and any(item.name == "transB" and item.i for item in node.attribute)
        if is_learned and (name := node.input[1]) in constants and constants[name].size >= FEWEST_INT8_WEIGHTS:
            rows, row_scales = _rounded(constants[name])
            constants[f"{name}.int8"], constants[f"{name}.scale"] = rows.T, row_scales.ravel()
            inputs = [node.input[0], f"{name}.int8", f"{name}.scale", "", *node.input[2:]]
            node.CopyFrom(helper.make_node(INT8_PRODUCT, inputs, node.output, node.name, domain=ONNXRUNTIME_DOMAIN))
    return _closed(tuned, constants)


def untune(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy in float and standard operators. Its weights keep the rounding that tuning gave them."""
    plain, constants = _opened(model)
    for name in _gru_weights(model):
        if name not in constants:
            constants[name] = constants[f"{name}.int8"] * constants[f"{name}.scale"]
            for node in [node for node in plain.graph.node if node.output[0] in (name, f"{name}.wide")]:
                plain.graph.node.remove(node)
    for node in plain.graph.node:
        if node.op_type == "GatherElements" and _is_vector(constants, node.input[1]):
            node.op_type = "Gather"
        if node.op_type == INT8_PRODUCT:
            name = node.input[1].removesuffix(".int8")
            constants[name] = (constants[node.input[1]] * constants[node.input[2]]).T
            inputs = [node.input[0], name, *node.input[4:]]
            node.CopyFrom(helper.make_node("Gemm", inputs, node.output, node.name, transB=1))
    return _closed(plain, constants)


def _gru_weights(model: onnx.ModelProto) -> list[str]:
    return list(dict.fromkeys(name for node in model.graph.node if node.op_type == "GRU" for name in node.input[1:3]))


def _rounded(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers, and a scale for each row of them."""
    scale = np.maximum(np.abs(weights).max(-1, keepdims=True), 1e-12) / np.float32(LARGEST_WEIGHT)
    return np.round(weights / scale).astype(np.int8), scale


def _is_vector(constants: dict[str, np.ndarray], name: str) -> bool:
    return name in constants and constants[name].ndim == 1


def _opened(model: onnx.ModelProto) -> tuple[onnx.ModelProto, dict[str, np.ndarray]]:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    return copy, {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def _closed(model: onnx.ModelProto, constants: dict[str, np.ndarray]) -> onnx.ModelProto:
    """`model` with just the constants and operator sets that its nodes use."""
    used = {name for node in model.graph.node for name in node.input}
    del model.graph.initializer[:]
    model.graph.initializer.extend(numpy_helper.from_array(constants[name], name) for name in constants if name in used)
    opsets = [helper.make_opsetid("", next(opset.version for opset in model.opset_import if not opset.domain))]
    if any(node.domain for node in model.graph.node):
        opsets.append(helper.make_opsetid(ONNXRUNTIME_DOMAIN, 1))
    del model.opset_import[:]
    model.opset_import.extend(opsets)
    return model
