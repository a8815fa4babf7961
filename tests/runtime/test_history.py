import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kws_runtime.audio.history import History
from kws_runtime.errors import AudioError


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 30), st.lists(st.integers(0, 70), max_size=10))
def test_the_latest_samples_are_kept_at_their_positions(capacity, lengths):
    history = History(capacity)
    for length in lengths:
        history.append(np.arange(history.end, history.end + length, dtype=np.float32))
    assert history.start <= max(sum(lengths) - capacity, 0)  # a long block makes it grow
    assert history.read(history.start).tolist() == list(range(history.start, sum(lengths)))
    with pytest.raises(AudioError):
        history.read(history.start - 1)
