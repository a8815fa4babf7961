import copy
import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kws
from kws_runtime.audio.speech import find_phrase
from kws_runtime.model.file import BUNDLED
from kws_runtime.scoring import LONGEST_WAIT
from support.exports import in_frames
from support.speech import PHRASES, say, to_int16

KEYWORDS = ["hey computer", "smart mirror"]
SPEECH = to_int16(say("hey computer", "sentence", "smart mirror", pause=0.5))


@pytest.fixture(scope="module")
def shared():
    return kws.Detector(KEYWORDS)


@pytest.fixture
def detector(shared):
    return shared.clone()


def heard(detector, samples):
    return [event.keyword for event in detector.process(samples) + detector.flush()]


def in_chunks(detector, samples, edges):
    return np.concatenate([detector.scores(chunk) for chunk in np.split(samples, edges)])


@pytest.mark.parametrize("model", ["default", "tiny"])
def test_each_phrase_fires_once_and_alone(model):
    assert heard(kws.Detector(PHRASES, model=model), say(*PHRASES, "sentence")) == list(PHRASES)


@pytest.mark.parametrize("typed", ["Hey, Computer!", "HEY  COMPUTER", "/HH EY K AH M P Y UW T ER/"])
def test_a_keyword_is_reported_as_typed(typed):
    assert heard(kws.Detector(typed), SPEECH) == [typed]


@pytest.mark.parametrize("near", ["hey computer games", "computer hey", "hey little computer", "smart money"])
def test_near_misses_do_not_fire(near):
    assert heard(kws.Detector(near), SPEECH) == []


@pytest.mark.parametrize("sensitivity", [0.5, 0.9])
def test_the_better_of_two_similar_keywords_fires_wherever_the_step_ends(sensitivity):
    detector = kws.Detector(["lights on", "lights off"], sensitivity=sensitivity)
    for lead in range(0, detector.frame_length, 160):
        assert heard(detector, np.pad(say("lights off"), (lead, 0))) == ["lights off"]


@pytest.mark.parametrize("model", ["default", "tiny"])
def test_an_event_soon_follows_the_crossing_and_has_the_highest_score_until_then(model):
    detector = kws.Detector(KEYWORDS, model=model)
    scores, ((keyword, time, score),) = detector.track(speech := say("hey computer"))
    assert scores.dtype == np.float32 and scores.shape == (len(speech) // 640, 2) and scores.min() >= 0
    crossing, step = (scores[:, 0] > 0.5).argmax() + 1, round(time / detector.frame_seconds)
    assert (keyword, score) == ("hey computer", scores[:step].max()) and 0 <= step - crossing <= 3
    assert scores[-1].max() < 0.05


@pytest.mark.parametrize("rate", [16000, 44100])
@pytest.mark.parametrize("phrase", KEYWORDS)
def test_start_and_end_are_where_the_phrase_lies(shared, phrase, rate):
    span = find_phrase(say(phrase, pause=2))
    (event,) = shared.clone(rate).process(say(phrase, pause=2, sample_rate=rate))
    assert (event.start, event.end) == pytest.approx((span.start / 16000, span.stop / 16000), abs=0.2)
    assert event.end <= event.time


def test_a_detection_unpacks_as_three_and_keeps_its_span_when_copied():
    detection = kws.Detection("hello", 2.0, 0.75, 1.0, 1.5)
    assert [*detection] == ["hello", 2.0, 0.75] and detection == kws.Detection("hello", 2.0, 0.75)
    pickles = [pickle.loads(pickle.dumps(detection, protocol)) for protocol in range(pickle.HIGHEST_PROTOCOL + 1)]
    for other in (*pickles, copy.copy(detection), copy.deepcopy(detection), detection._replace(score=0.75)):
        assert (type(other), *other, other.start, other.end) == (kws.Detection, *detection, 1.0, 1.5)
    assert repr(detection.moved(1, latest=2.25)) == repr(kws.Detection("hello", 2.25, 0.75, 2.0, 2.25))


@pytest.mark.slow
@pytest.mark.parametrize("size", [1, 161, 1024])
def test_scores_do_not_depend_on_chunks_type_or_history(size, detector):
    expected = kws.Detector(KEYWORDS).scores(SPEECH)
    edges = range(size, len(SPEECH), size)
    for samples in (SPEECH, SPEECH / np.float32(32768), SPEECH / 32768):
        detector.process(SPEECH[:20_001])
        detector.reset()
        np.testing.assert_array_equal(in_chunks(detector, samples, edges), expected)


FORMS = [
    np.copy,
    np.ndarray.tobytes,
    lambda piece: piece / np.float32(32768),
    lambda piece: piece / 32768,
    lambda piece: piece.repeat(2)[::2],
    lambda piece: pickle.loads(pickle.dumps(piece)),  # its dtype is equal to int16, but is another object
]
CALLS = st.tuples(st.integers(0, 3000), st.sampled_from(FORMS), st.sampled_from(["process", "process", "track"]))


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(CALLS, min_size=1, max_size=6), st.sampled_from([8000, 16000, 44100, 48000]))
def test_no_mix_of_sizes_forms_and_calls_changes_a_score_or_an_event(shared, pattern, rate):
    mixed, eager, whole = (shared.clone(rate) for _ in range(3))
    left, events = to_int16(say(*KEYWORDS, sample_rate=rate, pause=0.3)), []
    expected = whole.process(left) + whole.flush()
    for size, form, call in itertools.cycle([*pattern, (777, np.copy, "process")]):
        piece, left = left[:size], left[size:]
        due = eager.scores(piece)
        if call == "process":
            events += mixed.process(form(piece))
        else:
            scores, found = mixed.track(form(piece))
            np.testing.assert_array_equal(scores, due)
            events += found
        if not len(left):
            break
    assert list(map(repr, events + mixed.flush())) == list(map(repr, expected)) and len(expected) == 2


