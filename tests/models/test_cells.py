"""Each cell against its equations in NumPy, and against onnxruntime's operator where there is one."""

import numpy as np
import onnxruntime
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper

from kws_models.nn.cells import CELLS

INPUTS, HIDDEN, BANDS, STEPS, BATCH = 8, 12, 4, 7, 3
X = np.random.default_rng(0).normal(size=(STEPS, BATCH, INPUTS)).astype(np.float32)


def make(name, **settings):
    torch.manual_seed(0)
    cell = CELLS[name](INPUTS, HIDDEN, bands=BANDS, **settings)
    for weight in cell.parameters():
        torch.nn.init.normal_(weight, std=0.4)
    return cell.eval()


def run(cell, reverse=False):
    outputs, _ = cell(torch.from_numpy(X).flatten(0, 1), cell.initial_state(BATCH), reverse)
    return outputs.view(STEPS, BATCH, HIDDEN)


def blocks(cell):
    """W, U, b and the recurrent bias, each as a list with one entry a gate."""
    weights = {name: value.detach().numpy() for name, value in cell.named_parameters()}
    gates = sum(cell.input_gates)
    recurrent = np.concatenate([weights[f"of_state.{index}.weight"] for index in range(len(cell.of_state))])
    bias = weights["of_input.bias"]
    parts = (weights["of_input.weight"], recurrent, bias, weights.get("of_state.0.bias", 0 * bias))
    return [np.split(part, gates) for part in parts]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def dense(weight, vector, bias=0):
    return weight @ vector + bias


def over_bands(kernels, vector, bias):
    padded = np.pad(vector.reshape(-1, BANDS), ((0, 0), (1, 1)))
    return np.array(
        [[(k * padded[:, f : f + 3]).sum() + b for f in range(BANDS)] for k, b in zip(kernels, bias, strict=True)]
    ).ravel()


def gru(x, h, c, W, U, b, d, cell, matmul=dense):
    r = sigmoid(matmul(W[0], x, b[0]) + matmul(U[0], h, d[0]))
    z = sigmoid(matmul(W[1], x, b[1]) + matmul(U[1], h, d[1]))
    n = np.tanh(matmul(W[2], x, b[2]) + r * matmul(U[2], h, d[2]))
    return (1 - z) * n + z * h, c


def cho(x, h, c, W, U, b, d, cell):
    z = sigmoid(W[0] @ x + U[0] @ h + b[0])
    r = sigmoid(W[1] @ x + U[1] @ h + b[1])
    n = np.tanh(W[2] @ x + U[2] @ (r * h) + b[2])
    return (1 - z) * h + z * n, c


def mgu(x, h, c, W, U, b, d, cell):
    f = sigmoid(W[0] @ x + U[0] @ h + b[0])
    return (1 - f) * h + f * np.tanh(W[1] @ x + U[1] @ (f * h) + b[1]), c


def coupled(x, h, c, W, U, b, d, cell):
    z = sigmoid(W[0] @ x + U[0] @ h + b[0])
    r = sigmoid(W[0] @ x + U[0] @ h + b[0] + cell.reset_offset.detach().numpy())
    return (1 - z) * np.tanh(W[1] @ x + b[1] + r * (U[1] @ h)) + z * h, c


def lstm(x, h, c, W, U, b, d, cell):
    i, f, o = (sigmoid(W[gate] @ x + U[gate] @ h + b[gate]) for gate in range(3))
    c = f * c + i * np.tanh(W[3] @ x + U[3] @ h + b[3])
    return o * np.tanh(c), c


