"""The gated cells. Each takes its state and returns the next; none keeps any.

Sequences are (steps × batch, features), step after step, so that one step of one stream exports as plain 2-D
operators with nothing to reshape.
"""

from collections.abc import Callable
from typing import ClassVar

import torch
from torch import Tensor, nn

from kws_models.nn.matmuls import BandMatmul, DenseMatmul

State = tuple[Tensor, ...]
Gates = tuple[Tensor, ...]
Matmul = Callable[[Tensor], Tensor]


class Cell(nn.Module):
    """The input's part in every gate is one matmul over the whole sequence. Only the state's part is stepped."""

    state_names: ClassVar[tuple[str, ...]] = ("h",)
    input_gates: ClassVar[tuple[int, ...]]  # in the groups that `step` takes them in
    # The gates that each matmul with the state feeds: as few matmuls as the equations allow.
    recurrent_gates: ClassVar[tuple[int, ...]]
    recurrent_bias: ClassVar[bool] = False
    over_bands: ClassVar[bool] = False

    def __init__(self, inputs: int, hidden: int, *, bands: int = 1, dropout: float = 0, init: str = "orthogonal"):
        super().__init__()
        self.hidden, self.dropout = hidden, dropout

        def matmul(width: int, gates: int, bias: bool, init: str) -> DenseMatmul | BandMatmul:
            if self.over_bands:
                return BandMatmul(width, hidden, gates, bias, init, bands)
            return DenseMatmul(width, hidden, gates, bias, init)

        self.of_input = matmul(inputs, sum(self.input_gates), True, "orthogonal")
        self.of_state = nn.ModuleList(matmul(hidden, n, self.recurrent_bias, init) for n in self.recurrent_gates)

    def initial_state(self, batch: int) -> State:
        return tuple(torch.zeros(batch, self.hidden) for _ in self.state_names)

    def forward(self, inputs: Tensor, state: State, reverse: bool = False) -> tuple[Tensor, State]:
        batch, order = state[0].shape[0], -1 if reverse else 1
        groups = self.parts(self.of_input(inputs), *self.input_gates)
        steps = list(zip(*(group.split(batch) for group in groups), strict=True))[::order]
        state = tuple(part.to(groups[0].dtype) for part in state)
        matmuls = [matmul.stepper(len(steps), batch) for matmul in self.of_state]  # type: ignore[operator]
        if self.training and self.dropout:
            # Variational dropout: one mask for the whole sequence, on the state as the gates see it.
            mask = nn.functional.dropout(torch.ones_like(state[0]), self.dropout)
            matmuls = [lambda h, matmul=matmul: matmul(h * mask) for matmul in matmuls]
        outputs = []
        for step in steps:
            state = self.step(step, state, *matmuls)
            outputs.append(state[0])
        return torch.cat(outputs[::order]), state

    def step(self, x: Gates, state: State, *matmuls: Matmul) -> State:
        """`x` is the input's matmul with its bias, for each group of gates."""
        raise NotImplementedError

    def parts(self, gates: Tensor, *sizes: int) -> tuple[Tensor, ...]:
        return tuple(gates.split_with_sizes([size * self.hidden for size in sizes], 1))


def blend(start: Tensor, end: Tensor, gate: Tensor) -> Tensor:
    """(1 − gate) start + gate end, without the `1 − gate` that some NPUs run in software."""
    return start + gate * (end - start)


class Gru(Cell):
    """PyTorch's form, gates in its order r, z, n: the reset acts after the recurrent matmul."""

    input_gates, recurrent_gates, recurrent_bias = (2, 1), (3,), True

    def step(self, x: Gates, state: State, *matmuls: Matmul) -> State:
        (x_gates, x_new), (h,), (of_state,) = x, state, matmuls
        h_gates, h_new = self.parts(of_state(h), 2, 1)
        reset, keep = self.parts((x_gates + h_gates).sigmoid(), 1, 1)
        return (blend((x_new + reset * h_new).tanh(), h, keep),)


class ConvGru(Gru):
    """The GRU with convolutions over frequency in place of its matrices."""

    over_bands = True


class ChoGru(Cell):
    """Cho et al.'s original, gates in the order z, r, n: the reset acts before the recurrent matmul."""

    input_gates, recurrent_gates = (2, 1), (2, 1)

    def step(self, x: Gates, state: State, *matmuls: Matmul) -> State:
        (x_gates, x_new), (h,), (for_gates, for_new) = x, state, matmuls
        update, reset = self.parts((x_gates + for_gates(h)).sigmoid(), 1, 1)
        return (blend(h, (x_new + for_new(reset * h)).tanh(), update),)


class MinimalGatedUnit(Cell):
    """Zhou et al.'s unit: Cho's GRU with one gate that both resets and updates."""

    input_gates, recurrent_gates = (1, 1), (1, 1)

    def step(self, x: Gates, state: State, *matmuls: Matmul) -> State:
        (x_gate, x_new), (h,), (for_gate, for_new) = x, state, matmuls
        forget = (x_gate + for_gate(h)).sigmoid()
        return (blend(h, (x_new + for_new(forget * h)).tanh(), forget),)


class CoupledGru(Cell):
    """The GRU with one set of weights for both gates: with a = Wx + Uh + b, z = σ(a) and r = σ(a + offset)."""

    input_gates, recurrent_gates = (1, 1), (2,)

    def __init__(self, inputs: int, hidden: int, *, bands: int = 1, dropout: float = 0, init: str = "orthogonal"):
        super().__init__(inputs, hidden, bands=bands, dropout=dropout, init=init)
        self.reset_offset = nn.Parameter(torch.zeros(hidden))

    def step(self, x: Gates, state: State, *matmuls: Matmul) -> State:
        (x_gate, x_new), (h,), (of_state,) = x, state, matmuls
        h_gate, h_new = self.parts(of_state(h), 1, 1)
        shared = x_gate + h_gate
        reset = (shared + self.reset_offset.to(shared.dtype)).sigmoid()
        return (blend((x_new + reset * h_new).tanh(), h, shared.sigmoid()),)


class Lstm(Cell):
    """The baseline, gates in the order i, f, o, g."""

    state_names = ("h", "c")
    input_gates, recurrent_gates = (4,), (4,)

    def step(self, x: Gates, state: State, *matmuls: Matmul) -> State:
        (h, c), (of_state,) = state, matmuls
        gates, new = self.parts(x[0] + of_state(h), 3, 1)
        write, keep, read = self.parts(gates.sigmoid(), 1, 1, 1)
        c = keep * c + write * new.tanh()
        return read * c.tanh(), c


CELLS: dict[str, type[Cell]] = {
    "gru": Gru,
    "gru-cho": ChoGru,
    "mgu": MinimalGatedUnit,
    "coupled": CoupledGru,
    "conv-gru": ConvGru,
    "lstm": Lstm,
}
