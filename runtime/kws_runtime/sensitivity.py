"""From sensitivities to thresholds."""

from collections.abc import Mapping, Sequence
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from kws_runtime.errors import KeywordError

DEFAULT_SENSITIVITY = 0.5
LOWEST, HIGHEST = 0.01, 0.99

Sensitivity = float | Mapping[str, float]


def shifted_thresholds(defaults: ArrayLike, sensitivities: ArrayLike) -> np.ndarray:
    """Scores are calibrated so that false alarms grow with the odds of the sensitivity, for every keyword."""
    return other_of(defaults, np.clip(sensitivities, LOWEST, HIGHEST)).astype(np.float32)


def other_of(defaults: ArrayLike, values: ArrayLike) -> np.ndarray:
    """The threshold for a sensitivity, or the sensitivity for a threshold: the formula is its own inverse."""
    default, value = np.asarray(defaults), np.asarray(values)
    return default * (1 - value) / (default * (1 - value) + (1 - default) * value)


def sensitivities(sensitivity: Sensitivity, names: Sequence[str]) -> list[float]:
    named = sensitivity if isinstance(sensitivity, Mapping) else dict.fromkeys(names, sensitivity)
    for name in named.keys() - set(names):
        raise KeywordError(f"A sensitivity is set for {name!r}, which is not among: {', '.join(map(repr, names))}.")
    for value in named.values():
        if not isinstance(value, Real) or not 0 <= value <= 1:
            raise KeywordError(f"Sensitivity must be a number from 0 to 1, not {value!r}.")
    return [named.get(name, DEFAULT_SENSITIVITY) for name in names]
