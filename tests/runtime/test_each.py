"""With `each`, a keyword's events are those that it gives when listed alone."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kws
from kws_runtime.keywords.rivals import Rivalry
from kws_runtime.trigger import SeparateTriggers, Trigger
from support.speech import say

KEYWORDS = ["hey computer", "computer", "lights on", "lights off", "smart mirror", "mirror"]
SPEECH = say("hey computer", "lights on", "sentence", "smart mirror")
OLD_MODEL = Path(__file__).parents[1] / "support/stored/open-1.onnx"


def heard(detector, size=1 << 20):
    found = [event for at in range(0, len(SPEECH), size) for event in detector.process(SPEECH[at : at + size])]
    return [(event.time, event.keyword, event.start, event.end) for event in found + detector.flush()]


@pytest.mark.parametrize("model", ["default", OLD_MODEL], ids=["default", "old format"])
def test_each_keyword_fires_as_it_does_alone(model):
    settings = {"model": model, "sensitivity": 0.9}
    alone = sorted(event for keyword in KEYWORDS for event in heard(kws.Detector(keyword, **settings)))
    detector = kws.Detector(KEYWORDS, each=True, **settings)
    assert sorted(heard(detector)) == alone
    assert heard(detector.clone(), 160) == heard(detector)
    assert len(heard(kws.Detector(KEYWORDS, **settings))) < len(alone)


def test_changing_keywords_does_not_repeat_an_event():
    detector, found = kws.Detector(KEYWORDS, each=True), []
    for chunk in np.array_split(SPEECH, len(SPEECH) // 1280):
        found += detector.process(chunk)
        detector.listen_for(KEYWORDS)
    assert sorted(event.keyword for event in found) == sorted(event[1] for event in heard(detector.clone())) != []


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(0, 10_000), st.integers(1, 40))
def test_separate_triggers_are_single_ones_in_order_of_time(seed, size):
    random, thresholds = np.random.default_rng(seed), np.float32([0.5, 0.3, 0.7])
    scores, ages = random.random((120, 3)) ** 8, random.integers(2, 30, (120, 3))
    expected = []
    for at, name in enumerate("abc"):
        expected += Trigger(name, thresholds[[at]], Rivalry([at], [0])).run(0, scores[:, [at]], ages[:, [at]])
    triggers = SeparateTriggers("abc", thresholds, Rivalry([0, 1, 2], [0] * 3))
    found = [e for at in range(0, 120, size) for e in triggers.run(at, scores[at : at + size], ages[at : at + size])]
    assert found == sorted(expected, key=lambda event: event.time)
