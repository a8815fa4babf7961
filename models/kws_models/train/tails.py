"""How high the closest calls of a stretch of speech reach."""

from typing import NamedTuple

import numpy as np

FEWEST_CALLS = 8  # a level that fewer reach is extrapolated


class Tail(NamedTuple):
    level: float
    spread: float  # the fall in level that lets e times as many through


def fit_tail(peaks: np.ndarray, allowed: float) -> Tail:
    """The level that `allowed` of `peaks` exceed. Far out, their number falls exponentially with it."""
    ranked, rank = -np.sort(-peaks, None), max(allowed, FEWEST_CALLS)
    strict, level, loose = np.interp([rank / 4, rank, rank * 4], np.arange(len(ranked)), ranked)
    spread = (strict - loose) / np.log(16)
    return Tail(float(level + spread * np.log(rank / allowed)), float(spread))
