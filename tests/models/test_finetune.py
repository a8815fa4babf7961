import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from kws_models.checkpoint import load_network
from kws_models.corpus.store import PHONE, STARTS, Corpus
from kws_models.train.finetune import specialise as pipeline
from kws_models.train.finetune.examples import FRAMES_A_STEP, Examples
from kws_models.train.finetune.inventory import take_inventory
from kws_models.train.finetune.negatives import Negatives
from kws_models.train.finetune.recordings import Recordings
from kws_models.train.finetune.scripts import in_context
from kws_models.train.finetune.specialist import Specialist
from kws_models.train.finetune.splicing import _choose_halves, splice
from kws_models.train.finetune.thresholds import CROP_SECONDS, Hearing
from kws_models.train.finetune.tuning import phrase_loss
from kws_models.train.muon import Muon
from kws_runtime.errors import AudioError
from kws_runtime.g2p import pronounce
from kws_runtime.keywords.tables import START, make_tables
from kws_runtime.keywords.tokens import spell
from kws_runtime.model.file import load_model
from kws_runtime.phones import PHONES
from support.speech import clip_path, write_wav

DELAY = 12


def chains(*phrases):
    return [[spell(words) for words in pronounce(phrase)] for phrase in phrases]


@pytest.fixture(scope="module")
def corpus(tiny_corpus):
    return Corpus(tiny_corpus)


@pytest.fixture(scope="module")
def inventory(corpus):
    return take_inventory(corpus, held_out=False)


@pytest.fixture(scope="module")
def examples(corpus):
    return Examples(corpus, False, chains("garden gate", "garden gates", "hey zorblat"), DELAY)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.sampled_from(PHONES), min_size=1, max_size=60), st.floats(-0.3, 0.9), st.integers(0, 999))
def test_any_phones_can_be_spliced(corpus, inventory, phones, slowing, seed):
    random, spelling = np.random.default_rng(seed), np.array(spell((tuple(phones),))[1:-1])
    utterance = splice(random, inventory, corpus.speech.features(), in_context(random, spelling, inventory), slowing)
    rows = utterance.alignment[utterance.start : utterance.end]
    assert rows[rows[:, STARTS] > 0, PHONE].tolist() == spelling[:, 0].tolist()
    assert len(utterance.features) == len(utterance.alignment)
    assert np.isfinite(utterance.features).all()


def test_pieces_are_the_right_phones_from_training_speakers(corpus, inventory):
    spelling = np.array(chains("smart garden mirror")[0][0][:-1])
    halves = _choose_halves(np.random.default_rng(0), inventory, corpus.speech.features(), 0, spelling)
    frames = inventory.first_frames[halves[1:-1]]
    assert (corpus.alignment()[frames, PHONE] == spelling[1:-1, :1]).all()
    owners = np.searchsorted(corpus.speech.edges(), inventory.first_frames, "right") - 1
    assert not any(corpus.speech.recordings[owner].held_out for owner in set(owners))


def test_lookalikes_find_the_most_similar_words(corpus, inventory):
    (start,) = inventory.lookalikes(np.array(chains("commuter")[0][0])[1:-1, 0], 1)
    assert "computer" in corpus.speech.recordings[np.searchsorted(corpus.speech.edges(), start, "right") - 1].text


