"""Files of format 1, with what the release that wrote them made of them in gave.npz."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from kws_models.checkpoint import load_network, read_checkpoint
from kws_models.corpus.store import FEATURE_STEP, PHONE, STARTS, Corpus
from kws_models.train.finetune.keyword_model import KeywordModel
from kws_models.train.loop import Run
from kws_models.train.recipe import read_recipe
from kws_runtime.g2p import pronounce
from kws_runtime.keywords.tokens import tokenise
from kws_runtime.phones import ENGLISH_PHONES

STORED = Path(__file__).parents[1] / "support" / "stored" / "training-1"
GAVE = dict(np.load(STORED / "gave.npz"))


def test_a_corpus_holds_what_it_held():
    corpus = Corpus(STORED / "corpus")
    alignment = corpus.alignment()
    np.testing.assert_array_equal(alignment, GAVE["alignment"])
    np.testing.assert_array_equal(corpus.speech.features().sum((1, 2)), GAVE["feature_sums"])
    phones = [corpus.phones[number - 1] for number in alignment[alignment[:, STARTS] > 0, PHONE]]
    assert " ".join(phones).startswith("S M AA R T M IH R ER L AY T S")
    assert [(each.held_out, each.language) for each in corpus.speech.recordings] == [(False, "en"), (True, "en")]


@torch.no_grad()
def test_a_checkpoint_gives_what_it_gave():
    network, features = load_network(STORED / "model.pt"), Corpus(STORED / "corpus").speech.features()
    outputs = network(torch.from_numpy(features[None, 1:161:2, 0] * np.float32(FEATURE_STEP)))
    np.testing.assert_allclose(outputs.phones[0, -1], GAVE["phones"], atol=1e-4)
    margins = KeywordModel(network, [pronounce("smart mirror"), pronounce("on")]).margins(outputs.embeddings)[0]
    # No path is at the end of a chain in the first steps.
    np.testing.assert_allclose(margins[:, 12:], GAVE["margins"][:, 12:], atol=1e-3)


@pytest.mark.slow
def test_an_unfinished_run_resumes_with_its_own_recipe(tmp_path, monkeypatch):
    monkeypatch.setattr("kws_models.train.loop.VALIDATION_BATCHES", 1)
    shutil.copy(STORED / "last.pt", tmp_path)
    run = Run(read_recipe(STORED / "recipe.toml"), Corpus(STORED / "corpus"), tmp_path, torch.device("cpu"))
    assert run.step == 2
    averages = run._optimiser._optimisers[1].state[run.network.keyword_encoder.tokens.weight]["exp_avg"]
    tokens = torch.tensor(tokenise(pronounce("smart mirror")[0], ENGLISH_PHONES))
    np.testing.assert_array_equal(averages[tokens], GAVE["token_averages"])
    run.train()
    network, contents = read_checkpoint(tmp_path / "last.pt")
    assert contents["step"] == 4 and network.config.phones == ENGLISH_PHONES
    assert not torch.equal(network.embedding.weight, load_network(STORED / "last.pt").embedding.weight)
