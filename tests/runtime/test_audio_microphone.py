"""Against a real PulseAudio server."""

import gc
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing

import numpy as np
import pytest
import soxr

from kws.profiling.live import descendants
from kws_runtime.audio.capture.process import CaptureProcess, list_devices
from kws_runtime.audio.capture.protocol import HEADER, WANTED
from kws_runtime.audio.health import CLIPPING
from kws_runtime.audio.microphone import Microphone
from kws_runtime.errors import MicrophoneError
from support.pulse import VirtualMicrophone, wait_until
from support.speech import say

TONE = np.sin(2 * np.pi * 440 * np.arange(16000) / 16000) / 4
OTHER_TONE = np.sin(2 * np.pi * 1000 * np.arange(16000) / 16000) / 2
# ALSA's file plugin passes the sound on. We do not look behind it, so this device is recorded through PortAudio.
THROUGH_PORTAUDIO = 'pcm.tapped { type file slave.pcm "pulse" file "/dev/null" }'

pytestmark = pytest.mark.slow


@pytest.fixture
def server(request, monkeypatch):
    with VirtualMicrophone(*getattr(request, "param", ())) as server:
        server.make_default(monkeypatch)
        server.define(THROUGH_PORTAUDIO)
        yield server


def record_while_playing(server, microphone, samples, into="mic"):
    while microphone.read() is None:
        pass
    blocks = []
    server.play(samples, into=into)
    threading.Timer(1, microphone.close).start()
    while not microphone.is_closed:
        if (block := microphone.read()) is not None:
            blocks.append(block)
    return np.concatenate(blocks)


def read_until(microphone, condition):
    wait_until(lambda: (microphone.read(), condition())[1], timeout=30)


def comings_and_goings(notices):
    return [word for notice in notices for word in ("Lost", "back") if f"{word} " in notice]


