"""A detector that is told what the loudspeaker plays."""

import sys

import numpy as np
import pytest

import kws
from kws_runtime.echo import EchoCanceller
from support.speech import echo_of, say, talk_over, to_int16


@pytest.fixture(scope="module")
def detector():
    return kws.Detector(["hey computer", "smart mirror"])


def names(detector, heard, playback=None):
    return [event.keyword for event in detector.process(heard, playback=playback) + detector.flush()]


@pytest.mark.parametrize("volume", [1, 0.05])
def test_a_phrase_is_heard_under_louder_playback_at_any_volume_setting(detector, volume):
    heard, played = talk_over("hey computer")
    assert names(detector.clone(), heard) == []
    assert names(detector.clone(), heard, played * volume) == ["hey computer"]


@pytest.mark.parametrize("rate", [16000, 44100])
def test_its_own_keyword_does_not_fire_but_the_same_one_said_next_does(detector, rate):
    own = say("hey computer", pause=0.4, sample_rate=rate)
    heard, detector = np.concatenate([echo_of(own), own]), detector.clone(rate)
    assert names(detector, heard) == ["hey computer"] * 2
    detector.process(np.zeros(3 * rate, np.int16))  # playback need not be given from the start
    (event,) = detector.process(heard, playback=np.pad(own, (0, len(own)))) + detector.flush()
    assert event.start > 3 + len(own) / rate


def test_chunks_types_and_leaving_out_silence_change_nothing(detector):
    own, spoken = to_int16(say("sentence", pause=0.1)), to_int16(say("smart mirror"))
    heard, played = np.concatenate([own // 4, spoken]), np.pad(own, (0, len(spoken)))
    scores, expected = detector.clone().track(heard, played)
    stream, found = detector.clone(), []
    cuts = np.sort(np.random.default_rng(0).integers(len(heard), size=150))
    for samples, playback in zip(np.split(heard, cuts), np.split(played, cuts), strict=True):
        found += stream.process(samples.tobytes(), playback / 32768 if playback.any() else None)
    assert [event[:2] for event in found] == [event[:2] for event in expected]
    assert len(found) == 1 and len(scores) == (len(heard) - 320) // 640


def test_with_nothing_playing_every_sample_passes_unchanged():
    samples, canceller = to_int16(say("hey computer"))[:20001], EchoCanceller(16000)
    passed = np.concatenate([canceller.cancel(samples, np.zeros_like(samples)), canceller.finish()])
    np.testing.assert_array_equal(passed * 32768, samples)


@pytest.mark.parametrize(("playback", "reason"), [(np.zeros(99), "as long as"), (np.full(100, np.nan), "NaN")])
def test_bad_playback_is_refused(detector, playback, reason):
    with pytest.raises(kws.AudioError, match=reason):
        detector.clone().process(np.zeros(100), playback=playback)


def test_without_the_extra_the_error_says_what_to_install(detector, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyaec", None)
    with pytest.raises(kws.KwsError, match=r"\.\[echo\]"):
        detector.clone().process(np.zeros(100), playback=np.zeros(100))
