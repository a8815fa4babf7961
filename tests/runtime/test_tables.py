from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kws
from kws_runtime.g2p import pronounce
from kws_runtime.keywords.enrol.hearing import Hearing
from kws_runtime.keywords.enrol.takes import cut_take
from kws_runtime.keywords.tokens import spell
from kws_runtime.model.file import BUNDLED, load_model
from support.exports import export
from support.speech import say

# A small network with random weights, as format 1 stored it.
FORMAT_ONE = Path(__file__).parents[1] / "support/stored/open-1.onnx"
WORDS = ["hey", "computer", "compute", "smart", "mirror", "the", "read", "red"]
PHRASE = st.lists(st.sampled_from(WORDS), min_size=1, max_size=3).map(" ".join)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.lists(PHRASE, min_size=2, max_size=6, unique=True))
def test_keywords_that_begin_alike_score_as_each_does_alone(phrases):
    speech = say("hey computer", "smart mirror")
    alone = np.hstack([kws.Detector(phrase).scores(speech) for phrase in phrases])
    np.testing.assert_allclose(kws.Detector(phrases).scores(speech), alone, rtol=0.01, atol=1e-6)


def test_a_common_beginning_is_scored_once():
    one, other, both = (
        kws.Detector(phrases).engines[0].tables.sizes()["states"]
        for phrases in ("smart mirror", "smart dinner", ["smart mirror", "smart dinner"])
    )
    assert both == one + other - len("smart")


def test_a_format_one_model_scores_exports_and_enrols_as_it_did(tmp_path):
    phrases, speech = ["read the tomato", "read the letter"], say("hey computer")
    scores = kws.Detector(phrases, model=FORMAT_ONE).scores(speech)
    assert scores.max(0) == pytest.approx([0.067212, 0.097734], rel=1e-3)
    export(*phrases, "--model", FORMAT_ONE, "-o", tmp_path / "closed.onnx")
    assert kws.Detector(tmp_path / "closed.onnx").scores(speech) == pytest.approx(scores, abs=1e-4)
    chains = [spell(words) for words in pronounce(phrases[1])]
    margins = Hearing(load_model(FORMAT_ONE), [cut_take("", speech)]).margins(chains)
    assert 1 / (1 + np.exp(-0.5 * margins.peak.max())) == pytest.approx(scores[:, 1].max(), rel=0.1)


def test_an_export_stays_at_format_one_and_a_later_format_is_refused(tmp_path):
    export("hey computer", "-o", tmp_path / "closed.onnx")
    assert load_model(tmp_path / "closed.onnx").version == 1
    for path in (tmp_path / "closed.onnx", BUNDLED / "default.onnx"):
        model, known = onnx.load(path), load_model(path)
        onnx.helper.set_model_props(model, known.metadata | {"format_version": str(known.version + 1)})
        onnx.save(model, tmp_path / f"later-{path.name}")
        with pytest.raises(kws.ModelError, match="newer kws"):
            load_model(tmp_path / f"later-{path.name}")
