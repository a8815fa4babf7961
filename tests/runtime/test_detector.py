import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kws
from kws_runtime.model.file import BUNDLED
from support.exports import export, in_frames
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
def test_the_better_of_two_similar_keywords_fires_wherever_the_frame_ends(sensitivity):
    detector = kws.Detector(["lights on", "lights off"], sensitivity=sensitivity)
    for lead in range(0, detector.frame_length, 320):
        assert heard(detector, np.pad(say("lights off"), (lead, 0))) == ["lights off"]


def test_a_lone_keyword_fires_as_soon_as_a_long_frame_scores():
    detector = kws.Detector("hey computer")
    scores, ((keyword, time, score),) = detector.track(say("hey computer"))
    first = np.flatnonzero(scores[:, 0] > 0.5)[0]
    assert (keyword, score) == ("hey computer", scores[first, 0])
    assert time == pytest.approx((first + 1) * detector.frame_seconds)
    assert scores[-1].max() < 0.05


def test_on_short_frames_an_event_follows_its_peak_in_audio_time():
    detector = kws.Detector(KEYWORDS, model="tiny")
    scores, events = detector.track(say("hey computer"))
    assert scores.dtype == np.float32 and scores.min() >= 0
    ((keyword, time, score),) = events
    assert (keyword, score) == ("hey computer", scores.max())
    assert time == pytest.approx((scores[:, 0].argmax() + 2) * detector.frame_seconds)
    assert scores[-1].max() < 0.05


@pytest.mark.parametrize("size", [1, 161, 1024])
def test_scores_do_not_depend_on_chunks_type_or_history(size, detector):
    expected = kws.Detector(KEYWORDS).scores(SPEECH)
    edges = range(size, len(SPEECH), size)
    for samples in (SPEECH, SPEECH / np.float32(32768), SPEECH / 32768):
        detector.process(SPEECH[:20_001])
        detector.reset()
        np.testing.assert_array_equal(in_chunks(detector, samples, edges), expected)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.lists(st.tuples(st.integers(1, 7000), st.booleans()), min_size=8, max_size=20))
def test_int16_and_float_chunks_can_alternate(shared, chunks):
    detector, (sizes, as_float) = shared.clone(), zip(*chunks, strict=True)
    pieces = zip(np.split(SPEECH, np.cumsum(sizes)), [*as_float, False], strict=True)
    scores = [detector.scores(piece / np.float32(32768) if is_float else piece) for piece, is_float in pieces]
    np.testing.assert_array_equal(np.concatenate(scores), shared.clone().scores(SPEECH))


FORMS = [np.copy, np.ndarray.tobytes, lambda piece: piece / np.float32(32768), lambda piece: piece.repeat(2)[::2]]


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    st.lists(st.tuples(st.integers(0, 1500), st.sampled_from(FORMS)), min_size=1, max_size=6),
    st.sampled_from([8000, 16000, 48000]),
)
def test_small_chunks_of_any_form_bring_each_event_in_the_call_that_completes_it(shared, pattern, rate):
    gathering, eager = shared.clone(rate), shared.clone(rate)
    left, events = to_int16(say(*KEYWORDS, sample_rate=rate, pause=0.3)), []
    for size, form in itertools.cycle([*pattern, (333, np.copy)]):
        piece, left = left[:size], left[size:]
        events += (found := gathering.process(form(piece)))
        assert found == eager.track(piece)[1]
        if not len(left):
            break
    events += (found := gathering.flush())
    assert found == eager.flush() and [event.keyword for event in events] == KEYWORDS


@pytest.mark.parametrize("rate", [8000, 16000, 44100, 48000])
def test_reading_what_the_detector_asks_for_takes_few_calls(shared, rate):
    detector, frames, calls = shared.clone(rate), 0, 0
    while frames < 20 and calls < 1000:
        frames += len(detector.scores(np.zeros(detector.samples_until_frame, np.int16)))
        calls += 1
    assert frames == 20 and (calls == 20 if rate == 16000 else calls < 200)


def test_a_chunk_may_be_overwritten_once_it_has_been_processed(detector):
    reused, events = np.zeros(160, np.int16), []
    for reused[:] in in_frames(SPEECH, 160):
        events += detector.process(reused)
    assert [event.keyword for event in events + detector.flush()] == KEYWORDS


def test_a_file_with_shorter_frames_gives_its_highest_score_in_each(tmp_path):
    export("smart mirror", "--model", "tiny", "-o", tmp_path / "short.onnx")
    mixed, alone = kws.Detector([tmp_path / "short.onnx", "hey computer"]), kws.Detector(tmp_path / "short.onnx")
    scores, count = mixed.scores(SPEECH), mixed.frame_length // alone.frame_length
    assert count > 1
    np.testing.assert_array_equal(scores[:, 0], alone.scores(SPEECH)[: count * len(scores)].reshape(-1, count).max(1))
    assert heard(mixed.clone(), SPEECH) == KEYWORDS


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.lists(st.integers(0, len(SPEECH)), max_size=12), st.sampled_from([8000, 16000, 44100, 48000]))
def test_any_split_at_any_rate_gives_the_same_scores(shared, edges, rate):
    pieces, whole = in_chunks(shared.clone(rate), SPEECH, sorted(edges)), shared.clone(rate).scores(SPEECH)
    np.testing.assert_allclose(pieces, whole, atol=1e-6)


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
    assert event.keyword == "smart mirror" and event.time <= len(samples) / 16000


def test_recall_does_not_fade(detector):
    detector.process(np.zeros(16000 * 600, np.int16))
    assert heard(detector, SPEECH) == KEYWORDS


def test_sensitivity_moves_each_threshold():
    detector = kws.Detector(KEYWORDS, sensitivity={"smart mirror": 0.9})
    np.testing.assert_allclose(detector.thresholds, [0.5, 0.1], atol=1e-6)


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


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: b"", lambda data: data[7:]])
def test_a_damaged_model_is_named(damage, tmp_path):
    (tmp_path / "model.onnx").write_bytes(damage((BUNDLED / "tiny.onnx").read_bytes()))
    with pytest.raises(kws.ModelError, match=r"model\.onnx is damaged"):
        kws.Detector("hello", model=tmp_path / "model.onnx")