def test_a_crop_that_says_the_phrase_is_never_a_negative(examples):
    crops = examples.lookalikes(np.random.default_rng(0), 200)
    saying = [crop for crop in crops if crop.wrongness[0] == 0]
    assert saying and all(crop.wrongness[2] == 1 for crop in saying)
    batch = [saying[0], examples.said(np.random.default_rng(0), 2)]
    quiet = torch.full((2, 3, examples.frames // FRAMES_A_STEP), -3.0)
    firing = quiet.clone()
    firing[0, 0] = 3
    assert phrase_loss(firing, batch, DELAY)[0] == phrase_loss(quiet, batch, DELAY)[0]


def test_a_score_must_peak_promptly_then_fall_and_leave_similar_phrases_quiet(examples):
    said = replace(examples.said(np.random.default_rng(0), 0), end=72, wrongness=examples.wrongness_of(0))

    def loss(frames, phrases=(0,)):
        margins = torch.full((1, 3, 54), -3.0)
        margins[0, list(phrases), frames] = 3
        return phrase_loss(margins, [said], DELAY)[0]

    assert loss(slice(20, 24)) < 0.01
    assert min(loss(slice(20, None)), loss(slice(29, 30)), loss(slice(8, 12)), loss(slice(20, 24), (0, 1))) > 5


def chain_weights(tables, state):
    """Those of each state from this one back to its chain's first."""
    count = len(tables.sources)
    return [] if state == count else [tables.weights[:, state::count], *chain_weights(tables, tables.sources[state])]


def test_untrained_tables_are_the_typed_ones():
    phrases = chains("hey computer", "read the tomato")
    ours, typed = Specialist(load_network("default"), phrases).tables(), make_tables(load_model("default"), phrases)
    np.testing.assert_allclose(ours.cutoffs, typed.cutoffs, atol=0.05)
    for own_end, typed_end in zip(ours.ends.ravel(), typed.ends.ravel(), strict=True):
        np.testing.assert_allclose(chain_weights(ours, own_end), chain_weights(typed, typed_end), atol=0.05)


@pytest.mark.parametrize("an_hour", [0.3, 30])
def test_thresholds_give_the_rate_asked_for(an_hour):
    random, spread = np.random.default_rng(0), 0.2
    nothing = np.full((1, 40), -START)
    margins, slope = Hearing(random.exponential(spread, (6000, 40)), nothing, nothing).false_alarm_margins(an_hour)
    assert np.median(np.exp(-margins / spread) * 3600 / CROP_SECONDS) == pytest.approx(an_hour, rel=0.35)
    assert slope == pytest.approx(1 / spread, rel=0.15)


def test_training_that_does_harm_leaves_the_typed_phrase(corpus, monkeypatch):
    monkeypatch.setattr(pipeline.Tuner, "tune", lambda tuner, steps: tuner._specialist.head_change.data.normal_())
    network, phrases = load_network("default"), chains("garden gate")
    typed = Specialist(copy.deepcopy(network), phrases).tables()
    result = pipeline.specialise(network, phrases, corpus, Recordings([], []), Negatives([]), 300)
    assert not result.is_trained
    np.testing.assert_array_equal(result.specialist.tables().weights, typed.weights)


def test_near_misses_are_let_in_as_false_alarms_are():
    near = np.linspace(0, 1, 1001)[:, None]
    hearing = Hearing(np.random.default_rng(0).normal(-9, 0.1, (3000, 1)), near, near)
    shares = [(near > hearing.thresholds(an_hour)).mean() for an_hour in (0.03, 0.3, 30)]
    assert shares == pytest.approx([0.005, 0.05, 0.84], abs=0.003)


def test_a_phrase_with_few_recordings_is_drawn_more_than_its_share(examples):
    takes = [8 * [clip_path("smart mirror")], [], [clip_path("hey zorblat")]]
    recordings, random = Recordings(["smart mirror", "lights off", "hey zorblat"], takes), np.random.default_rng(0)
    many, none, few = np.bincount([recordings.draw(random, examples).phrase for _ in range(300)])
    assert none == 0 and many / 3 < few < many


def test_recordings_without_speech_are_left_out(tmp_path):
    hiss = write_wav(tmp_path / "hiss.wav", np.random.default_rng(0).normal(0, 0.02, 24000))
    silence = write_wav(tmp_path / "silence.wav", np.zeros(16000))
    recordings = Recordings(["smart mirror"], [[hiss, clip_path("smart mirror"), silence]])
    assert (len(recordings), recordings.left_out, recordings.unclear) == (1, [hiss, silence], [])
    with pytest.raises(AudioError, match="not found in any recording"):
        Recordings(["smart mirror"], [[silence]])


@pytest.mark.parametrize("shape", [(24, 8), (8, 24)])
def test_muon_steps_as_pytorchs_does(shape):
    weights = [torch.zeros(shape, requires_grad=True) for _ in range(2)]
    for weight, kind in zip(weights, (Muon, torch.optim.Muon), strict=True):
        optimiser = kind([weight], lr=0.1, weight_decay=0, adjust_lr_fn="match_rms_adamw")
        for weight.grad in torch.randn(3, *shape, generator=torch.Generator().manual_seed(0)):
            optimiser.step()
    assert (weights[0] - weights[1]).norm() < 0.05 * weights[1].norm()
