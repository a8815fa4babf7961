"""The dimensions of an acoustic model: a recipe's [model] table, which every checkpoint carries."""

import math
from dataclasses import dataclass

from kws_models.cells import CELLS
from kws_models.frontend import MELS
from kws_runtime.errors import ModelError

MOST_HIDDEN, MOST_LAYERS = 2048, 12


@dataclass(frozen=True)
class Shape:
    cell: str = "gru"
    hidden: int = 224
    layers: int = 3
    # Each is channels, kernel in time and in frequency, and stride in time and in frequency.
    convolutions: tuple[tuple[int, int, int, int, int], ...] = ((24, 4, 5, 2, 2), (48, 3, 4, 2, 2))
    residual: bool = True
    bidirectional: bool = False
    # Phone posteriors are given this many times a step.
    slots: int = 2
    # How far the posteriors lag the audio, which is how far ahead they can listen.
    delay_ms: int = 80
    init: str = "orthogonal"
    input_dropout: float = 0.0
    output_dropout: float = 0.0
    recurrent_dropout: float = 0.0

    def __post_init__(self) -> None:
        dropouts = (self.input_dropout, self.output_dropout, self.recurrent_dropout)
        rules = {
            f"cell must be one of {', '.join(CELLS)}": self.cell in CELLS,
            'init must be "orthogonal" or "identity"': self.init in ("orthogonal", "identity"),
            f"hidden must be even, from 2 to {MOST_HIDDEN}": 2 <= self.hidden <= MOST_HIDDEN and self.hidden % 2 == 0,
            f"layers must be from 1 to {MOST_LAYERS}": 1 <= self.layers <= MOST_LAYERS,
            "each dropout must be at least 0 and under 1": all(0 <= rate < 1 for rate in dropouts),
            "delay_ms must be a multiple of 10, up to 400": self.delay_ms in range(0, 401, 10),
            "each convolution needs five positive numbers, with a time kernel no smaller than its stride": all(
                len(layer) == 5 and min(layer) > 0 and layer[1] >= layer[3] for layer in self.convolutions
            ),
        }
        for rule, holds in rules.items():
            if not holds:
                raise ModelError(f"In the model's shape, {rule}.")
        if self.bands < 1:
            raise ModelError(f"In the model's shape, the convolutions span more than the {MELS} mel bands.")
        if self.slots < 1 or 2 * self.windows % self.slots:
            raise ModelError(f"In the model's shape, slots must divide a step's {2 * self.windows} frames of 10 ms.")
        multiple = self.bands * (1 + self.bidirectional)
        if CELLS[self.cell].over_bands and self.hidden % multiple:
            raise ModelError(f"For {self.cell}, hidden must be a multiple of {multiple}: it is channels × bands.")

    @property
    def windows(self) -> int:
        """Front-end windows a step."""
        return math.prod(layer[3] for layer in self.convolutions)

    @property
    def bands(self) -> int:
        """Frequency bands that the convolutions leave."""
        bands = MELS
        for _, _, kernel, _, stride in self.convolutions:
            bands = (bands - kernel) // stride + 1
        return bands
