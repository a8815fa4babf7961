import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from kws_runtime.trigger import REST_SECONDS, Trigger, events

FRAME = 0.12
THRESHOLDS = np.full(2, 0.5, np.float32)


def fired(on, off=(), seconds=FRAME, thresholds=THRESHOLDS):
    scores = np.zeros((40, 2), np.float32)
    scores[: len(on), 0], scores[: len(off), 1] = on, off
    return [
        (name, round(time / seconds), round(score, 2))
        for name, time, score in events(scores, ["on", "off"], thresholds, seconds)
    ]


def test_one_event_just_after_the_peak():
    assert fired([0.6, 0.7, 0.9, 0.8, 0.7]) == [("on", 4, 0.9)]


def test_a_score_that_stays_high_fires_once():
    assert fired([0.9] * 30) == [("on", 2, 0.9)]


def test_the_better_of_two_wins_even_if_it_peaks_later():
    assert fired([0.7, 0.6, 0.6], [0.1, 0.9, 0.6]) == [("off", 3, 0.9)]


def test_a_long_frame_waits_once_for_a_better_keyword_and_only_in_doubt():
    assert fired([0.6], [0.1, 0.7, 0.9], 0.36) == [("off", 2, 0.7)]
    assert fired([0.7], [], 0.36) == [("on", 2, 0.7)]
    assert fired([0.7], [0.99], 0.36) == [("off", 1, 0.99)]
    assert fired([0.7], [], 0.36, np.float32([0.5, np.inf])) == [("on", 1, 0.7)]


def test_another_keyword_can_follow_soon():
    assert [name for name, _, _ in fired([0.9], [0] * 6 + [0.9])] == ["on", "off"]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(*[st.sampled_from([0, 0, 0, 0.4, 0.6, 0.9, 0.99])] * 2), max_size=80),
    st.sampled_from([FRAME, 0.24, 0.36]),
)
def test_skipping_quiet_frames_changes_nothing_and_repeats_keep_their_distance(rows, seconds):
    scores, trigger = np.array([*rows, (0, 0), (0, 0)], np.float32), Trigger("ab", THRESHOLDS, seconds)
    every_frame = [event for frame, row in enumerate(scores, 1) if (event := trigger.update(frame, row))]
    assert events(scores, "ab", THRESHOLDS, seconds) == every_frame
    for name in "ab":
        assert (np.diff([event.time for event in every_frame if event.keyword == name]) >= REST_SECONDS).all()
