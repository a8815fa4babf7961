"""What follows the wake word: the utterance, short commands, pauses and playback."""

import asyncio
import threading
from types import SimpleNamespace

import numpy as np
import pytest

import kws
from kws.listening.playback import LEAD_SECONDS, SLIP_SECONDS, Playback
from kws_runtime.keywords.commands import Choice
from support.pulse import VirtualMicrophone, wait_until
from support.script import Script
from support.speech import say

RATE = 16000
WORDS = ["lights", "smart"]


@pytest.fixture(scope="module")
def detector():
    return kws.Detector("hey computer")


def woken(detector, samples):
    listener = kws.Listener(detector.clone(), Script(samples))
    return listener, next(listener)


def quiet(seconds):
    return say(pause=seconds)


@pytest.mark.parametrize(("gain", "noise"), [(1, 0), (0.05, 0), (1, 0.02)])
def test_an_utterance_is_whole_and_ends_soon_at_any_level(detector, gain, noise):
    spoken = say("hey computer", "sentence", pause=0.9)
    samples = np.concatenate([spoken, quiet(3)]) * gain
    samples += np.random.default_rng(1).normal(0, noise, len(samples)).astype(np.float32)
    listener, detection = woken(detector, samples)
    audio, start, end = listener.utterance(detection), round(detection.end * RATE), len(spoken) / RATE - 0.9
    np.testing.assert_array_equal(audio, samples[start : start + len(audio)])
    assert end <= detection.end + len(audio) / RATE <= listener.time <= end + 0.8


def test_an_utterance_has_a_longest_duration_and_is_empty_if_nobody_speaks(detector):
    listener, detection = woken(detector, say("hey computer", "sentence", pause=0.3))
    assert len(asyncio.run(listener.utterance_async(detection, longest=1.5))) == 1.5 * RATE
    listener, detection = woken(detector, np.concatenate([say("hey computer"), quiet(9)]))
    assert len(listener.utterance(detection, wait=2)) == 0
    assert listener.time - detection.end == pytest.approx(2.2, abs=0.2)


@pytest.mark.slow
def test_an_utterance_and_a_command_follow_a_closed_file(detector, tmp_path):
    from kws_export.passes.freezing import freeze
    from kws_export.passes.metadata import serialised

    (path := tmp_path / "closed.onnx").write_bytes(serialised(freeze(detector.keyword_sets[0])))
    listener, detection = woken(kws.Detector(path), say("hey computer", "lights off"))
    assert 1.5 < len(listener.utterance(detection)) / RATE < 3
    assert listener.command(WORDS, after=detection).keyword == "lights"


@pytest.mark.parametrize("seconds", [0, -1, np.nan, np.inf, "5"])
def test_bad_durations_are_refused(detector, seconds):
    listener, detection = woken(detector, say("hey computer"))
    with pytest.raises(kws.AudioError, match="`longest` must be"):
        listener.utterance(detection, longest=seconds)
    with pytest.raises(kws.AudioError, match="`seconds` must be"):
        listener.command(WORDS, seconds)


@pytest.mark.parametrize("phrase", ["lights on", "smart mirror"])
def test_one_syllable_is_heard_when_awake_and_the_keywords_go_on(detector, phrase):
    listener, detection = woken(detector, say("hey computer", phrase, "hey computer", pause=0.6))
    command = asyncio.run(listener.command_async(WORDS, after=detection))
    assert phrase.startswith(command.keyword) and detection.end + 0.3 < command.start < detection.end + 1.6
    assert [event.keyword for event in listener] == ["hey computer"]


def test_a_command_must_come_in_time_and_is_never_the_wake_word_itself(detector):
    listener, detection = woken(detector, say("hey computer", "lights off", pause=3))
    assert listener.command([*WORDS, "hey computer"], seconds=2, after=detection) is None
    assert listener.time < detection.end + 2.5
    assert listener.command(WORDS).keyword == "lights"


def test_awake_raises_a_short_word_s_score_until_it_is_turned_off():
    speech, detector = say("lights off"), kws.Detector("off")
    asleep = detector.clone().scores(speech).max()
    detector.listen_for("off", awake=True)
    assert detector.clone().scores(speech).max() > asleep and not detector.advice
    detector.listen_for("off")
    assert detector.clone().scores(speech).max() == asleep and detector.advice


@pytest.mark.parametrize(("score", "later", "chosen"), [(0.6, 1.5, "no"), (0.95, 1.5, "up"), (0.6, 2.5, "up")])
def test_only_a_doubtful_command_gives_way_and_not_for_long(score, later, chosen):
    choice = Choice()
    assert choice.is_made([kws.Detection("up", 1, score), kws.Detection("no", later, 0.99)], later)
    assert choice.best.keyword == chosen


def test_keywords_change_in_mid_phrase_with_no_audio_or_time_lost(detector):
    samples = say("hey computer", "smart mirror", "hey computer")
    listener, _ = woken(detector, samples)
    listener.listen_for("smart mirror")
    (expected,) = kws.Detector("smart mirror").process(samples)
    assert [event[:2] for event in listener] == [expected[:2]]
    np.testing.assert_array_equal(listener.audio(expected, before=20), samples[: round(expected.time * RATE)])


def test_a_pause_drops_only_what_is_said_in_it_even_if_it_fails(detector):
    phrase = say("hey computer")
    listener = kws.Listener(detector.clone(), Script(np.tile(phrase, 3)))
    first = next(listener)
    with pytest.raises(ZeroDivisionError), listener.paused():
        listener.audio(first, after=len(phrase) / RATE - 0.1)  # stops just short of the second event
        raise ZeroDivisionError
    assert [event.time // (len(phrase) / RATE) for event in listener] == [2]


@pytest.mark.slow
def test_a_pause_covers_audio_that_waited_and_a_loop_in_another_thread(detector, monkeypatch):
    with VirtualMicrophone() as server:
        server.make_default(monkeypatch)
        with kws.listen(["hey computer", "smart mirror"]) as listener:
            found = []
            loop = threading.Thread(target=lambda: [found.append(event.keyword) for event in listener])
            for start in (lambda: None, loop.start):
                start()
                with listener.paused():
                    server.play(say("smart mirror", pause=0.2))
            server.play(say("hey computer", pause=0.5))
            assert wait_until(lambda: found) == ["hey computer"]
        loop.join()


@pytest.mark.parametrize(("head_start", "drift"), [(9000, 0), (0, 0.003), (0, -0.003)])
def test_playback_stays_ahead_of_its_echo_whatever_the_clocks_do(head_start, drift):
    """Each sample's value is the moment at which it was recorded."""
    random, given, now = np.random.default_rng(0), 0, head_start

    def read(_wanted):
        nonlocal given
        first, given = given, max(given + 1, int((now + random.integers(320)) * (1 + drift)))
        return (np.arange(first, given) / (1 + drift)).astype(np.float32)

    source = SimpleNamespace(read=read, is_connected=True, is_closed=False, close=None)
    playback, kept = Playback(source, SimpleNamespace(sample_rate=RATE, notify=None)), []
    for count in random.integers(640, 8000, 400):
        now += count
        heard, played = playback.pair(np.arange(now - count, now, dtype=np.float32))
        leads = (played - heard)[played > 0] / RATE
        assert np.all(abs(leads - LEAD_SECONDS) < SLIP_SECONDS + 0.03) and np.all(leads > -0.01)
        kept.append(heard)
    np.testing.assert_array_equal(np.concatenate([*kept, playback.finish()[0]]), np.arange(head_start, now))
