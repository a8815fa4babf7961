import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from kws_models.checkpoint import load_network
from kws_models.corpus.store import PHONE, STARTS, Corpus
from kws_models.nn.config import ModelConfig
from kws_models.nn.network import Network
from kws_models.nn.widening import with_phones
from kws_models.train.finetune import pipeline
from kws_models.train.finetune.examples import Examples
from kws_models.train.finetune.inventory import PAUSE, phone_rows, take_inventory
from kws_models.train.finetune.keyword_model import KeywordModel
from kws_models.train.finetune.loop import phrase_loss
from kws_models.train.finetune.negatives import Negatives
from kws_models.train.finetune.recordings import Recordings
from kws_models.train.finetune.scripts import in_context, near_miss
from kws_models.train.finetune.splicing import _choose_halves, splice
from kws_models.train.finetune.thresholds import calibrate
from kws_models.train.keyword_loss import FRAMES_A_STEP
from kws_models.train.muon import Muon
from kws_runtime.errors import AudioError
from kws_runtime.g2p import pronounce
from kws_runtime.keywords.set import Keyword
from kws_runtime.keywords.tokens import tokenise_variants
from kws_runtime.phones import ENGLISH_PHONES, NEAREST_ENGLISH, PHONES
from support.speech import clip_path, write_wav

pytestmark = pytest.mark.slow

DELAY = 12


def chains(*phrases):
    return list(map(pronounce, phrases))


def rows_of(phrase):
    return phone_rows(pronounce(phrase)[0])


def fine_tune(network, phrase, corpus, false_alarms, takes=(), language="en"):
    ways = pronounce(phrase, language)
    keywords, recordings = {Keyword(phrase, language=language): ways}, Recordings(ways[:1], [takes])
    return pipeline.fine_tune(network, keywords, corpus, recordings, Negatives([]), false_alarms, 3)


def chain_tables(tables, end):
    states, count = np.array(tables.chain(end)), len(tables.sources)
    columns = [table[states] for table in (tables.credits, tables.ceilings, tables.debt_rates)]
    return np.vstack([tables.weights[:, states], tables.weights[:, states + count], *columns])


def assert_typed(model, network, *phrases, shift=0.0):
    ours = model.tables()
    typed = network.tables([tokenise_variants(ways, network.config.phones) for ways in chains(*phrases)])
    np.testing.assert_allclose(ours.cutoffs, typed.cutoffs + shift, atol=1e-5)
    for own_end, typed_end in zip(ours.ends.ravel(), typed.ends.ravel(), strict=True) if not shift else ():
        np.testing.assert_allclose(chain_tables(ours, own_end), chain_tables(typed, typed_end), atol=1e-4)
    torch.testing.assert_close(model.network.state_dict(), network.state_dict(), atol=0, rtol=0)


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
    random, script = np.random.default_rng(seed), phone_rows((tuple(phones),))
    utterance = splice(random, inventory, corpus.speech.features(), in_context(random, script, inventory), slowing)
    rows = utterance.alignment[utterance.start : utterance.end]
    assert rows[rows[:, STARTS] > 0, PHONE].tolist() == script[:, 0].tolist()
    assert len(utterance.features) == len(utterance.alignment)
    assert np.isfinite(utterance.features).all()


def test_pieces_are_the_right_phones_from_training_speakers(corpus, inventory):
    script = np.vstack([PAUSE, rows_of("smart garden mirror")])
    halves = _choose_halves(np.random.default_rng(0), inventory, corpus.speech.features(), 0, script)
    frames = inventory.first_frames[halves[1:-1]]
    assert (corpus.alignment()[frames, PHONE] == script[1:-1, :1]).all()
    owners = np.searchsorted(corpus.speech.edges(), inventory.first_frames, "right") - 1
    assert not any(corpus.speech.recordings[owner].held_out for owner in set(owners))


def test_lookalikes_find_the_most_similar_words(corpus, inventory):
    (start,) = inventory.lookalikes(rows_of("commuter")[:, 0], 1)
    assert "computer" in corpus.speech.recordings[np.searchsorted(corpus.speech.edges(), start, "right") - 1].text


