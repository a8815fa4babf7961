"""Stand-ins that trace as the graph's own operators (see `passes.arithmetic`), with their weights in int8."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn

from kws_export.passes.arithmetic import DOMAIN, FEWEST_INT8_WEIGHTS, LARGEST_WEIGHT, input_grid
from kws_models.nn.cells import Cell, Gru, State
from kws_models.nn.network import Network
from kws_models.nn.stream import Tensors

# How far rounding trusts the signal's correlations: lower is further.
DAMPING = 0.02


class Int8Linear(nn.Module):
    def __init__(self, linear: nn.Linear, inputs: Tensor) -> None:
        """`inputs` are rows like those that it will be given."""
        super().__init__()
        rows, scales = _rounded(linear.weight, inputs)
        bias = torch.zeros(len(rows)) if linear.bias is None else linear.bias.detach()
        _keep(self, weights=rows.T.contiguous(), scales=scales.ravel(), bias=bias, **_grid(inputs))
        self.width = len(rows)

    def forward(self, rows: Tensor) -> Tensor:
        inputs, shape = [rows, *self.buffers()], (rows.shape[0], self.width)
        return torch.onnx.ops.symbolic(f"{DOMAIN}::Linear", inputs, dtype=rows.dtype, shape=shape, version=1)


class Int8Gru(nn.Module):
    def __init__(self, cell: Gru, inputs: Tensor, states: Tensor) -> None:
        super().__init__()
        (of_input, of_state), biases = (
            [_update_gate_first(matmul.get_parameter(name)) for matmul in (cell.of_input, *cell.of_state)]
            for name in ("weight", "bias")
        )
        names = ("of_input", "input_scales", "of_state", "state_scales")
        _keep(self, **dict(zip(names, (*_rounded(of_input, inputs), *_rounded(of_state, states)), strict=True)))
        _keep(self, biases=torch.cat(biases, 1), **_grid(inputs))
        self.hidden = cell.hidden

    def forward(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        outputs, last = torch.onnx.ops.symbolic_multi_out(
            f"{DOMAIN}::Gru",
            [inputs, *state, *self.buffers()],
            {"hidden_size": self.hidden},
            dtypes=[inputs.dtype] * 2,
            shapes=[(inputs.shape[0], self.hidden), (1, self.hidden)],
            version=1,
        )
        return outputs, (last,)


class ScannedCell(nn.Module):
    """Any other cell, as a scan over its own `step`."""

    def __init__(self, cell: Cell, scan: Callable[..., Tensors]) -> None:
        super().__init__()
        self.cell, self._scan = cell, scan

    def forward(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        groups = self.cell.parts(self.cell.of_input(inputs), *self.cell.input_gates)
        *last, outputs = self._scan(self.step, state, [group[:, None] for group in groups], (), like=state[:1])
        return outputs[:, 0], tuple(last)

    def step(self, *given: Tensor) -> Tensors:
        parts = len(self.cell.state_names)
        state = self.cell.step(given[parts:], given[:parts], *self.cell.of_state)
        return *state, state[0].clone()


def with_operators(network: Network, features: Tensor, scan: Callable[..., Tensors]) -> Network:
    """A copy to trace, whose rounding is fitted to what (batch, windows, MELS) `features` give each layer."""
    network = copy.deepcopy(network)
    seen = {module: list[Tensor]() for module in network.acoustic.modules() if isinstance(module, nn.Linear)}
    hooks = [module.register_forward_pre_hook(lambda module, given: seen[module].extend(given)) for module in seen]
    with torch.no_grad():
        network.eval()(features)
    for hook in hooks:
        hook.remove()
    inputs: dict[nn.Module, Tensor] = {module: torch.cat(rows) for module, rows in seen.items()}
    for layer in network.acoustic.layers:
        cell = layer.cell
        assert isinstance(cell, Cell)
        if type(cell) is Gru:
            layer.cell = Int8Gru(cell, inputs[cell.of_input], inputs[cell.of_state[0]])
        elif isinstance(cell, Cell):
            layer.cell = ScannedCell(cell, scan)
    for name, module in list(network.acoustic.named_modules()):
        if isinstance(module, nn.Linear) and module.weight.numel() >= FEWEST_INT8_WEIGHTS:
            network.acoustic.set_submodule(name, Int8Linear(module, inputs[module]))
    return network


def _keep(module: nn.Module, **tensors: Tensor) -> None:
    for name, tensor in tensors.items():
        module.register_buffer(name, tensor)


def _rounded(weights: Tensor, inputs: Tensor) -> tuple[Tensor, Tensor]:
    """Whole numbers, and a scale for each row of them. Each column's error is made up for by the later ones (GPTQ)."""
    scales = weights.detach().abs().amax(-1, keepdim=True).clamp(min=1e-12) / LARGEST_WEIGHT
    left, moments = (weights.detach() / scales).double(), inputs.double().T @ inputs.double()
    moments += torch.eye(len(moments)) * (DAMPING * moments.diag().mean() + 1e-9)
    for column, row in enumerate(torch.linalg.cholesky(moments.inverse(), upper=True)):
        error = left[..., column] - left[..., column].round().clamp(-LARGEST_WEIGHT, LARGEST_WEIGHT)
        left[..., column:] -= error[..., None] * (row[column:] / row[column])
    return left.round().to(torch.int8), scales


def _grid(inputs: Tensor) -> dict[str, Tensor]:
    step, zero = input_grid(float(inputs.min()), float(inputs.max()))
    return {"x_step": torch.from_numpy(step), "x_zero": torch.from_numpy(zero)}


def _update_gate_first(values: Tensor) -> Tensor:
    reset, update, new = values.detach().chunk(3)
    return torch.cat([update, reset, new])[None]
