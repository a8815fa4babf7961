"""How high the closest calls of a stretch of speech reach."""

import numpy as np


def passed_by(peaks: np.ndarray, count: float) -> float:
    """The level that this many of `peaks` are above."""
    return -float(np.interp(count, np.arange(peaks.size), np.sort(-peaks, None)))


def tail_slope(peaks: np.ndarray, count: float) -> float:
    """How fast the logarithm of that number falls as the level rises."""
    return float(np.clip(np.log(16) / (passed_by(peaks, count / 4) - passed_by(peaks, 4 * count) + 1e-9), 2, 20))
