import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kws
from kws_runtime.keywords.enrolment import Enrolment
from kws_runtime.keywords.loading import load_keywords
from support.exports import export
from support.speech import say, to_int16

KEPT = ["hey computer", "smart", "smart mirror"]
SPEECH = to_int16(say("hey computer", "lights off", "smart mirror", pause=0.4))


def names(events):
    return [event.keyword for event in events]


def assert_same(events, expected):
    assert [(*event[:2], event.start, event.end) for event in events] == [
        (*event[:2], event.start, event.end) for event in expected
    ]
    assert [event.score for event in events] == pytest.approx([event.score for event in expected], abs=1e-4)


@pytest.fixture(scope="module")
def shared():
    return kws.Detector(KEPT)


@settings(derandomize=True, deadline=None, max_examples=8)
@given(st.integers(3000, 9000), st.sampled_from([16000, 44100]), st.randoms(use_true_random=False))
def test_a_keyword_in_both_lists_is_heard_as_if_nothing_had_changed(shared, size, rate, random):
    speech, events = to_int16(say("hey computer", "smart mirror", pause=0.4, sample_rate=rate)), []
    changing, steady = shared.clone(rate), shared.clone(rate)
    for chunk in np.split(speech, range(size, len(speech), size)):
        events += changing.process(chunk)
        changing.listen_for(random.choice([[*KEPT, "good morning"], ["read the tomato", *KEPT[::-1]], KEPT]))
    assert_same(events + changing.flush(), expected := steady.process(speech) + steady.flush())
    assert names(expected) == ["hey computer", "smart mirror"]


def test_new_keywords_are_heard_at_their_true_times_and_old_ones_are_not(shared):
    detector, steady = shared.clone(), kws.Detector("lights off")
    edge = len(say("hey computer", pause=0.4))
    assert names(detector.process(SPEECH[:edge])) == ["hey computer"]
    detector.listen_for("lights off")
    assert detector.keywords == ("lights off",) and shared.keywords == tuple(KEPT)
    assert_same(detector.process(SPEECH[edge:]), steady.process(SPEECH))


def test_an_event_in_audio_that_was_already_given_is_not_lost_with_its_keyword(shared):
    (expected, _), detector = shared.clone().process(SPEECH), shared.clone()
    assert detector.process(SPEECH[: round(expected.time * 16000) - 1]) == []
    detector.listen_for("good morning")
    assert names(detector.process(SPEECH[:1]) + detector.flush()) == ["hey computer"]


def test_every_pronunciation_keeps_its_own_path_when_tables_are_joined(tmp_path):
    ways = ["HH EY K AH M P Y UW T ER", "S M AA R T M IH R ER", "G OW", "S T AA P"]
    for count in (2, 3, 4):
        Enrolment(str(count), tuple(tuple(way.split()) for way in ways[:count])).save(tmp_path / f"{count}.kws")
    (fewer,) = load_keywords([tmp_path / "2.kws", tmp_path / "3.kws"], "default").sets
    detector = kws.Detector([fewer, tmp_path / "4.kws"])
    expected, edge = detector.clone().scores(SPEECH)[:, 0], len(SPEECH) - 16000
    before = detector.scores(SPEECH[:edge])[:, 0]
    detector.listen_for([tmp_path / "2.kws", tmp_path / "4.kws"])
    np.testing.assert_allclose(np.append(before, detector.scores(SPEECH[edge:])[:, 0]), expected, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--target", "portable"]])
def test_a_phrase_in_progress_survives_in_an_exported_file(tmp_path, options):
    export("smart mirror", "--model", "tiny", "-o", path := tmp_path / "mirror.onnx", *options)
    detector, edge = kws.Detector(path), len(SPEECH) - 16000
    expected = detector.clone().process(SPEECH)
    assert detector.process(SPEECH[:edge]) == [] and len(expected) == 1
    detector.listen_for([path, "good morning"])
    assert_same(detector.process(SPEECH[edge:]), expected)


def test_keywords_that_do_not_compete_keep_their_waiting_events():
    detector = kws.Detector(KEPT, each=True)
    expected = detector.clone().process(SPEECH)
    edge = round(expected[0].time * 16000) - 1
    assert detector.process(SPEECH[:edge]) == []
    detector.listen_for(KEPT[::-1])
    assert_same(detector.process(SPEECH[edge:]), expected)


def test_a_refused_list_changes_nothing(shared):
    detector = shared.clone()
    events = detector.process(SPEECH[:14000])
    for arguments in ([[]], ["absent.onnx"], ["hello", 2], ["hello", {"other": 0.5}], ["hello", None, "xx"]):
        with pytest.raises(kws.KwsError):
            detector.listen_for(*arguments)
    assert_same(events + detector.process(SPEECH[14000:]), shared.clone().process(SPEECH))


def test_a_sensitivity_lasts_for_its_own_list_and_then_the_detectors_returns():
    detector = kws.Detector(["yes", "hey computer"], sensitivity={"yes": 0.8})
    detector.listen_for(["yes", "no"], sensitivity=0.9)
    assert detector.thresholds == pytest.approx([0.1, 0.1])
    detector.listen_for(["no", "yes"])
    assert detector.thresholds == pytest.approx([0.5, 0.2])


def test_a_file_that_has_changed_is_read_again(tmp_path):
    Enrolment("one", (("W", "AH", "N"),)).save(path := tmp_path / "word.kws")
    detector = kws.Detector(path)
    Enrolment("three", (("TH", "R", "IY"),)).save(path)
    detector.listen_for(path)
    assert detector.keywords == ("three",)


def test_another_detector_gives_its_keywords_and_thresholds(shared):
    other = kws.Detector(["lights off", "smart mirror"], sensitivity=0.6).clone(only="lights off")
    detector = shared.clone()
    assert detector.process(SPEECH[:3000]) == []
    detector.listen_for(other)
    assert detector.thresholds.tolist() == other.thresholds.tolist()
    assert_same(events := detector.process(SPEECH[3000:]), other.process(SPEECH))
    assert names(events) == ["lights off"]
    with pytest.raises(kws.KeywordError, match="its own sensitivity"):
        detector.listen_for(other, 0.7)
