"""The dimensions of a network: a recipe's [model] table, which every checkpoint carries."""

import math
from dataclasses import dataclass

from kws_models.nn.cells import CELLS
from kws_models.nn.frontend import MELS
from kws_models.nn.units import phone_heads
from kws_runtime.errors import ModelError
from kws_runtime.phones import ENGLISH_PHONES, PHONES

WINDOWS_A_STEP = 2  # so the cells step every 40 ms
MOST_UNITS, MOST_LAYERS = 2048, 12


@dataclass(frozen=True)
class ModelConfig:
    cell: str = "gru"
    hidden: int = 192
    layers: int = 1
    # The width of a feed-forward block before the cells and of one after them, or 0 for none.
    feed_forward: int = 448
    # Each is channels, kernel in time and in frequency, and stride in time and in frequency.
    convolutions: tuple[tuple[int, int, int, int, int], ...] = ((24, 6, 5, 2, 2), (32, 1, 4, 1, 2))
    residual: bool = True
    bidirectional: bool = False
    embedding: int = 32  # what the keyword recurrence reads
    keyword_encoder: int = 192
    phones: tuple[str, ...] = PHONES
    # How far a word may overspend its own allowance, and how much that is left over it may pass on.
    word_slack: float = 0.2
    # Phone posteriors are given this many times a step; an aligner wants 4.
    slots: int = 1
    # How far the outputs lag the audio, which is how far ahead they can listen.
    delay_ms: int = 120
    init: str = "orthogonal"
    input_dropout: float = 0.0
    output_dropout: float = 0.0
    recurrent_dropout: float = 0.0

    def __post_init__(self) -> None:
        dropouts = (self.input_dropout, self.output_dropout, self.recurrent_dropout)
        widths = (self.hidden, self.embedding, self.keyword_encoder, self.feed_forward or 1)
        rules = {
            f"cell must be one of {', '.join(CELLS)}, not {self.cell!r}": self.cell in CELLS,
            'init must be "orthogonal" or "identity"': self.init in ("orthogonal", "identity"),
            f"each width must be from 1 to {MOST_UNITS}": all(1 <= width <= MOST_UNITS for width in widths),
            f"layers must be from 1 to {MOST_LAYERS}": 1 <= self.layers <= MOST_LAYERS,
            "slots must be 1, 2 or 4": self.slots in (1, 2, 4),
            "each dropout must be at least 0 and under 1": all(0 <= rate < 1 for rate in dropouts),
            "delay_ms must be a multiple of 10, up to 400": self.delay_ms in range(0, 401, 10),
            f"phones must be the first {len(ENGLISH_PHONES)} or more of those that kws knows": (
                self.phones == PHONES[: max(len(self.phones), len(ENGLISH_PHONES))]
            ),
            "word_slack must be from 0 to 8": 0 <= self.word_slack <= 8,
            "each convolution needs five positive numbers, with a time kernel no smaller than its stride": all(
                len(layer) == 5 and min(layer) > 0 and layer[1] >= layer[3] for layer in self.convolutions
            ),
        }
        for rule, holds in rules.items():
            if not holds:
                raise ModelError(f"In the [model] table, {rule}.")
        if self.bands < 1 or math.prod(layer[3] for layer in self.convolutions) != WINDOWS_A_STEP:
            raise ModelError(
                f"The convolutions must fit in {MELS} bands, and their time strides multiply to {WINDOWS_A_STEP}."
            )
        multiple = (self.bands if CELLS[self.cell].over_bands else 1) * (1 + self.bidirectional)
        if self.hidden % multiple:
            raise ModelError(f"For this {self.cell} stack, hidden must be a multiple of {multiple}.")

    @property
    def bands(self) -> int:
        """Frequency bands that the convolutions leave."""
        bands = MELS
        for _, _, kernel, _, stride in self.convolutions:
            bands = (bands - kernel) // stride + 1
        return bands

    @property
    def phone_heads(self) -> tuple[int, ...]:
        return phone_heads(len(self.phones))

    @property
    def start_lag(self) -> int:
        """The steps from a phrase's start until a path enters its first phone."""
        return self.delay_ms // 40 - 1

    @property
    def delay_frames(self) -> int:
        """The delay in the corpus's frames of 10 ms."""
        return self.delay_ms // 10
