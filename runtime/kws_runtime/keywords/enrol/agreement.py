"""Whether takes say the same thing."""

from collections.abc import Sequence

import numpy as np

# Takes further apart than the first are different phrases. If that leaves no majority, the model more likely hears this
# voice or room poorly, and the second holds. benchmarks/enrolled.py measures both kinds of mistake.
UNLIKE = 0.42, 0.56


def odd_ones_out(posteriors: Sequence[np.ndarray]) -> list[int]:
    """The takes outside the largest group that are alike, or all of them if no group holds over half."""
    distances = np.array([[distance(one, other) for other in posteriors] for one in posteriors])
    for is_alike in (distances < limit for limit in UNLIKE):
        group = is_alike[is_alike.sum(1).argmax()]
        if 2 * group.sum() > len(group):
            return np.flatnonzero(~group).tolist()
    return list(range(len(posteriors)))


def distance(one: np.ndarray, other: np.ndarray) -> float:
    """From 0 to 1: the share of two takes' phones that cannot be matched in order, given their CTC posteriors."""
    # Each step is a vector as long as the root of its chance of being a phone, so blanks count for nothing.
    overlaps = np.sqrt(one[:, 1:]) @ np.sqrt(other[:, 1:]).T
    matched = np.zeros(len(other) + 1)
    for row in overlaps:
        matched[1:] = np.maximum.accumulate(np.maximum(matched[1:], matched[:-1] + row))
    return float(1 - 2 * matched[-1] / (one[:, 1:].sum() + other[:, 1:].sum()))
