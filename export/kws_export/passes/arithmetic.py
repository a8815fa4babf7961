"""The graph's own operators, and the arithmetic that a file gives them.

A model file stores each learned matrix once, in int8, as an input of one of two operators in the domain `kws`:

    Linear(x, weights, scales, bias, x_step, x_zero) = x @ (weights × scales) + bias
    Gru(x, h, of_input, input_scales, of_state, state_scales, biases, x_step, x_zero), in ONNX's layout

`x_step` and `x_zero` quantise `x` to uint8. They are fixed, so a score does not depend on how many steps a call takes.
What the operators do is said by functions in the file, so a target chooses its arithmetic by choosing those.
"""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper, parser

from kws_export.passes.metadata import describe

DOMAIN, OPSET = "kws", 18
# Seven bits: on x86 without VNNI, onnxruntime sums pairs of products in 16 bits, and eight would overflow.
LARGEST_WEIGHT = 63
# Under this many weights, quantising the input costs more than the narrower matmul saves.
FEWEST_INT8_WEIGHTS = 8192
# An input's range is this much wider than the signal that it was measured on.
HEADROOM = 1.25

LINEAR = "Linear (x, weights, scales, bias, x_step, x_zero) => (y)"
GRU = "Gru <hidden_size> (x, h, of_input, input_scales, of_state, state_scales, biases, x_step, x_zero) => (y, next_h)"

INT8_LINEAR = f"""{LINEAR} {{
    bytes = QuantizeLinear(x, x_step, x_zero)
    y = com.microsoft.MatMulIntegerToFloat(bytes, weights, x_step, scales, x_zero, "", bias)
}}"""
FLOAT_LINEAR = f"""{LINEAR} {{
    whole = Cast <to = 1> (weights)
    wide = Mul(whole, scales)
    y = Gemm(x, wide, bias)
}}"""
# A processor that has slept pays for every node that it visits, and this operator stands for eleven in each step.
# It computes in float, and onnxruntime widens its weights once, as it loads.
NATIVE_GRU = f"""{GRU} {{
    whole_w = Cast <to = 1> (of_input)
    whole_r = Cast <to = 1> (of_state)
    w = Mul(whole_w, input_scales)
    r = Mul(whole_r, state_scales)
    batch = Constant <value_ints = [1]> ()
    steps = Unsqueeze(x, batch)
    first = Unsqueeze(h, batch)
    all, last = GRU <hidden_size: int = @hidden_size, linear_before_reset = 1> (steps, w, r, biases, "", first)
    y = Flatten <axis = 3> (all)
    next_h = Flatten <axis = 2> (last)
}}"""
ARITHMETIC = {"int8": (INT8_LINEAR, NATIVE_GRU), "float": (FLOAT_LINEAR, NATIVE_GRU)}


def input_grid(low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    """`x_step` and `x_zero`, for an input that was seen to reach these values."""
    low, high = HEADROOM * min(low, 0), HEADROOM * max(high, 0)
    step = max(high - low, 1e-6) / 255
    return np.array(step, np.float32), np.array(round(-low / step), np.uint8)


def with_arithmetic(model: onnx.ModelProto, name: str, bodies: Sequence[str] = ()) -> onnx.ModelProto:
    """A copy whose operators have these `bodies`, or else those of `ARITHMETIC[name]`."""
    texts = bodies or ARITHMETIC[name]
    opsets = {"": OPSET, DOMAIN: 1} | ({"com.microsoft": 1} if "com.microsoft" in "".join(texts) else {})
    imports = ", ".join(f'"{domain}": {version}' for domain, version in opsets.items())
    result = onnx.ModelProto()
    result.CopyFrom(model)
    del result.functions[:], result.opset_import[:]
    result.functions.extend(
        parser.parse_function(f'<domain: "{DOMAIN}", opset_import: [{imports}]> {text}') for text in texts
    )
    result.opset_import.extend(helper.make_opsetid(*opset) for opset in opsets.items())
    describe(result, arithmetic=name)
    return result
