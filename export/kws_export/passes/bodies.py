"""Bodies of the graph's own operators (see `arithmetic`) for targets that take only plain, standard ones."""

from kws_export.passes.arithmetic import GRU, LINEAR

# Its matmuls are Linear's, so it takes the target's arithmetic. The state is from -1 to 1, which gives its grid.
PLAIN_GRU = f"""{GRU} {{
    flat = Constant <value_ints = [-1]> ()
    second = Constant <value_ints = [1]> ()
    h_step = Constant <value_float = {1 / 127}> ()
    h_zero = Constant <value = uint8 {{128}}> ()
    w_rows = Flatten <axis = 2> (of_input)
    r_rows = Flatten <axis = 2> (of_state)
    w = Transpose(w_rows)
    r = Transpose(r_rows)
    w_scales = Reshape(input_scales, flat)
    r_scales = Reshape(state_scales, flat)
    both_biases = Reshape(biases, flat)
    w_bias, r_bias = Split <num_outputs = 2> (both_biases)
    from_inputs = kws.Linear(x, w, w_scales, w_bias, x_step, x_zero)
    steps = Unsqueeze(from_inputs, second)
    next_h, all = Scan <num_scan_inputs = 1, body = step (float[?, ?] old, float[?, ?] from_input) => (
        float[?, ?] state, float[?, ?] output
    ) {{
        from_state = kws.Linear(old, r, r_scales, r_bias, h_step, h_zero)
        x_keep, x_reset, x_new = Split <axis = 1, num_outputs = 3> (from_input)
        h_keep, h_reset, h_new = Split <axis = 1, num_outputs = 3> (from_state)
        keep_sum = Add(x_keep, h_keep)
        reset_sum = Add(x_reset, h_reset)
        keep = Sigmoid(keep_sum)
        reset = Sigmoid(reset_sum)
        recalled = Mul(reset, h_new)
        new_sum = Add(x_new, recalled)
        new = Tanh(new_sum)
        change = Sub(old, new)
        kept = Mul(keep, change)
        state = Add(new, kept)
        output = Identity(state)
    }}> (h, steps)
    y = Squeeze(all, second)
}}"""

# The form that NPU compilers read, with signed activations, which more of them take.
QDQ_LINEAR = f"""{LINEAR} {{
    half = Constant <value_int = 128> ()
    wide_zero = Cast <to = 7> (x_zero)
    centred = Sub(wide_zero, half)
    zero = Cast <to = 3> (centred)
    bytes = QuantizeLinear(x, x_step, zero)
    rounded = DequantizeLinear(bytes, x_step, zero)
    columns = Shape(scales)
    zeros = ConstantOfShape <value = int8[1] {{0}}> (columns)
    rows = Transpose(weights)
    wide = DequantizeLinear <axis = 0> (rows, scales, zeros)
    y = Gemm <transB = 1> (rounded, wide, bias)
}}"""
