"""The linear maps inside a cell: dense, or a convolution over frequency. Each feeds several gates at once."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

IDENTITY_SCALE = 0.9
BAND_KERNEL = 3


def _initialise(weight: Tensor, gates: int, init: str) -> None:
    """Each gate's block is orthogonal, or a scaled identity."""
    for block in weight.detach().chunk(gates):
        if init == "orthogonal":
            nn.init.orthogonal_(block)
        else:
            (nn.init.eye_ if block.dim() == 2 else nn.init.dirac_)(block).mul_(IDENTITY_SCALE)


class DenseMatmul(nn.Linear):
    def __init__(self, inputs: int, hidden: int, gates: int, bias: bool, init: str) -> None:
        super().__init__(inputs, gates * hidden, bias)
        _initialise(self.weight, gates, init)
        if bias:
            nn.init.zeros_(self.bias)

    def stepper(self, steps: int, batch: int) -> Callable[[Tensor], Tensor]:
        """This matmul, to be called once a step of one sequence."""
        if not self.training or not self.weight.requires_grad:
            return self
        device = self.weight.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else self.weight.dtype
        bias = self.weight.new_zeros(self.out_features) if self.bias is None else self.bias
        seen: list[Tensor] = []
        offsets = _DeferredGradient.apply(self.weight, bias.to(dtype), seen, steps, batch)
        weight = self.weight.detach().to(dtype).T

        def step(state: Tensor) -> Tensor:
            seen.append(state.detach())
            return torch.addmm(offsets[len(seen) - 1], state, weight)

        return step


class _DeferredGradient(torch.autograd.Function):
    """Gives each step its bias, so that every step's gradient comes back here.

    The weight's gradient is then one large matmul, which is much faster than summing a small one a step.
    """

    @staticmethod
    def forward(ctx: Any, weight: Tensor, bias: Tensor, seen: list[Tensor], steps: int, batch: int) -> tuple:
        ctx.seen = seen
        return tuple(bias.clone().expand(batch, -1) for _ in range(steps))

    @staticmethod
    def backward(ctx: Any, *by_step: Tensor) -> tuple:
        gradient = torch.cat(by_step)
        return gradient.T @ torch.cat(ctx.seen), gradient.sum(0), None, None, None


class BandMatmul(nn.Conv1d):
    """Reads a vector as (channels, bands), and mixes each band only with its neighbours."""

    def __init__(self, inputs: int, hidden: int, gates: int, bias: bool, init: str, bands: int) -> None:
        super().__init__(inputs // bands, gates * hidden // bands, BAND_KERNEL, padding=BAND_KERNEL // 2, bias=bias)
        self.bands = bands
        _initialise(self.weight, gates, init)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.unflatten(1, (-1, self.bands))).flatten(1)

    def stepper(self, steps: int, batch: int) -> Callable[[Tensor], Tensor]:
        return self
