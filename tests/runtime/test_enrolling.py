import itertools
import json
import shutil

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from kws_runtime.audio.speech import find_phrase
from kws_runtime.detector import Detector
from kws_runtime.errors import AudioError, ModelError
from kws_runtime.g2p import pronounce
from kws_runtime.keywords.enrol.agreement import distance, odd_ones_out
from kws_runtime.keywords.enrol.ctc import log_likelihoods, sample_labels
from kws_runtime.keywords.enrol.enrol import BUNDLED_MODELS, enrol, unlike_takes
from kws_runtime.keywords.enrol.matching import make_copies, match
from kws_runtime.keywords.enrol.takes import cut_take, read_take
from kws_runtime.keywords.enrolment import FORMAT_VERSION, Enrolment, is_name
from kws_runtime.keywords.tokens import tokenise
from kws_runtime.model import file as model_file
from kws_runtime.model.file import load_model
from kws_runtime.phones import PHONES
from support.speech import SAMPLE_RATE, say, write_wav

quick = settings(derandomize=True, max_examples=25, deadline=None)


def at_speed(name, speed):
    return soxr.resample(say(name), SAMPLE_RATE * speed, SAMPLE_RATE)


def takes_of(*names):
    return [cut_take(name, at_speed(name, speed)) for name, speed in zip(names, (0.96, 1, 1.04), strict=True)]


def spelt_out(*labels):
    return np.eye(12)[[symbol for label in labels for symbol in (label, 0)]]


@pytest.fixture(scope="module")
def enrolled(tmp_path_factory):
    path = tmp_path_factory.mktemp("enrolled") / "mirror.kws"
    enrol("鏡", takes_of(*["smart mirror"] * 3), map(load_model, BUNDLED_MODELS)).save(path)
    return path


def test_an_enrolled_keyword_fires_on_its_phrase_and_no_other(enrolled):
    detector = Detector(enrolled)
    assert [found.keyword for found in detector.process(at_speed("smart mirror", 1.02) / 3)] == ["鏡"]
    assert not detector.process(say("sentence", "hey computer", "lights off", "hey zorblat"))


def test_half_of_the_phrase_is_not_enough(enrolled):
    detector = Detector(enrolled)
    for half in np.array_split(cut_take("", say("smart mirror")).samples, 2):
        assert not detector.clone().process(np.pad(half, SAMPLE_RATE))


def test_speech_after_the_phrase_does_not_fire_it_again_on_the_tiny_model(enrolled):
    detector = Detector(enrolled, model="tiny")
    assert len(detector.process(say("sentence", "smart mirror", "hey computer"))) == 1


def test_it_works_with_the_tiny_model(enrolled):
    detector = Detector(enrolled, model="tiny")
    assert len(detector.process(say("sentence", "hey computer", "smart mirror"))) == 1


def test_it_shares_the_typed_keywords_pass_and_keeps_its_own_threshold(enrolled):
    detector = Detector(["hey computer", enrolled])
    assert len(detector.keyword_sets) == 1
    assert detector.thresholds == pytest.approx([0.5, Enrolment.load(enrolled).threshold])


def matched(phrases, said):
    model, copies = load_model("default"), make_copies([cut_take("", say(said))])
    return match(model, [tokenise(pronounce(phrase)[0], model.phones) for phrase in phrases], copies), copies[0]


def test_margins_are_those_behind_a_detectors_scores():
    phrases = ["smart mirror", "smart dinner", "hey computer"]
    margins, copy = matched(phrases, "smart mirror")
    scores = 1 / (1 + np.exp(-load_model("default").field("slope") * margins.peak[:, 0]))
    assert scores == pytest.approx(Detector(phrases).scores(copy).max(0), abs=1e-4)


def test_a_chains_margins_do_not_depend_on_those_it_shares_states_with():
    phrases = ["lights on", "lights off", "lights office", "lie"]
    alone = np.concatenate([matched([phrase], "lights off")[0] for phrase in phrases], 1)
    np.testing.assert_allclose(matched(phrases, "lights off")[0], alone, atol=1e-3)


def test_a_different_phrase_is_unlike_the_others():
    model, takes = load_model("default"), takes_of("hey computer", "smart mirror", "hey computer")
    assert unlike_takes(takes, model) == [takes[1]]
    assert not unlike_takes(takes_of(*["hey computer"] * 3), model)


def test_with_no_majority_every_take_is_odd():
    one, other = spelt_out(1, 2, 3), spelt_out(4, 5, 6)
    assert odd_ones_out([one, one, other, other]) == [0, 1, 2, 3]
    assert odd_ones_out([other, one, one]) == [0]


