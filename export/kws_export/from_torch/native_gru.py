"""The GRU cell as ONNX's own operator, for tracing.

A processor that has slept pays for every node that it visits, and this one stands for eleven in each step.
"""

import copy

import torch
from torch import Tensor, nn

from kws_models.nn.cells import Gru, State
from kws_models.nn.network import Network


class NativeGru(nn.Module):
    """Gives zeros unless it is being traced. `unrolling` expects a Reshape on each of the operator's four sides."""

    of_input: Tensor
    of_state: Tensor
    biases: Tensor

    def __init__(self, cell: Gru) -> None:
        super().__init__()
        products, self.hidden = (cell.of_input, *cell.of_state), cell.hidden
        weights, biases = (
            [_update_gate_first(product.get_parameter(name)) for product in products] for name in ("weight", "bias")
        )
        self.register_buffer("of_input", weights[0])
        self.register_buffer("of_state", weights[1])
        self.register_buffer("biases", torch.cat(biases, 1))

    def forward(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        steps = len(inputs)
        outputs, last = torch.onnx.ops.symbolic_multi_out(
            "GRU",
            [inputs.view(steps, 1, -1), self.of_input, self.of_state, self.biases, None, state[0].view(1, 1, -1)],
            {"hidden_size": self.hidden, "linear_before_reset": 1},
            dtypes=[inputs.dtype] * 2,
            shapes=[(steps, 1, 1, self.hidden), (1, 1, self.hidden)],
        )
        return outputs.view(steps, -1), (last.view(1, -1),)


def with_native_grus(network: Network) -> Network:
    """A copy in which each plain GRU cell is the operator."""
    network = copy.deepcopy(network)
    for layer in network.acoustic.layers:
        if type(layer.cell) is Gru:
            layer.cell = NativeGru(layer.cell)
    return network


def _update_gate_first(values: Tensor) -> Tensor:
    reset, update, new = values.detach().chunk(3)
    return torch.cat([update, reset, new])[None]
