import numpy as np
import pytest
import torch

from kws_models.checkpoint import load_network
from kws_models.corpus.store import PHONE, STARTS, Corpus
from kws_models.edits import fewest_edits
from kws_models.nn.scorer import path_values
from kws_models.train import calibrate as calibration
from kws_models.train.batches import Batches
from kws_models.train.recipe import Calibration
from kws_runtime.keywords.tokens import FIRST_PHONE
from kws_runtime.phones import PHONES, VOWELS


@torch.no_grad()
def false_alarms_an_hour(network, corpus):
    """On other crops and phrases than calibration drew, with the tables that a detector would use."""
    random = np.random.default_rng(1)
    phrases = calibration._phrases(network, corpus, random, {"en"}, 500)
    phones = [np.array(chain, np.uint8)[1:-1, 0] - (FIRST_PHONE - 1) for chain in phrases]
    long = [index for index, run in enumerate(phones) if sum(PHONES[phone - 1] in VOWELS for phone in run) >= 3]
    tables = network.tables([[phrases[index]] for index in long])
    weights, sources, credits, ceilings, debt_rates, ends, cutoffs = map(torch.from_numpy, tables.inputs().values())
    batch = Batches(corpus, calibration.BACKGROUND, held_out=True).draw(random, 96, calibration.CROP_SECONDS)
    alarms = 0
    for embedding, rows in zip(network(batch.features).embeddings, batch.alignments, strict=True):
        values = path_values(embedding[None] @ weights, credits, sources, ceilings, debt_rates)
        fired = np.flatnonzero((values[0, :, ends] > cutoffs).any(0))
        alarms += sum(fewest_edits(phones[long[index]], rows[rows[:, STARTS] > 0, PHONE]) > 0 for index in fired)
    return alarms / len(long) / (96 * calibration.CROP_SECONDS / 3600)


@pytest.mark.slow
@pytest.mark.parametrize("an_hour", [2, 8])
def test_calibration_reaches_the_rate_that_it_is_asked_for(an_hour, tiny_corpus):
    network, corpus = load_network("tiny"), Corpus(tiny_corpus)
    # With every near miss let in, only the rate holds a phrase back.
    calibration.calibrate(network, corpus, Calibration(phrases=600, false_alarms=an_hour, near_misses=1, hours=0.2))
    assert an_hour / 1.5 < false_alarms_an_hour(network, corpus) < an_hour * 1.5