EQUATIONS = {
    "gru": gru,
    "gru-cho": cho,
    "mgu": mgu,
    "coupled": coupled,
    "conv-gru": lambda *values: gru(*values, matmul=over_bands),
    "lstm": lstm,
}
PARAMETERS = {
    "gru": 3 * HIDDEN * (INPUTS + HIDDEN + 2),
    "gru-cho": 3 * HIDDEN * (INPUTS + HIDDEN + 1),
    "mgu": 2 * HIDDEN * (INPUTS + HIDDEN + 1),
    "coupled": 2 * HIDDEN * (INPUTS + HIDDEN + 1) + HIDDEN,
    "conv-gru": 3 * (HIDDEN // BANDS) * (3 * (INPUTS + HIDDEN) // BANDS + 2),
    "lstm": 4 * HIDDEN * (INPUTS + HIDDEN + 1),
}
every_cell = pytest.mark.parametrize("name", CELLS)


@every_cell
@pytest.mark.parametrize("reverse", [False, True])
def test_matches_its_equations(name, reverse):
    cell = make(name)
    outputs = run(cell, reverse).detach().numpy()
    for stream in range(BATCH):
        h = c = np.zeros(HIDDEN)
        for step in range(STEPS)[:: -1 if reverse else 1]:
            h, c = EQUATIONS[name](X[step, stream], h, c, *blocks(cell), cell)
            np.testing.assert_allclose(outputs[step, stream], h, atol=1e-5)


@every_cell
def test_parameter_count(name):
    assert sum(weight.numel() for weight in make(name).parameters()) == PARAMETERS[name]


@pytest.mark.parametrize(
    ("name", "operator", "order", "signs", "attributes"),
    [
        ("gru", "GRU", (1, 0, 2), (1, 1, 1), {"linear_before_reset": 1}),
        # ONNX's z is the share that is kept, and Cho's the share that is replaced.
        ("gru-cho", "GRU", (0, 1, 2), (-1, 1, 1), {"linear_before_reset": 0}),
        ("lstm", "LSTM", (0, 2, 1, 3), (1, 1, 1, 1), {}),
    ],
)
def test_matches_onnxruntime(name, operator, order, signs, attributes):
    cell = make(name)
    W, U, b, d = (
        np.concatenate([sign * part[gate] for gate, sign in zip(order, signs, strict=True)])[None]
        for part in blocks(cell)
    )
    constants = [numpy_helper.from_array(value, key) for key, value in {"W": W, "R": U, "B": np.hstack([b, d])}.items()]
    node = helper.make_node(operator, ["X", "W", "R", "B"], ["Y"], hidden_size=HIDDEN, **attributes)
    ends = ([helper.make_tensor_value_info(key, TensorProto.FLOAT, None)] for key in "XY")
    model = helper.make_model(helper.make_graph([node], name, *ends, constants), ir_version=9)
    model.opset_import[0].version = 18
    (expected,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"X": X})
    np.testing.assert_allclose(run(cell).detach().numpy(), expected[:, 0], atol=1e-5)


@every_cell
def test_training_gives_the_gradients_of_plain_autograd(name):
    cell = make(name)
    plain, deferred = (
        torch.autograd.grad(run(cell.train(training)).square().sum(), list(cell.parameters()))
        for training in (False, True)
    )
    torch.testing.assert_close(deferred, plain)


def test_recurrent_dropout_keeps_one_mask_for_the_sequence():
    cell = make("gru", dropout=0.5).train()
    inputs = torch.from_numpy(X[:, 0])
    cell(inputs, (torch.ones(1, HIDDEN),))[0].sum().backward()
    unseen = (cell.of_state[0].weight.grad == 0).all(0)
    assert 0 < unseen.sum() < HIDDEN
    torch.testing.assert_close(run(cell.eval()), run(make("gru")))


@every_cell
def test_initialisations(name):
    for block in blocks(CELLS[name](INPUTS, HIDDEN, bands=BANDS))[1]:
        rows = block.reshape(len(block), -1)
        np.testing.assert_allclose(rows @ rows.T, np.eye(len(rows)), atol=1e-5)
    for block in blocks(CELLS[name](INPUTS, HIDDEN, bands=BANDS, init="identity"))[1]:
        centre = block[..., 1] if block.ndim == 3 else block
        np.testing.assert_allclose(centre, 0.9 * np.eye(len(block)))
