"""The acoustic model: log-mel features through causal convolutions and a stack of gated cells."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from kws_models.nn.cells import CELLS, State
from kws_models.nn.config import ModelConfig
from kws_models.nn.frontend import MELS
from kws_models.nn.matmuls import BandMatmul

# Every piece of a stream's memory, by name, with the batch first. All zeros is a stream's start.
States = dict[str, Tensor]
FEATURE_MEAN, FEATURE_SPREAD = 10.0, 4.0


class CausalConvolution(nn.Conv2d):
    """Its state is the input rows that the next output shares with the last."""

    def forward(self, rows: Tensor, history: Tensor | None) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        joined = rows if history is None else torch.cat([history.to(rows.dtype), rows], 2)
        # Scaling the weights and not the features costs nothing once exported.
        weight = self.weight / FEATURE_SPREAD if self.in_channels == 1 else self.weight
        if not torch.compiler.is_exporting():
            weight = weight.to(memory_format=torch.channels_last)  # several times faster on CPUs
        return functional.conv2d(joined, weight, self.bias, self.stride), joined[
            :, :, self.stride[0] - self.kernel_size[0] :
        ]


class FeedForward(nn.Module):
    """Depth with no recurrence, so all steps of a call go through it in one matmul."""

    def __init__(self, hidden: int, width: int) -> None:
        super().__init__()
        self.widen, self.narrow = nn.Linear(hidden, width), nn.Linear(width, hidden)

    def forward(self, rows: Tensor) -> Tensor:
        return rows + self.narrow(self.widen(normalise(rows)).relu())


class Layer(nn.Module):
    """A cell behind a norm, or one cell for each direction."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        width = config.hidden // (1 + config.bidirectional)
        self.cell, self.reverse_cell = (
            CELLS[config.cell](
                config.hidden, width, bands=config.bands, dropout=config.recurrent_dropout, init=config.init
            )
            if wanted
            else None
            for wanted in (True, config.bidirectional)
        )

    def forward(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        assert self.cell
        normed = functional.dropout(normalise(inputs), self.config.input_dropout, self.training)
        if self.reverse_cell:
            blank = tuple(map(torch.zeros_like, state))
            outputs = torch.cat([self.cell(normed, blank)[0], self.reverse_cell(normed, blank, reverse=True)[0]], 1)
        else:
            outputs, state = self.cell(normed, state)
        outputs = functional.dropout(outputs, self.config.output_dropout, self.training)
        return (inputs + outputs if self.config.residual else outputs), state


def normalise(rows: Tensor) -> Tensor:
    """Layer norm with no gain or bias: the matmul that follows has its own."""
    return functional.layer_norm(rows, rows.shape[1:])


class AcousticModel(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        channels = [1, *(layer[0] for layer in config.convolutions)]
        self.convolutions = nn.ModuleList(
            CausalConvolution(inputs, layer[0], layer[1:3], layer[3:])
            for inputs, layer in zip(channels, config.convolutions, strict=False)
        )
        width = channels[-1] * config.bands
        self.projection = (
            BandMatmul(width, config.hidden, 1, True, "orthogonal", config.bands)
            if CELLS[config.cell].over_bands
            else nn.Linear(width, config.hidden)
        )
        self.before, self.after = (
            FeedForward(config.hidden, config.feed_forward) if config.feed_forward else nn.Identity() for _ in range(2)
        )
        self.layers = nn.ModuleList(Layer(config) for _ in range(config.layers))

    def initial_state(self, batch: int) -> States:
        state, channels, bands = {}, 1, MELS
        for index, (outputs, time_kernel, kernel, time_stride, stride) in enumerate(self.config.convolutions):
            if time_kernel > time_stride:
                state[f"conv{index}"] = torch.zeros(batch, channels, time_kernel - time_stride, bands)
            channels, bands = outputs, (bands - kernel) // stride + 1
        for index in range(self.config.layers):
            for name in self._state_names(index):
                state[name] = torch.zeros(batch, self.config.hidden // (1 + self.config.bidirectional))
        return {name: value.to(next(self.parameters()).device) for name, value in state.items()}

    def forward(self, features: Tensor, state: States) -> tuple[Tensor, States]:
        """(batch, windows, MELS) to an encoding of (steps × batch, hidden), step after step."""
        following = {}
        rows = (features - FEATURE_MEAN)[:, None]
        for index, convolution in enumerate(self.convolutions):
            rows, following[f"conv{index}"] = convolution(rows, state.get(f"conv{index}"))
            rows = rows.relu()
        rows = self.before(self.projection(rows.permute(2, 0, 1, 3).reshape(-1, rows.shape[1] * rows.shape[3])))
        for index, layer in enumerate(self.layers):
            names = self._state_names(index)
            rows, parts = layer(rows, tuple(state[name] for name in names))
            following.update(zip(names, parts, strict=True))
        return normalise(self.after(rows)), {name: following[name] for name in state}

    def _state_names(self, layer: int) -> list[str]:
        return [f"{name}{layer}" for name in CELLS[self.config.cell].state_names]