def test_a_crop_that_says_the_phrase_is_never_a_negative(examples):
    crops = examples.lookalikes(np.random.default_rng(0), 200)
    saying = [crop for crop in crops if crop.wrongness[0] == 0]
    assert saying and all(crop.wrongness[2] == 1 for crop in saying)
    batch = [saying[0], examples.said(np.random.default_rng(0), 2)]
    quiet = torch.full((2, 3, examples.frames // FRAMES_A_STEP), -3.0)
    firing = quiet.clone()
    firing[0, 0] = 3
    assert phrase_loss(firing, batch, DELAY) == phrase_loss(quiet, batch, DELAY)


def test_a_score_must_peak_promptly_then_fall_and_leave_similar_phrases_quiet(examples):
    said = replace(examples.said(np.random.default_rng(0), 0), end=72, wrongness=examples.wrongness_of(0))

    def loss(frames, phrases=(0,)):
        margins = torch.full((1, 3, 54), -3.0)
        margins[0, list(phrases), frames] = 3
        return phrase_loss(margins, [said], DELAY)

    assert loss(slice(20, 24)) < 0.01
    assert min(loss(slice(20, None)), loss(slice(29, 30)), loss(slice(8, 12)), loss(slice(20, 24), (0, 1))) > 5


def test_a_phone_that_the_bank_lacks_is_spliced_from_the_nearest_that_it_has(inventory):
    present = {PHONES[phone - 1] for phone in inventory.spoken[:, 0]}
    stand_ins = {phone: PHONES[number - 1] for phone, number in zip(PHONES, inventory.stand_ins[1:], strict=True)}
    assert set(stand_ins.values()) == present and all(stand_ins[phone] == phone for phone in present)
    assert all(stand_ins[phone] == english for phone, english in NEAREST_ENGLISH.items() if english in present)
    assert present.isdisjoint(NEAREST_ENGLISH) and inventory.stand_ins[0] == 0


def test_speech_that_sounds_the_same_in_the_bank_is_no_negative(corpus):
    examples = Examples(corpus, False, chains("/G A1 RR DX AH0 N/"), DELAY)
    assert any(crop.wrongness[0] == 0 for crop in examples.lookalikes(np.random.default_rng(0), 200))


def test_near_misses_leave_out_each_word(inventory):
    random, phrase = np.random.default_rng(0), rows_of("go my way")
    drawn = {bytes(near_miss(random, phrase, inventory)[:, 0]) for _ in range(2000)}
    assert {bytes(rows_of(rest)[:, 0]) for rest in ("my way", "go way", "go my")} <= drawn


def test_untrained_tables_are_the_typed_ones():
    phrases, network = ("hey computer", "read the tomato", "es:hola perro"), load_network("default")
    assert_typed(KeywordModel(network, chains(*phrases)), network, *phrases)


@pytest.mark.parametrize("rise", [0, 0.5, 1.0])
def test_a_raised_cutoff_still_hears_the_whole_phrase_and_no_part_of_it(rise):
    network = Network(ModelConfig(hidden=8, embedding=1))
    with torch.no_grad():
        network.keyword_encoder.allowances.weight.zero_()
        network.keyword_encoder.allowances.bias.fill_(0.2)
    model = KeywordModel(network, chains("smart mirror up"))
    model.raise_cutoffs(rise)

    def margin(unsaid):
        entering = torch.full((13,), -20.0).index_fill(0, torch.tensor(unsaid).long(), 20)
        model._typed_weights = torch.cat([entering, torch.full_like(entering, 20)])[None]
        return model.listen([torch.ones(1, 20, 1)]).max()

    assert margin([]) > 0 > margin([10, 11])


def made_up_trials(speech, near_misses, hours, cutoffs):
    """Of a model with these (phrases, trials) values, and a slope of 8."""
    model = SimpleNamespace(network=SimpleNamespace(slope=torch.tensor(8.0)), typed_room=np.zeros(len(cutoffs)))
    model.raise_cutoffs = lambda margins: np.add(cutoffs, margins, out=cutoffs)
    speech, near_misses = (SimpleNamespace(peaks=lambda v=v: list(v - cutoffs[:, None])) for v in (speech, near_misses))
    return SimpleNamespace(model=model, hours=hours, speech=speech, near_misses=near_misses)


@pytest.mark.parametrize(("an_hour", "hours"), [(0.3, 0.5), (0.3, 8), (30, 8)])
@pytest.mark.parametrize("slope", [5, 8])
def test_trained_thresholds_keep_to_the_rate_asked_for(an_hour, hours, slope):
    random, rows, phrases = np.random.default_rng(0), 750, 200  # rows in an hour
    typed_values, values = (random.exponential(1 / s, (phrases, int(hours * rows))) for s in (8, slope))
    never, cutoffs = np.full((phrases, 9), -9.0), np.zeros(phrases)
    typed = made_up_trials(typed_values, never, hours, np.full(phrases, np.log(rows / an_hour) / 8))
    calibrate(trained := made_up_trials(values, never, hours, cutoffs), typed, an_hour)
    assert 0.4 < np.mean(rows * np.exp(-slope * cutoffs)) / an_hour < 1.5
    assert trained.model.network.slope == pytest.approx(slope, rel=0.15)


@pytest.mark.parametrize(("typed_share", "share"), [(0, 0.02), (0.3, 0.3)])
def test_as_many_near_misses_are_let_in_as_for_typed_keywords(typed_share, share):
    quiet, near = np.random.default_rng(0).normal(-9, 0.1, (1, 3000)), np.linspace(0, 1, 1001)[None]
    cutoffs, typed = np.zeros(1), made_up_trials(quiet, near, 4, np.array([1.0 - typed_share]))
    calibrate(made_up_trials(quiet, near, 4, cutoffs), typed, 0.3)
    assert (near > cutoffs).mean() == pytest.approx(share, abs=0.002)


def hits(won, lost):
    return np.array([(False, True)] * won + [(True, False)] * lost + [(True, True)] * 50).T


@pytest.mark.parametrize(
    ("splices", "recordings", "trust_splices", "why"),
    [
        ([hits(30, 5), hits(6, 1)], [], True, ""),
        ([hits(30, 5), hits(3, 3)], [], True, "beat typing for 'b'"),
        ([hits(30, 5), hits(6, 1)], [], False, "did not clearly"),
        ([hits(4, 1), hits(3, 1)], [], True, "did not clearly"),
        ([hits(90, 0), hits(1, 6)], [], True, "'b' worse"),
        ([hits(2, 2), hits(0, 0)], [hits(20, 0), hits(0, 0)], False, ""),
        ([hits(30, 5), hits(30, 5)], [hits(0, 9), hits(0, 0)], True, "'a' worse"),
    ],
)
def test_training_is_kept_only_if_it_clearly_helps_and_harms_no_phrase(splices, recordings, trust_splices, why):
    found = pipeline.objection("ab", splices, recordings, trust_splices)
    assert why in found and bool(why) == bool(found)


@pytest.mark.parametrize(("an_hour", "why"), [(0.3, "needs 20 minutes"), (0.03, "200 minutes"), (30, "the bank has 1")])
def test_a_small_bank_leaves_the_typed_phrase_with_its_own_calibration(an_hour, why, corpus):
    network = load_network("default")
    result = fine_tune(network, "garden gate", corpus, an_hour)
    assert why in result.why_typed
    assert_typed(result.model, network, "garden gate", shift=np.log(0.3 / an_hour) / float(network.slope))


def test_voices_do_not_make_up_for_too_few_hours(corpus, monkeypatch):
    monkeypatch.setattr(pipeline, "FEWEST_VOICES", 1)
    assert "10 h of speech" in fine_tune(load_network("tiny"), "garden gate", corpus, 30).why_typed
    assert "language 'es'" in fine_tune(load_network("tiny"), "hola casa", corpus, 30, language="es").why_typed


def test_training_that_does_harm_leaves_the_typed_phrase(corpus, monkeypatch):
    monkeypatch.setattr(pipeline, "FEWEST_VOICES", 1)
    monkeypatch.setattr(pipeline, "FEWEST_ALARMS", 0)
    monkeypatch.setattr(pipeline, "FEWEST_HOURS", 0)
    monkeypatch.setattr(pipeline.Trainer, "train", lambda trainer, _: trainer._model.head_change.data.normal_())
    network = load_network("default")
    result = fine_tune(network, "garden gate", corpus, 0.3)
    assert "worse" in result.why_typed
    assert_typed(result.model, network, "garden gate")


@pytest.mark.parametrize("phones", [ENGLISH_PHONES, PHONES], ids=len)
@pytest.mark.parametrize("bank_has_them", [False, True])
def test_any_checkpoint_trains_on_any_bank(phones, bank_has_them, tiny_corpus, tmp_path):
    corpus = Corpus(shutil.copytree(tiny_corpus, tmp_path / "corpus"))
    alignment = corpus.alignment().copy()
    for phone in ("RR", "O", "NY") * bank_has_them:
        alignment[alignment[:, PHONE] == 1 + PHONES.index(NEAREST_ENGLISH[phone]), PHONE] = 1 + PHONES.index(phone)
    corpus.write_alignment(0, alignment)
    network = with_phones(load_network("tiny"), phones)
    result = fine_tune(network, "perro niño", corpus, 30, [clip_path("smart mirror")], "es")
    assert result.misses.shape == (2, 1) and np.isfinite(result.model.tables().cutoffs).all()


def test_a_phrase_with_few_recordings_is_drawn_more_than_its_share(examples):
    takes = [8 * [clip_path("smart mirror")], [], [clip_path("hey zorblat")]]
    usual = [ways[0] for ways in chains("smart mirror", "lights off", "hey zorblat")]
    recordings, random = Recordings(usual, takes), np.random.default_rng(0)
    many, none, few = np.bincount([recordings.draw(random, examples).phrase for _ in range(300)])
    assert none == 0 and many / 3 < few < many


def test_recordings_without_speech_are_left_out(tmp_path):
    hiss = write_wav(tmp_path / "hiss.wav", np.random.default_rng(0).normal(0, 0.02, 24000))
    silence = write_wav(tmp_path / "silence.wav", np.zeros(16000))
    recordings = Recordings(pronounce("smart mirror")[:1], [[hiss, clip_path("smart mirror"), silence]])
    assert (len(recordings), recordings.left_out, recordings.unclear) == (1, [hiss, silence], [])
    with pytest.raises(AudioError, match="not found in any recording"):
        Recordings(pronounce("smart mirror")[:1], [[silence]])


@pytest.mark.parametrize("shape", [(24, 8), (8, 24)])
def test_muon_steps_as_pytorchs_does(shape):
    weights = [torch.zeros(shape, requires_grad=True) for _ in range(2)]
    for weight, kind in zip(weights, (Muon, torch.optim.Muon), strict=True):
        optimiser = kind([weight], lr=0.1, weight_decay=0, adjust_lr_fn="match_rms_adamw")
        for weight.grad in torch.randn(3, *shape, generator=torch.Generator().manual_seed(0)):
            optimiser.step()
    assert (weights[0] - weights[1]).norm() < 0.05 * weights[1].norm()
