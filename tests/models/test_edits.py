from functools import cache
from itertools import combinations_with_replacement

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kws_models.edits import fewest_edits

RUNS = st.lists(st.integers(1, 3), max_size=6).map(tuple)


@cache
def by_definition(first, second):
    if not first or not second:
        return len(first) + len(second)
    swapped = by_definition(first[1:], second[1:]) + (first[0] != second[0])
    return min(swapped, 1 + by_definition(first[1:], second), 1 + by_definition(first, second[1:]))


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=200)
@given(RUNS, RUNS)
def test_distances_to_the_whole_and_to_the_best_stretch(phrase, spoken):
    arrays = np.array(phrase, np.uint8), np.array(spoken, np.uint8)
    stretches = combinations_with_replacement(range(len(spoken) + 1), 2)
    assert fewest_edits(*arrays) == min(by_definition(phrase, spoken[start:end]) for start, end in stretches)
    assert fewest_edits(*arrays, whole=True) == by_definition(phrase, spoken)
