"""Reading much of a microphone's audio at once, from a stand-in for the capture process."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import soxr

import kws
from kws_runtime.audio import microphone
from kws_runtime.audio.capture.process import Recording
from kws_runtime.audio.capture.recorder import BLOCK_SECONDS
from support.exports import in_frames
from support.speech import say, to_int16


@pytest.fixture
def connect(monkeypatch):
    """Opens a Microphone whose process answers each request with `read(seconds)`."""

    def connect(read, rate=16000, new_rate=16000):
        answer = {"name": "stand-in", "sample_rate": rate, "channels": 1, "again": {}}
        process = SimpleNamespace(answer=lambda: answer, read=read, close=lambda: None)
        monkeypatch.setattr(microphone, "CaptureProcess", lambda request: process)
        return microphone.Microphone(sample_rate=new_rate, on_notice=lambda notice: None)

    return connect


def in_turn(*parts):
    """Each part is the seconds dropped, and the audio after them."""
    recordings = (Recording(to_int16(samples).tobytes(), dropped, 0) for dropped, samples in parts)
    return lambda seconds: next(recordings, None)


def as_spoken(blocks):
    """No more blocks than are asked for."""
    waiting = [block.tobytes() for block in blocks]

    def read(seconds):
        count = min(len(waiting), math.ceil(round(seconds / BLOCK_SECONDS, 6)))
        return Recording(b"".join(waiting.pop(0) for _ in range(count)), 0, 0)

    return read


def test_dropped_audio_is_a_gap_and_what_follows_is_not_lost(connect):
    first, second = np.arange(2 * 640).reshape(2, 640) / 32768
    opened = connect(in_turn((0, first), (0.12, second)))
    before, gap, after, end = (opened.read() for _ in range(4))
    assert gap is None and end is None and not opened.is_connected
    assert opened.dropped_seconds == 0.12
    np.testing.assert_array_equal([before, after], [first, second])


def test_one_poll_passes_a_gap_and_keeps_the_audio_of_a_long_backlog(connect):
    quiet, backlog = say(), np.concatenate([say("hey computer"), np.zeros(40 * 16000, np.float32)])
    listener = kws.Listener(kws.Detector("hey computer"), connect(in_turn((0, quiet), (5, backlog))))
    assert listener.poll() == []
    (detection,) = listener.poll()
    heard = to_int16(np.concatenate([quiet, backlog]))[: round(detection.time * 16000)]
    np.testing.assert_array_equal(listener.audio(detection, before=20) * 32768, heard)


@pytest.mark.parametrize("rate", [8000, 16000, 44100, 48000])
@pytest.mark.parametrize("detector_rate", [16000, 48000])
def test_whole_frames_bring_each_event_as_soon_as_blocks_do_in_far_fewer_reads(connect, rate, detector_rate):
    speech = soxr.resample(say("hey computer", "sentence", "smart mirror", "hey computer"), 16000, rate)
    blocks = in_frames(to_int16(speech), round(rate * BLOCK_SECONDS))

    def listened(poll):
        detector = kws.Detector(["hey computer", "smart mirror"], detector_rate, 0.8)
        listener, events, reads = kws.Listener(detector, connect(as_spoken(blocks), rate, detector_rate)), [], 0
        while listener.microphone.is_connected:
            events += [(event.keyword, event.time, listener.time) for event in poll(listener)]
            reads += 1
        return events, reads

    by_block, _ = listened(lambda listener: listener.poll(whole_frame=True, longest_wait=0))
    by_frame, reads = listened(lambda listener: listener.poll(whole_frame=True))
    assert len(by_block) == 3 and by_frame == by_block
    assert reads < len(blocks) / 3
