"""Edit distance between runs of phones, which are numbered as in a corpus."""

import numba
import numpy as np

from kws_runtime.phones import PHONES

EVERY_EDIT = 1.0 - np.eye(1 + len(PHONES))


@numba.njit(cache=True)
def edit_distances(
    phrase: np.ndarray, spoken: np.ndarray, swaps: np.ndarray, extras: np.ndarray, to_end: bool = False
) -> np.ndarray:
    """The distance from `phrase` to what is `spoken` from each place on: to its end, or for as far as fits best.

    A missing phone costs 1, one in place of another `swaps[spoken, wanted]`, and one too many `extras[spoken]`.
    """
    remaining, distances = np.arange(len(phrase), -1.0, -1), np.full(len(spoken) + 1, len(phrase), np.float32)
    for row in range(len(spoken) - 1, -1, -1):
        diagonal, extra = remaining[-1], extras[spoken[row]]
        remaining[-1] += extra * to_end
        for at in range(len(phrase) - 1, -1, -1):
            best = min(diagonal + swaps[spoken[row], phrase[at]], remaining[at] + extra, remaining[at + 1] + 1)
            diagonal, remaining[at] = remaining[at], best
        distances[row] = remaining[0]
    return distances


@numba.njit(cache=True)
def fewest_edits(phrase: np.ndarray, spoken: np.ndarray, whole: bool = False) -> int:
    """From `phrase` to the stretch of `spoken` that is most like it, or to the whole."""
    distances = edit_distances(phrase, spoken, EVERY_EDIT, np.ones(len(EVERY_EDIT)), whole)
    return int(distances[0] if whole else distances.min())
