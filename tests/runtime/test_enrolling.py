import itertools
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from kws_runtime.audio.speech import find_phrase
from kws_runtime.detector import Detector
from kws_runtime.errors import AudioError, ModelError
from kws_runtime.keywords.enrol.agreement import distance, odd_ones_out
from kws_runtime.keywords.enrol.ctc import log_likelihoods, sample_labels
from kws_runtime.keywords.enrol.enrol import BUNDLED_MODELS, enrol, unlike_takes
from kws_runtime.keywords.enrol.fitting import align
from kws_runtime.keywords.enrol.takes import cut_take, read_take
from kws_runtime.keywords.enrolment import FORMAT_VERSION, Enrolment, is_name
from kws_runtime.model import file as model_file
from kws_runtime.model.file import load_model
from kws_runtime.phones import PHONES
from support.exports import export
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


@pytest.mark.parametrize("seed", range(3))
def test_it_is_heard_in_noise_and_says_where_it_lies(enrolled, seed):
    speech = say("smart mirror")
    noise = np.random.default_rng(seed).normal(0, np.abs(speech).max() / 20, len(speech))
    (event,), span = Detector(enrolled).process(speech + noise), find_phrase(speech)
    assert (event.start, event.end) == pytest.approx((span.start / SAMPLE_RATE, span.stop / SAMPLE_RATE), abs=0.25)


@pytest.mark.parametrize("lead", range(0, 16, 4))
def test_small_chunks_bring_its_event_on_time(enrolled, lead):
    detector, speech = Detector([enrolled, "hey computer"]), say("smart mirror", pause=1 + lead / 25)
    chunks = enumerate(np.split(speech, range(160, len(speech), 160)), 1)
    (late,) = [count / 100 - event.time for count, chunk in chunks for event in detector.process(chunk)]
    assert late < 0.13


def test_with_a_model_that_it_was_not_fitted_to_it_uses_its_own(tmp_path):
    enrol("a", takes_of(*["smart mirror"] * 3), [load_model("default")]).save(path := tmp_path / "a.kws")
    detector, speech = Detector([path, "hey computer"], model="tiny"), say("smart mirror", "hey computer")
    np.testing.assert_array_equal(detector.clone().scores(speech)[:, :1], Detector(path).scores(speech))
    assert [event.keyword for event in detector.process(speech)] == ["a", "hey computer"]


@quick
@given(st.integers(0, 999), st.integers(1, 4), st.integers(0, 4))
def test_an_alignment_is_the_cheapest_of_all(seed, states, spare):
    costs = np.random.default_rng(seed).random((states + spare, states))

    def total(edges):
        return sum(costs[first:last, state].sum() for state, (first, last) in enumerate(itertools.pairwise(edges)))

    assert tuple(align(costs)) == min(itertools.combinations(range(len(costs) + 1), states + 1), key=total)


def test_the_shortest_and_most_uneven_takes_can_be_enrolled(tmp_path):
    speech = cut_take("", say("hey computer")).samples
    takes = [
        cut_take("", np.pad(speech[4000 : 4000 + count], 800) + NOISE[: count + 1600] / 99) for count in (3200, 3600)
    ]
    enrol("odd", [*takes, cut_take("", say("sentence"))], [load_model("tiny")]).save(tmp_path / "odd.kws")
    assert np.isfinite(Detector(tmp_path / "odd.kws", model="tiny").scores(speech)).all()


def test_a_different_phrase_is_unlike_the_others():
    model, takes = load_model("default"), takes_of("hey computer", "smart mirror", "hey computer")
    assert unlike_takes(takes, model) == [takes[1]]
    assert not unlike_takes(takes_of(*["hey computer"] * 3), model)


def test_with_no_majority_every_take_is_odd():
    one, other = spelt_out(1, 2, 3), spelt_out(4, 5, 6)
    assert odd_ones_out([one, one, other, other]) == [0, 1, 2, 3]
    assert odd_ones_out([other, one, one]) == [0]


def test_takes_that_are_all_heard_poorly_are_kept():
    takes = [spelt_out(1, 2, 3, 4), spelt_out(1, 2, 5, 6), spelt_out(1, 2, 7, 8)]
    assert odd_ones_out(takes) == []
    assert odd_ones_out([takes[0], takes[0], takes[1]]) == [2]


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


BAD_TEMPLATES = [
    *({"weights": value} for value in ([], [1, 2], [[1], [1, 2]], [[1, float("nan")]], [[0] * 999], "12")),
    *({"credit": value} for value in (-1, "0", None, float("inf"))),
]


@pytest.mark.parametrize(
    "change",
    [
        *({"threshold": value} for value in (0, 1, "0.5", None, float("nan"))),
        *({"name": value} for value in ("", 3, "a\x1b[2J")),
        *({"pronunciations": value} for value in ([], [""], ["QQ"], [3], ["AA"] * 17, "BD")),
        *({"templates": value} for value in ([], {"a": 3}, {"a": {"weights": [[1, 2]]}})),
        *({"templates": {"a": {"weights": [[1, 2]], "credit": 0} | change}} for change in BAD_TEMPLATES),
        {"format_version": FORMAT_VERSION + 1},
    ],
)
def test_a_damaged_or_newer_file_is_refused(enrolled, tmp_path, change):
    path = tmp_path / "changed.kws"
    path.write_text(json.dumps(json.loads(enrolled.read_bytes()) | change))
    with pytest.raises(ModelError, match="newer kws" if "format_version" in change else "is damaged"):
        Enrolment.load(path)


def test_a_template_of_the_wrong_width_is_refused(enrolled, tmp_path):
    enrolment = Enrolment.load(enrolled)
    narrow = {name: replace(each, weights=each.weights[1:]) for name, each in enrolment.templates.items()}
    replace(enrolment, templates=narrow).save(tmp_path / "narrow.kws")
    with pytest.raises(ModelError, match=r"narrow\.kws is damaged"):
        Detector(tmp_path / "narrow.kws")


def test_an_enrolment_behaves_the_same_after_the_bundled_model_changes(tmp_path, monkeypatch):
    enrol("a", takes_of(*["smart mirror"] * 3), [load_model("default")]).save(enrolled := tmp_path / "a.kws")
    speech = say("smart mirror", "hey computer")
    before = Detector([enrolled, "hey computer"])
    shutil.copy(model_file.BUNDLED / "tiny.onnx", tmp_path / "default.onnx")
    monkeypatch.setattr(model_file, "BUNDLED", tmp_path)
    after = Detector([enrolled, "hey computer"])
    assert (len(before.keyword_sets), len(after.keyword_sets)) == (1, 2)
    np.testing.assert_allclose(after.scores(speech)[:, 0], before.scores(speech)[:, 0], atol=1e-4)


@pytest.mark.slow
def test_it_is_exported_with_typed_keywords(enrolled, tmp_path):
    export(enrolled, "hey computer", "--model", "tiny", "--int8", "-o", tmp_path / "both.onnx")
    found = Detector(tmp_path / "both.onnx").process(say("smart mirror", "sentence", "hey computer"))
    assert [event.keyword for event in found] == ["鏡", "hey computer"]