def strongest_frequency(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * 16000 / len(samples)


@pytest.mark.parametrize(
    ("server", "gains"),
    [((44100, 1), [1]), ((48000, 2), [1, -1]), ((48000, 2), [0, 1]), ((48000, 6), [0, 1, 0, -1, 0, 0])],
    indirect=["server"],
)
@pytest.mark.parametrize("device", [None, "tapped"])
def test_sound_arrives_at_its_pitch_and_level(server, gains, device):
    samples = record_while_playing(server, Microphone(device), TONE[:, None] * gains)
    assert strongest_frequency(samples) == pytest.approx(440, abs=2)
    assert np.quantile(abs(samples), 0.99) == pytest.approx(0.25, rel=0.25)


@pytest.mark.parametrize("server", [(48000, 2)], indirect=True)
def test_a_device_and_a_channel_can_be_chosen(server):
    (number,) = [device["number"] for device in list_devices() if device["name"] == "pulse"]
    with Microphone(number) as microphone:
        assert microphone.name == "pulse"
    samples = record_while_playing(server, Microphone("PULSE", channel=2), np.stack([OTHER_TONE, TONE], axis=1))
    assert strongest_frequency(samples) == pytest.approx(440, abs=2)
    with pytest.raises(MicrophoneError, match=r"No microphone matches 'webcam'.*pulse"):
        Microphone("webcam")
    with pytest.raises(MicrophoneError, match=r"no channel 3\. Choose one from 1 to 2"):
        Microphone(channel=3)


@pytest.mark.parametrize(
    ("device", "source", "definition"),
    [
        ("pulse", "usb.monitor", ""),
        (None, "usb.monitor", ""),
        (None, "1", ""),
        ("desk", "", "pcm.desk { type pulse device usb.monitor }"),
        ("desk", "", 'pcm.desk { type asym capture.pcm "pulse:usb.monitor" }'),
    ],
)
def test_a_chosen_source_is_lost_and_found_and_no_other_is_heard(server, monkeypatch, device, source, definition):
    unplug, notices = server.plug_in("usb"), []
    server.define(definition)
    monkeypatch.setenv("PULSE_SOURCE", source)
    microphone = Microphone(device, on_notice=notices.append)
    unplug()
    read_until(microphone, lambda: not microphone.is_connected)
    assert microphone.read() is None and not microphone.is_connected and server.recorders() == 0
    server.plug_in("usb")
    read_until(microphone, lambda: microphone.is_connected)
    server.play(OTHER_TONE)
    assert strongest_frequency(record_while_playing(server, microphone, TONE, "usb")) == pytest.approx(440, abs=2)
    assert comings_and_goings(notices) == ["Lost", "back"]


def test_a_chosen_source_stays_when_the_default_changes_and_a_missing_one_is_an_error(server, monkeypatch):
    monkeypatch.setenv("PULSE_SOURCE", "usb.monitor")
    with pytest.raises(MicrophoneError, match=r"cannot record from usb\.monitor"):
        Microphone()
    server.plug_in("usb")
    server.pactl("set-default-source", "usb.monitor")
    microphone = Microphone()
    server.pactl("set-default-source", "mic.monitor")
    server.play(OTHER_TONE)
    assert strongest_frequency(record_while_playing(server, microphone, TONE, "usb")) == pytest.approx(440, abs=2)


@pytest.mark.parametrize(("gains", "told"), [([1], []), ([1, -1], ["Lost", "back"])])
def test_the_default_source_is_followed_with_all_its_channels(server, gains, told):
    notices = []
    microphone = Microphone(on_notice=notices.append)
    server.plug_in("usb", len(gains))
    server.pactl("set-default-source", "usb.monitor")
    server.play(OTHER_TONE)
    read_until(microphone, lambda: comings_and_goings(notices) == told)
    samples = record_while_playing(server, microphone, TONE[:, None] * gains, "usb")
    assert strongest_frequency(samples) == pytest.approx(440, abs=2)
    assert comings_and_goings(notices) == told


@pytest.mark.parametrize(
    ("device", "number"), [(None, signal.SIGSTOP), ("tapped", signal.SIGSTOP), (None, signal.SIGKILL)]
)
def test_a_stopped_or_killed_capture_process_is_noticed_and_replaced(server, device, number):
    notices, others = [], set(descendants(os.getpid()))
    microphone = Microphone(device, on_notice=notices.append)
    (process,) = set(descendants(os.getpid())) - others
    os.kill(process, number)
    giving_up = threading.Timer(30, microphone.close)
    giving_up.start()
    read_until(microphone, lambda: not microphone.is_connected)
    giving_up.cancel()
    assert not microphone.is_closed and process not in descendants(os.getpid())
    assert strongest_frequency(record_while_playing(server, microphone, TONE)) == pytest.approx(440, abs=2)
    assert comings_and_goings(notices) == ["Lost", "back"]


@pytest.mark.parametrize("server", [(48000, 6)], indirect=True)
@pytest.mark.parametrize("device", [None, "tapped"])
def test_one_read_takes_all_that_waits(server, device):
    with Microphone(device) as microphone:
        microphone.read()
        server.play(np.concatenate([TONE, TONE, OTHER_TONE, 0 * TONE]))
        samples = microphone.read(1)
    assert len(samples) > 3.5 * 16000 and strongest_frequency(samples[-28000:]) == pytest.approx(1000, abs=2)


@pytest.mark.parametrize("server", [(48000, 6)], indirect=True)
def test_recording_goes_on_while_a_suspended_reader_leaves_the_pipe_full(server):
    # At this rate the server's own queue holds under 2 s, and it loses the rest without a word.
    request = {"device": None, "channel": None, "sample_rate": 192000, "backlog_seconds": 0.5}
    with closing(CaptureProcess(request)) as process:
        process.answer()
        process._requests.write(WANTED.pack(0.5))
        process._is_asked = True
        server.play(np.tile(TONE, 4))
        _, after = process.read(0.5), process.read(0.01)
    assert after.dropped_seconds > 2.5


def test_the_recorder_for_other_systems_answers_through_a_real_portaudio(server):
    code = """
import sounddevice
from kws_runtime.audio.capture import devices, portaudio
device = devices.choose_device(devices.input_devices(sounddevice), None)
portaudio.CallbackRecorder(sounddevice, device, None, 10).serve(0, 1)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        wait_until(server.recorders)
        server.play(np.tile(TONE, 2))
        answer, _ = process.communicate(WANTED.pack(0.5), 60)
    samples = np.frombuffer(answer[HEADER.size :], np.int16).reshape(-1, 6)[::3, 0]
    assert strongest_frequency(samples) == pytest.approx(440, abs=2)


@pytest.mark.parametrize(("node", "source"), [("-1", None), ("usb", "usb")])
def test_pipewire_is_reached_in_the_same_way(server, node, source):
    server.define(f'pcm.desk {{ type pipewire capture_node "{node}" }}')
    code = "from kws_runtime.audio.capture.routes import pulse_route; print(pulse_route('desk').source)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == str(source)


def test_a_read_that_is_interrupted_leaves_the_next_ones_in_step(server):
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    with Microphone() as microphone:
        microphone.read()
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            microphone.read(16000)
        signal.signal(signal.SIGALRM, previous)
        assert len(microphone.read()) >= 16000
        assert len(microphone.read(12000)) >= 12000


def test_a_program_that_would_die_of_sigpipe_outlasts_its_capture_process(server):
    code = """
import os, signal
from kws.profiling.live import descendants
from kws_runtime.audio.microphone import Microphone
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
microphone = Microphone()
os.kill(pid := descendants(os.getpid())[0], signal.SIGKILL)
os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
assert microphone.read() is None
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)


def test_clipping_is_noticed_after_the_server_has_resampled(server):
    notices = []
    with Microphone(on_notice=notices.append) as microphone:
        clipped = np.clip(6 * soxr.resample(say("sentence", pause=0), 16000, 48000), -1, 1)
        playing = threading.Thread(target=server.play, args=[clipped, 48000])
        playing.start()
        while playing.is_alive():
            microphone.read(8000)
    assert CLIPPING in notices


@pytest.mark.parametrize("seconds", [-1, float("nan"), "10"])
def test_a_senseless_backlog_is_refused(seconds):
    with pytest.raises(MicrophoneError, match="backlog_seconds"):
        Microphone(backlog_seconds=seconds)


@pytest.mark.parametrize("device", [None, "tapped"])
def test_a_frozen_server_is_noticed_and_outlasted(server, device):
    notices = []
    microphone = Microphone(device, on_notice=notices.append)
    server.freeze()
    while microphone.is_connected:
        microphone.read()
    server.thaw()
    assert strongest_frequency(record_while_playing(server, microphone, TONE)) == pytest.approx(440, abs=2)
    assert comings_and_goings(notices) == ["Lost", "back"]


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
