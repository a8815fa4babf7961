import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kws
from kws_runtime.g2p import pronounce
from kws_runtime.keywords.loading import load_keywords
from kws_runtime.keywords.tokens import tokenise
from kws_runtime.model.file import load_model
from support.speech import say

WORDS = ["hey", "computer", "compute", "smart", "mirror", "the", "read", "red"]
PHRASES = st.lists(st.lists(st.sampled_from(WORDS), min_size=1, max_size=3).map(" ".join), min_size=2, max_size=5)
SPEECH = say("hey computer", "smart mirror", pause=0.4)


def typed(phrases):
    return load_keywords(phrases, "tiny").sets[0]


@settings(derandomize=True, deadline=None, max_examples=10)
@given(PHRASES.map(dict.fromkeys).map(list))
def test_shared_and_joined_tables_score_as_separate_ones(phrases):
    sets = [typed(phrase) for phrase in phrases]
    alone, joined = np.hstack([kws.Detector(each).scores(SPEECH) for each in sets]), kws.Detector(sets)
    assert len(joined.keyword_sets) == 1
    for detector in (joined, kws.Detector(typed(phrases))):
        np.testing.assert_allclose(detector.scores(SPEECH), alone, rtol=0.01, atol=1e-6)


def test_sets_of_different_models_are_not_joined():
    mixed = kws.Detector([typed("smart mirror"), "hey computer", typed("the mirror")])
    assert len(mixed.keyword_sets) == 2 and mixed.keywords == ("smart mirror", "hey computer", "the mirror")
    np.testing.assert_array_equal(mixed.scores(SPEECH)[:, 1:2], kws.Detector("hey computer").scores(SPEECH))


def test_a_common_beginning_is_scored_once():
    one, other, both = (
        len(typed(phrases).tables.sources)
        for phrases in ("smart mirror", "smart dinner", ["smart mirror", "smart dinner"])
    )
    assert both == one + other - len("smart")


def test_the_outlook_counts_the_states_and_credits_to_come():
    model = load_model("tiny")
    chain = tokenise(pronounce("smart mirror")[0], model.phones)
    tables = model.tables([[chain]])
    prospects, distances = tables.outlook(0.5)
    assert distances.tolist() == tables.chain(tables.ends[0, 0]) == list(reversed(range(len(chain))))
    to_come = tables.credits.sum() - tables.credits.cumsum()
    assert prospects == pytest.approx(0.5 * to_come - tables.cutoffs[0, 0], abs=1e-5)