def test_distance_counts_unmatched_phones_in_order():
    assert distance(spelt_out(1, 2, 3, 4), spelt_out(1, 2, 0, 3, 4)) == 0
    assert distance(spelt_out(1, 2, 3, 4), spelt_out(1, 9, 3, 4)) == 0.25
    assert distance(spelt_out(1, 2, 3, 4), spelt_out(3, 4, 1, 2)) == 0.5


@quick
@given(st.integers(0, 999), st.integers(1, 5))
def test_likelihoods_are_sums_over_all_paths(seed, steps):
    random = np.random.default_rng(seed)
    posteriors, totals = random.dirichlet(np.ones(3), steps), {}
    for path in itertools.product(range(3), repeat=steps):
        labels = tuple(symbol for symbol, _ in itertools.groupby(path) if symbol)
        totals[labels] = totals.get(labels, 0) + posteriors[range(steps), path].prod()
    assert set(sample_labels(posteriors, 20, random)) <= set(totals)
    del totals[()]
    assert np.exp(log_likelihoods(list(totals), posteriors)) == pytest.approx(list(totals.values()))


@quick
@given(st.floats(0, 3), st.floats(0.02, 1), st.floats(-0.2, 0.2))
def test_the_phrase_is_found_despite_level_offset_and_a_click(lead, gain, offset):
    plain, shift = say("hey computer"), round(lead * SAMPLE_RATE)
    samples = np.pad(plain, (shift, 0)) * gain + offset
    samples[1000:1100] += gain * np.random.default_rng(0).normal(0, 0.3, 100)
    found, expected = find_phrase(samples), find_phrase(plain)
    assert (found.start - shift, found.stop - shift) == pytest.approx((expected.start, expected.stop), abs=1600)


NOISE = np.random.default_rng(0).normal(0, 0.05, 2 * SAMPLE_RATE)
TONE = 0.3 * np.sin(np.arange(2 * SAMPLE_RATE) * 0.2)


@pytest.mark.parametrize("samples", [NOISE[:0], NOISE[:10], 0 * NOISE, NOISE / 1000, NOISE, TONE, np.pad(NOISE, 6400)])
def test_silence_and_steady_sounds_are_refused(samples):
    with pytest.raises(AudioError, match="one is silent"):
        cut_take("one", samples)


def test_long_recordings_are_refused(tmp_path):
    with pytest.raises(AudioError, match="too long: its sound lasts"):
        cut_take("one", say("sentence", "sentence"))
    with pytest.raises(AudioError, match="too long: over 30 s"):
        read_take(write_wav(tmp_path / "long.wav", say("hey computer", pause=16)))


def test_clipping_is_told_from_a_full_scale_recording():
    samples = say("hey computer") / np.abs(say("hey computer")).max()
    assert not cut_take("", samples).is_clipped
    assert cut_take("", np.clip(4 * samples, -1, 1)).is_clipped


@quick
@given(
    st.text(max_size=20).map(str.strip).filter(is_name),
    st.lists(st.lists(st.sampled_from(PHONES), min_size=1).map(tuple), min_size=1, max_size=4).map(tuple),
    st.floats(0.01, 0.99),
)
def test_a_file_reads_back_as_it_was_saved(tmp_path_factory, name, pronunciations, threshold):
    path, enrolment = tmp_path_factory.mktemp("saved") / "a.kws", Enrolment(name, pronunciations, threshold)
    enrolment.save(path)
    assert Enrolment.load(path) == enrolment


@pytest.mark.parametrize(
    "change",
    [
        *({"threshold": value} for value in (0, 1, "0.5", None, float("nan"))),
        *({"name": value} for value in ("", 3, "a\x1b[2J")),
        *({"pronunciations": value} for value in ([], [""], ["QQ"], [3], ["AA"] * 17, "BD")),
        {"format_version": FORMAT_VERSION + 1},
    ],
)
def test_a_damaged_or_newer_file_is_refused(enrolled, tmp_path, change):
    path = tmp_path / "changed.kws"
    path.write_text(json.dumps(json.loads(enrolled.read_bytes()) | change))
    with pytest.raises(ModelError, match="newer kws" if "format_version" in change else "is damaged"):
        Enrolment.load(path)


def test_an_enrolment_behaves_the_same_after_the_bundled_model_changes(enrolled, tmp_path, monkeypatch):
    speech = say("smart mirror", "hey computer")
    before = Detector([enrolled, "hey computer"])
    shutil.copy(model_file.BUNDLED / "tiny.onnx", tmp_path / "default.onnx")
    monkeypatch.setattr(model_file, "BUNDLED", tmp_path)
    after = Detector([enrolled, "hey computer"])
    assert (len(before.keyword_sets), len(after.keyword_sets)) == (1, 2)
    np.testing.assert_allclose(after.scores(speech)[:, 0], before.scores(speech)[:, 0], atol=1e-4)
