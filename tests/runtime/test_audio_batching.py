"""Reading several of a microphone's blocks at once, from a stand-in for the capture process."""

import io
import json

import numpy as np
import pytest
import soxr

import kws
from kws_runtime.audio import microphone
from kws_runtime.audio.capture import BLOCK_HEADER, BLOCK_SECONDS
from support.exports import in_frames
from support.speech import say, to_int16


@pytest.fixture
def connect(monkeypatch):
    """Opens a Microphone on these blocks, each after its count of dropped ones. Its last block is cut short."""

    def connect(blocks, rate=16000, new_rate=16000, dropped=None):
        answer = {"name": "stand-in", "sample_rate": rate, "channels": 1, "block_length": len(blocks[0])}
        totals = dropped or [0] * len(blocks)
        sent = [BLOCK_HEADER.pack(total, 0) + block.tobytes() for total, block in zip(totals, blocks, strict=True)]

        def start(process, request):
            process._pipe = io.BytesIO(b"".join([json.dumps(answer).encode(), b"\n", *sent, sent[-1][:99]]))
            process._finalizer = lambda: None

        monkeypatch.setattr(microphone.CaptureProcess, "__init__", start)
        return microphone.Microphone(sample_rate=new_rate, on_notice=lambda notice: None)

    return connect


def test_a_gap_inside_a_batch_stays_a_gap_and_the_end_is_not_lost(connect):
    blocks = np.arange(7 * 640, dtype=np.int16).reshape(7, 640)
    opened = connect(blocks, dropped=[0, 0, 3, 3, 3, 3, 3])
    before, gap, after, last, end = (opened.read(5 * 640) for _ in range(5))
    assert gap is None and end is None and not opened.is_connected
    assert opened.dropped_seconds == pytest.approx(3 * BLOCK_SECONDS)
    for samples, expected in ((before, blocks[:2]), (after, blocks[2:5]), (last, blocks[5:])):
        np.testing.assert_array_equal(samples * 32768, expected.ravel())


@pytest.mark.parametrize("rate", [8000, 16000, 44100, 48000])
@pytest.mark.parametrize("detector_rate", [16000, 48000])
def test_whole_frames_bring_each_event_as_soon_as_blocks_do_in_far_fewer_reads(connect, rate, detector_rate):
    speech = soxr.resample(say("hey computer", "sentence", "smart mirror", "hey computer"), 16000, rate)
    blocks = in_frames(to_int16(speech), round(rate * BLOCK_SECONDS))

    def listened(whole_frame):
        detector = kws.Detector(["hey computer", "smart mirror"], detector_rate, 0.8)
        listener, events, reads = kws.Listener(detector, connect(blocks, rate, detector_rate)), [], 0
        while listener.microphone.is_connected:
            events += [(event.keyword, event.time, listener.time) for event in listener.poll(whole_frame)]
            reads += 1
        return events, reads

    (by_block, _), (by_frame, reads) = listened(False), listened(True)
    assert len(by_block) == 3 and by_frame == by_block
    assert reads < len(blocks) / 3
