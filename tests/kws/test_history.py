import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kws.listening.history import History
from kws_runtime.errors import AudioError


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 30), st.lists(st.integers(0, 70), max_size=10))
def test_the_latest_samples_are_kept_at_their_positions(capacity, lengths):
    history = History(capacity)
    for length in lengths:
        history.append(np.arange(history.end, history.end + length, dtype=np.float32))
    assert history.read(history.start).tolist() == list(range(sum(lengths)))[-capacity:]
    with pytest.raises(AudioError):
        history.read(history.start - 1)
