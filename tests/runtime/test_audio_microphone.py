"""Against a real PulseAudio server."""

import gc
import threading
import time

import numpy as np
import pytest

from kws_runtime.audio.microphone import Microphone, list_devices
from kws_runtime.errors import MicrophoneError
from support.pulse import VirtualMicrophone, wait_until

TONE = np.sin(2 * np.pi * 440 * np.arange(16000) / 16000) / 4


@pytest.fixture
def server(request, monkeypatch):
    with VirtualMicrophone(*getattr(request, "param", ())) as server:
        server.make_default(monkeypatch)
        yield server


def record_while_playing(server, microphone, samples):
    while microphone.read() is None:
        pass
    blocks = []
    server.play(samples)
    closing = threading.Timer(1, microphone.close)
    closing.start()
    while not microphone.is_closed:
        if (block := microphone.read()) is not None:
            blocks.append(block)
    return np.concatenate(blocks)


def strongest_frequency(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * 16000 / len(samples)


@pytest.mark.parametrize(
    ("server", "gains"),
    [((44100, 1), [1]), ((48000, 2), [1, -1]), ((48000, 2), [0, 1]), ((48000, 6), [0, 1, 0, -1, 0, 0])],
    indirect=["server"],
)
def test_sound_arrives_at_its_pitch_and_level(server, gains):
    samples = record_while_playing(server, Microphone(), TONE[:, None] * gains)
    assert strongest_frequency(samples) == pytest.approx(440, abs=2)
    assert np.quantile(abs(samples), 0.99) == pytest.approx(0.25, rel=0.25)


@pytest.mark.parametrize("server", [(48000, 2)], indirect=True)
def test_a_device_and_a_channel_can_be_chosen(server):
    (number,) = [device["number"] for device in list_devices() if device["name"] == "pulse"]
    with Microphone(number) as microphone:
        assert microphone.name == "pulse"
    other = np.sin(2 * np.pi * 1000 * np.arange(16000) / 16000) / 2
    samples = record_while_playing(server, Microphone("PULSE", channel=2), np.stack([other, TONE], axis=1))
    assert strongest_frequency(samples) == pytest.approx(440, abs=2)
    with pytest.raises(MicrophoneError, match=r"No microphone matches 'webcam'.*pulse"):
        Microphone("webcam")


def test_a_frozen_server_is_noticed_and_outlasted(server):
    notices = []
    microphone = Microphone(on_notice=notices.append)
    server.freeze()
    while microphone.is_connected:
        microphone.read()
    server.thaw()
    assert strongest_frequency(record_while_playing(server, microphone, TONE)) == pytest.approx(440, abs=2)
    assert [notice.split(" (")[0] for notice in notices if "(default)" in notice] == [
        "Lost the microphone",
        "The microphone is back",
    ]


def test_a_stalled_reader_loses_the_excess_and_is_told_how_much(server):
    notices = []
    with Microphone(backlog_seconds=0.2, on_notice=notices.append) as microphone:
        microphone.read()
        server.play(np.tile(TONE, 2))
        time.sleep(0.5)
        backlog = 0
        while (block := microphone.read()) is not None:
            backlog += len(block) / 16000
        assert backlog < 1
        assert microphone.dropped_seconds > 1
        assert any(f"{microphone.dropped_seconds:.1f} s" in notice for notice in notices)
        assert len(microphone.read()) > 0


def test_a_forgotten_microphone_stops_recording(server):
    microphone = Microphone()
    assert server.recorders() == 1
    del microphone
    gc.collect()
    assert wait_until(lambda: server.recorders() == 0)
