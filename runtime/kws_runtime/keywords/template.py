"""A template: a chain whose states' weights were fitted to recordings, for one model. It has no phones."""

from dataclasses import dataclass

import numpy as np

from kws_runtime.keywords.budgets import NO_CEILING
from kws_runtime.keywords.tables import Tables

RELIABLE_STATES = 12  # about 0.4 s of speech


@dataclass(frozen=True, eq=False)
class Template:
    """What a path holds has no ceiling: two templates that both reached it would tie, and the wrong one might win."""

    weights: np.ndarray  # float32 (width, states), for entering each state and for staying in it alike
    credit: float  # earned in each state

    @property
    def is_short(self) -> bool:
        return self.weights.shape[1] < RELIABLE_STATES

    def tables(self) -> Tables:
        states = np.arange(self.weights.shape[1], dtype=np.int64)
        goes_on = (states > 0).astype(np.float32)
        return Tables(
            weights=np.tile(self.weights, 2),
            sources=np.maximum(states - 1, 0),
            credits=np.full_like(goes_on, self.credit),
            ceilings=NO_CEILING * goes_on,
            debt_rates=goes_on,
            ends=states[None, -1:],
            cutoffs=np.zeros((1, 1), np.float32),
        )
