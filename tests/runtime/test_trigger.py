import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kws
from kws_runtime.g2p import pronounce
from kws_runtime.keywords.rivals import PATIENCE, PATIENCE_IF_ALIKE, rivalry
from kws_runtime.keywords.set import Keyword
from kws_runtime.steps import STEP_SECONDS
from kws_runtime.trigger import END_LAG, OVERLAP, Trigger, events
from support.speech import say


def rivalry_of(phrases, can_fire=None):
    keywords = tuple(Keyword.said(phrase, pronounce(phrase), 0.5, "en") for phrase in phrases)
    return rivalry(keywords, can_fire or (True,) * len(phrases))


def trigger_for(phrases):
    return Trigger(phrases, np.full(len(phrases), 0.5, np.float32), rivalry_of(phrases))


def fired(phrases, *matches):
    """Each match is a phrase, the step at which it starts, the step at which it crosses, and its scores from there."""
    scores, ages = np.zeros((2, 200, len(phrases)), np.float32)
    for phrase, start, crossing, values in matches:
        for step, value in enumerate(values, crossing):
            scores[step - 1, phrases.index(phrase)], ages[step - 1, phrases.index(phrase)] = value, step - start
    return trigger_for(phrases).run(0, scores, ages)


def names(found):
    return [event.keyword for event in found]


def test_an_event_comes_soon_after_the_crossing_and_says_where_the_phrase_lies():
    (event,) = fired(["computer"], ("computer", 10, 30, [0.6, *[0.5625] * 60]))
    steps = [round(seconds / STEP_SECONDS) for seconds in (event.start, event.end, event.time)]
    assert steps == [10, 30 - END_LAG, 30 + PATIENCE] and event.score == pytest.approx(0.6)


def test_a_score_at_its_threshold_does_not_fire():
    assert fired(["computer"], ("computer", 10, 30, [0.5] * 5)) == []


def test_a_score_that_dips_and_rises_fires_once():
    assert len(fired(["computer"], ("computer", 10, 30, [0.9, 0.9, 0, 0, 0, 0, 0.99]))) == 1


def test_the_better_of_two_alike_wins_even_if_it_crosses_later():
    matches = ("lights on", 10, 30, [0.7] * 4), ("lights off", 10, 32, [0.6, 0.9])
    assert names(fired(["lights on", "lights off"], *matches)) == ["lights off"]


def test_only_a_keyword_that_another_goes_on_from_waits_long():
    phrases = ["smart", "smart mirror", "mirror", "hey computer"]
    patience = dict(zip(phrases, rivalry_of(phrases).patience, strict=True))
    assert patience["smart"] > PATIENCE_IF_ALIKE >= max(patience["smart mirror"], patience["mirror"])
    assert patience["hey computer"] == PATIENCE == rivalry_of(phrases, (True, False, True, True)).patience[0]


PARTS = {"smart": (10, 20), "mirror": (18, 30), "smart mirror": (10, 31)}


@pytest.mark.parametrize("phrases", [["smart", "smart mirror"], ["smart mirror", "mirror"], list(PARTS)])
def test_the_longest_phrase_wins_whatever_the_scores_and_the_order(phrases):
    matches = [(phrase, *PARTS[phrase], [0.6 if " " in phrase else 0.99] * 4) for phrase in phrases]
    for order in itertools.permutations(phrases):
        assert names(fired(order, *matches)) == ["smart mirror"]


def test_a_beginning_fires_once_the_rest_has_not_come():
    (event,) = fired(["smart", "smart mirror"], ("smart", 10, 20, [0.9]))
    assert event.keyword == "smart" and event.end == pytest.approx((20 - END_LAG) * STEP_SECONDS)


@pytest.mark.parametrize("second", ["stop", "smart", "mirror"])
def test_a_phrase_straight_after_another_fires_too(second):
    matches = ("smart", 10, 20, [0.9] * 3), (second, 19, 29, [0.6] * 3)
    assert names(fired(["smart", "smart mirror", "stop", "mirror"], *matches)) == ["smart", second]


def test_recorded_scores_give_an_event_for_each_peak():
    scores = np.zeros((200, 1), np.float32)
    scores[30:90], scores[140:142], scores[-1] = 0.9, 0.6, 0.7
    found = events(scores, ["a"], np.float32([0.5]))
    assert [round(event.time / STEP_SECONDS) - PATIENCE for event in found] == [31, 141, 200]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 9999), st.lists(st.integers(0, 150), max_size=6))
def test_any_split_gives_the_events_of_every_step_and_no_two_overlap(seed, edges):
    phrases, random = ["smart", "smart mirror", "mirror", "stop"], np.random.default_rng(seed)
    scores = random.choice(np.float32([0, 0.5, 0.6, 0.9]), (150, 4), p=[0.9, 0.02, 0.04, 0.04])
    ages, stepped, split = random.integers(6, 25, (150, 4)), trigger_for(phrases), trigger_for(phrases)
    expected = [event for step in range(150) for event in stepped.update(step + 1, scores[step], ages[step])]
    spans = itertools.pairwise([0, *sorted(edges), 150])
    found = [event for first, last in spans for event in split.run(first, scores[first:last], ages[first:last])]
    assert list(map(repr, found)) == list(map(repr, expected))
    for one, other in itertools.pairwise(found):
        assert one.time <= other.time and other.start >= one.end - (OVERLAP + 0.5) * STEP_SECONDS


def heard(phrases, samples):
    detector = kws.Detector(phrases, sensitivity=0.7)
    return names(detector.process(samples) + detector.flush())


@pytest.mark.parametrize(
    ("phrases", "said"),
    [
        (["smart", "smart mirror"], ["smart mirror"]),
        (["computer", "hey computer"], ["hey computer"]),
        (["hey computer", "hey computer smart mirror"], ["hey computer", "smart mirror"]),
        (["hey computer", "smart mirror", "hey computer smart mirror"], ["hey computer", "smart mirror"]),
    ],
)
def test_in_speech_the_longest_phrase_is_the_only_event(phrases, said):
    assert heard(phrases, say(*said, pause=0)) == phrases[-1:]


@pytest.mark.parametrize("said", list(itertools.product(["hey computer", "lights off"], repeat=2)))
def test_in_speech_two_quick_phrases_give_two_events(said):
    assert heard(["hey computer", "lights off", "lights on"], say(*said, pause=0)) == list(said)