@pytest.mark.parametrize("rate", [16000, 48000])
def test_small_chunks_usually_bring_an_event_within_two_steps_of_its_time(shared, rate):
    """The wait is a guess at the pace of speech, so one event may come later."""
    late = []
    for lead in range(0, LONGEST_WAIT, 3):
        detector = shared.clone(rate)
        speech = to_int16(say(*KEYWORDS, sample_rate=rate, pause=0.5 + lead * detector.frame_seconds))
        for count, chunk in enumerate(in_frames(speech, rate // 100), 1):
            late += [(count / 100 - event.time) / detector.frame_seconds for event in detector.process(chunk)]
    assert len(late) == 12 and min(late) > -1e-6 and np.mean(late) < 2 and max(late) < LONGEST_WAIT


@pytest.mark.parametrize("rate", [8000, 16000, 44100, 48000])
def test_reading_what_the_detector_asks_for_takes_few_calls(shared, rate):
    detector, frames, calls = shared.clone(rate), 0, 0
    while frames < 20 and calls < 1000:
        frames += len(detector.scores(np.zeros(detector.samples_until_frame, np.int16)))
        calls += 1
    assert frames >= 20 and (calls <= 20 if rate == 16000 else calls < 200)


def test_a_chunk_may_be_overwritten_once_it_has_been_processed(detector):
    reused, events = np.zeros(160, np.int16), []
    for reused[:] in in_frames(SPEECH, 160):
        events += detector.process(reused)
    assert [event.keyword for event in events + detector.flush()] == KEYWORDS


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.lists(st.integers(0, len(SPEECH)), max_size=12), st.sampled_from([8000, 16000, 44100, 48000]))
def test_any_split_at_any_rate_gives_the_same_scores(shared, edges, rate):
    pieces, whole = in_chunks(shared.clone(rate), SPEECH, sorted(edges)), shared.clone(rate).scores(SPEECH)
    np.testing.assert_array_equal(pieces, whole)


@pytest.mark.parametrize("rate", [8000, 22050, 48000])
def test_other_rates(rate, shared):
    assert heard(shared.clone(rate), say(*KEYWORDS, sample_rate=rate)) == KEYWORDS


def test_bytes_lists_and_columns(detector):
    for samples in (
        SPEECH.tobytes(),
        memoryview(SPEECH.tobytes()),
        SPEECH.tolist(),
        SPEECH[:, None],
        SPEECH.astype(">i2"),
    ):
        assert heard(detector, samples) == KEYWORDS


@pytest.mark.parametrize("model", ["default", "tiny"])
def test_silence_noise_and_cold_starts_never_fire(model):
    detector = kws.Detector([*PHRASES, "oh", "shh", "a", "stop"], sensitivity=0.7, model=model)
    random = np.random.default_rng(0)
    for level in (0, 1e-4, 1e-2, 0.2):
        assert heard(detector, random.normal(0, level, 16000 * 20)) == []


def test_a_phrase_at_the_very_start_and_end(detector):
    samples = say("smart mirror", pause=0)
    (event,) = detector.process(samples) + detector.flush()
    assert event.keyword == "smart mirror" and 0 <= event.start < event.end <= event.time <= len(samples) / 16000


def test_recall_does_not_fade(detector):
    detector.process(np.zeros(16000 * 600, np.int16))
    assert heard(detector, SPEECH) == KEYWORDS


def test_sensitivity_moves_each_threshold():
    detector = kws.Detector(KEYWORDS, sensitivity={"smart mirror": 0.9})
    np.testing.assert_allclose(detector.thresholds, [0.5, 0.1], atol=1e-6)


def test_thresholds_cannot_be_changed_in_vain(detector):
    for each in (detector, detector.clone(only=KEYWORDS[0])):
        with pytest.raises(ValueError, match="read-only"):
            each.thresholds[0] = 0.9
        with pytest.raises(AttributeError):
            each.thresholds = np.float32([0.9, 0.9])
    for setting, value in (("sensitivity", 0.9), ("sample_rate", 48000)):
        with pytest.raises(AttributeError):
            setattr(detector, setting, value)


def test_a_dict_of_keywords_is_refused_since_its_values_would_be_ignored():
    with pytest.raises(kws.KeywordError, match="`sensitivity`"):
        kws.Detector({"hey computer": 0.9})


def test_latest_scores_are_in_the_order_given_and_end_with_a_reset(detector):
    scores = detector.scores(SPEECH[: 36 * 640])
    np.testing.assert_array_equal(detector.latest_scores, scores.max(0))
    detector.reset()
    assert detector.latest_scores.tolist() == [0, 0]


def test_a_short_phrase_gets_advice():
    (advice,) = kws.Detector(["go", "hey computer"]).advice
    assert "'go'" in advice


def test_a_clone_can_listen_for_fewer_keywords(shared):
    assert heard(shared.clone(only=["smart mirror"]), SPEECH) == ["smart mirror"]
    assert heard(shared.clone(), SPEECH) == KEYWORDS


def test_clones_share_a_model_across_threads(shared):
    expected = shared.clone().scores(SPEECH)
    with ThreadPoolExecutor(4) as pool:
        for scores in pool.map(lambda _: shared.clone().scores(SPEECH), range(8)):
            np.testing.assert_array_equal(scores, expected)


@pytest.mark.parametrize(
    ("samples", "advice"),
    [
        (np.array([0, np.nan]), "NaN"),
        (np.array([np.inf], np.float32), "infinity"),
        (SPEECH.astype(np.float32), "Divide by 32768"),
        (np.zeros((100, 2), np.int16), "one channel"),
        (SPEECH.astype(np.int32), "Convert"),
        (b"odd", "even"),
        ([[1], [1, 2]], "different lengths"),
        (np.zeros(4, np.uint8).data, "uint8"),
        ("audio.wav", "read_audio"),
    ],
)
def test_bad_samples_are_refused_and_lose_nothing(samples, advice, detector):
    detector.process(SPEECH[:16000])
    with pytest.raises(kws.AudioError, match=advice):
        detector.process(samples)
    assert heard(detector, SPEECH[16000:]) == KEYWORDS


@pytest.mark.parametrize(
    "arguments",
    [
        {"keywords": ""},
        {"keywords": []},
        {"keywords": [None]},
        {"keywords": ["go"] * 1001},
        {"keywords": "777777777 " * 5},
        {"keywords": "absent.onnx"},
        {"keywords": BUNDLED / "default.onnx"},
        {"keywords": "hello", "sensitivity": 5},
        {"keywords": "hello", "sensitivity": float("nan")},
        {"keywords": "hello", "sensitivity": {"other": 0.5}},
        {"keywords": "hello", "sample_rate": 0},
        {"keywords": "hello", "model": "huge"},
    ],
)
def test_bad_settings_are_refused(arguments):
    with pytest.raises(kws.KwsError):
        kws.Detector(**arguments)


@pytest.mark.parametrize("suffix", [".onnx", ".kws"])
def test_a_path_that_cannot_be_looked_up_is_a_model_error(suffix):
    path = "a" * 300 + suffix  # it fails as one in a locked folder does, and for root too
    with pytest.raises(kws.ModelError, match="cannot be read"):
        kws.Detector(path)
    with pytest.raises(kws.ModelError, match="cannot be read"):
        kws.Detector("hey computer", model=path)


def test_a_detection_is_made_from_a_row_as_any_named_tuple_is():
    assert kws.Detection._make(["stop", 2.0, 0.9]).end == 2.0
