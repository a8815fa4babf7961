"""The rules that make every word count, as a table for each. Listening and training both take them from here.

A path's value is the allowance that its states have earned, less their costs. It begins with one `slack` in hand.
Where a word begins, a debt is multiplied and a surplus is capped, so no word can pay for another.
"""

from typing import NamedTuple

import numpy as np

from kws_runtime.keywords.tokens import BEFORE, STARTS_WORD

DEBT_RATE = 3.0
NO_CEILING = 1e4
# Every step costs at least this, so that no path can wait for the rest of a phrase for ever.
STEP_PENALTY = 0.004


class Budgets(NamedTuple):
    """What happens to a path as it enters each state, before the state's own allowance and cost."""

    ceilings: np.ndarray
    debt_rates: np.ndarray  # 0 in a chain's first state, which with a ceiling of 0 starts a new path
    grants: np.ndarray


def word_budgets(tokens: np.ndarray, slack: float, cutoffs: np.ndarray | float) -> Budgets:
    """For (..., states, 3) tokens. `cutoffs` is the value at which each state's chain scores one half."""
    is_first = tokens[..., 0] == BEFORE
    is_between_words = (tokens[..., 2] == STARTS_WORD) & ~np.roll(is_first, 1, -1)
    ceilings = np.where(is_between_words, np.maximum(cutoffs, slack) + slack, NO_CEILING * ~is_first)
    debt_rates = np.where(is_between_words, DEBT_RATE, 1) * ~is_first
    return Budgets(*(table.astype(np.float32) for table in (ceilings, debt_rates, slack * is_first)))
