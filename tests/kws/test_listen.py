"""`kws listen` and `kws devices` against a real PulseAudio server."""

import contextlib
import json
import os
import pty
import re
import select
import signal
import threading
from pathlib import Path

import numpy as np
import pytest

import kws
from support.commands import Running, run_kws
from support.pulse import VirtualMicrophone, wait_until
from support.speech import echo_of, say, talk_over, write_wav

PHRASE = say("hey computer", pause=0.6)

pytestmark = pytest.mark.slow


@pytest.fixture
def server(request):
    with VirtualMicrophone(*getattr(request, "param", ())) as server:
        yield server


@contextlib.contextmanager
def listening(server, *arguments, **options):
    with Running("listen", *arguments, env=server.env, cwd=server.home, **options) as command:
        wait_until(lambda: server.recorders() or command.process.poll() is not None)
        yield command


def test_speech_is_reported_in_plain_lines_and_nothing_is_stored(server):
    with listening(server, "hey computer", "smart mirror") as command:
        server.play(say("hey computer", "sentence", "smart mirror", pause=0.6))
        wait_until(lambda: len(command.out) >= 2)
        assert command.stop() == 0
    assert [re.fullmatch(r"\d+\.\d\d\t(.*)\t[01]\.\d\d", line)[1] for line in command.out] == [
        "hey computer",
        "smart mirror",
    ]
    assert not any("\x1b" in line or "ALSA" in line for line in command.err)
    assert not list(server.home.rglob("*.wav"))
    assert wait_until(lambda: server.recorders() == 0)


def test_it_detects_again_after_the_sound_server_is_killed_and_restarted(server):
    with listening(server, "hey computer", "--json") as command:
        server.play(PHRASE)
        wait_until(lambda: command.out)
        server.kill()
        command.wait_for_notice("Lost the microphone")
        server.start()
        command.wait_for_notice("The microphone is back")
        server.play(PHRASE)
        wait_until(lambda: len(command.out) >= 2)
        assert command.stop(signal.SIGTERM) == 0
    first, second = map(json.loads, command.out)
    assert first["keyword"] == second["keyword"] == "hey computer"
    assert second["time"] > first["time"] + 1


@pytest.mark.parametrize("server", [(44100, 6)], indirect=True)
def test_once_with_an_awkward_array_runs_the_command_and_saves_a_clip(server):
    keyword = "hey computer; $()"
    shell = 'sleep 1.5; printf %s "$KWS_KEYWORD" > heard; echo done'
    with listening(server, keyword, "--once", "--json", "--exec", shell, "--save-clips", "clips") as command:
        server.play(PHRASE[:, None] * [0, 1, -1, 1, -1, 0])
        assert command.wait() == 0
    assert [json.loads(line)["keyword"] for line in command.out] == [keyword]
    assert (server.home / "heard").read_text() == keyword
    (clip,) = (server.home / "clips").iterdir()
    (detection,) = kws.Detector("hey computer").process(samples := kws.read_audio(clip))
    assert len(samples) / 16000 - detection.time == pytest.approx(1, abs=0.2)


def is_one_clip_of_the_phrase(folder):
    return [len(detector_events(clip)) for clip in folder.iterdir()] == [1]


def detector_events(path):
    detector = kws.Detector("hey computer")
    return detector.process(kws.read_audio(path)) + detector.flush()


@contextlib.contextmanager
def speaking(server):
    playing = threading.Thread(target=server.play, args=[PHRASE])
    playing.start()
    yield
    playing.join()


@pytest.mark.parametrize(
    "numbers", [[signal.SIGHUP], [signal.SIGQUIT], [signal.SIGHUP, signal.SIGTERM, signal.SIGINT]], ids=str
)
def test_a_waiting_clip_is_saved_however_it_is_stopped(server, numbers):
    with listening(server, "hey computer", "--save-clips", "clips") as command, speaking(server):
        wait_until(lambda: command.out)
        for number in numbers:
            command.process.send_signal(number)
        assert command.wait() == 0
    assert is_one_clip_of_the_phrase(server.home / "clips")


def test_a_waiting_clip_is_saved_when_the_terminal_closes(server):
    screen, terminal = pty.openpty()
    server.env["TERM"], shown = "xterm", b""
    arguments = "hey computer", "--save-clips", "clips"
    with listening(server, *arguments, stdout=terminal, stderr=terminal) as command, speaking(server):
        os.close(terminal)
        while b"\they computer\t" not in shown:
            assert select.select([screen], [], [], 30)[0]
            shown += os.read(screen, 4096)
        os.close(screen)
        assert command.wait() == 0
    assert is_one_clip_of_the_phrase(server.home / "clips")


def test_under_nohup_it_goes_on_after_a_hangup(server):
    with listening(server, "hey computer", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)) as command:
        command.process.send_signal(signal.SIGHUP)
        server.play(PHRASE)
        wait_until(lambda: command.out or command.process.poll() is not None)
        assert command.stop() == 0 and len(command.out) == 1


def test_a_slow_command_does_not_hold_up_listening(server):
    shell = "timeout 60 sh -c 'until [ -e go ]; do sleep 0.2; done'; exit 3"
    with listening(server, "hey computer", "smart mirror", "--exec", shell) as command:
        server.play(say("hey computer", "smart mirror", pause=0.6))
        wait_until(lambda: len(command.out) == 2)
        (server.home / "go").touch()
        wait_until(lambda: sum("failed with status 3" in line for line in command.err) == 2)
        assert command.stop() == 0


def test_a_command_that_plays_the_keyword_runs_once(server):
    write_wav(server.home / "phrase.wav", PHRASE[:-8000])
    with listening(server, "hey computer", "--exec", "echo >> ran; paplay -d mic phrase.wav") as command:
        server.play(PHRASE[:-8000])
        command.wait_for_notice("may have said that itself")
        assert command.stop() == 0
    assert (server.home / "ran").read_text() == "\n"


@pytest.mark.parametrize("server", [(16000, 2)], indirect=True)
def test_playback_is_cancelled_and_listening_outlasts_its_source(server):
    # The left channel is the microphone and the right the loudspeaker, so that they share a clock.
    source = "master=mic.monitor", "source_name=speaker.monitor", "channel_map=mono", "master_channel_map=front-right"
    loading = "load-module", "module-remap-source", "channels=1", "remix=no", *source
    module = server.pactl(*loading).stdout.strip()
    own = say("smart mirror", pause=0.6)
    both = np.concatenate([np.transpose(talk_over("hey computer")), np.transpose([echo_of(own), own])])
    with listening(server, "hey computer", "smart mirror", "--channel", 1, "--playback", "speaker.monitor") as command:
        command.wait_for_notice("Listening")
        # A source that goes takes its unread audio with it, and the listener may leave 640 ms unread.
        server.play(np.pad(both, ((0, 16000), (0, 0))))
        server.pactl("unload-module", module)
        command.wait_for_notice("is lost, so echo is not cancelled")
        server.play(PHRASE[:, None] * [1, 0])
        wait_until(lambda: len(command.out) >= 2, 15)
        server.pactl(*loading)
        command.wait_for_notice("is back")
        assert command.stop() == 0
    assert [line.split("\t")[1] for line in command.out] == ["hey computer"] * 2


def test_an_unknown_playback_source_is_one_clear_message(server):
    result = run_kws("listen", "hey computer", "--playback", "nothing.monitor", env=server.env)
    assert result.returncode == 1 and "cannot record from nothing.monitor" in result.stderr


def test_a_muted_microphone_is_pointed_out_and_once_does_not_succeed_in_silence(server):
    server.pactl("set-source-mute", "mic.monitor", "1")
    with listening(server, "hey computer", "--once") as command:
        server.play(PHRASE)
        command.wait_for_notice("not muted")
        assert command.stop() == 130
    assert command.out == []


def test_a_closed_pipe_ends_it_without_waiting_for_a_detection(server):
    reader, writer = os.pipe()
    with listening(server, "hey computer", stdout=writer) as command:
        os.close(writer)
        os.close(reader)
        assert command.wait() == 0


@pytest.mark.parametrize("trouble", ["freeze", "kill"])
def test_it_can_be_stopped_while_the_server_is_in_trouble(server, trouble):
    with listening(server, "hey computer") as command:
        command.wait_for_notice("Listening")
        getattr(server, trouble)()
        assert command.stop(signal.SIGTERM) == 0


def test_recording_stops_when_the_command_is_killed(server):
    with listening(server, "hey computer") as command:
        command.stop(signal.SIGKILL)
    assert wait_until(lambda: server.recorders() == 0)


def test_a_terminal_shows_a_meter(server):
    screen, terminal = pty.openpty()
    shown = bytearray()

    def watch():
        with contextlib.suppress(OSError):
            while data := os.read(screen, 4096):
                shown.extend(data)

    threading.Thread(target=watch, daemon=True).start()
    server.env["TERM"] = "xterm"
    with listening(server, "hey computer", stdout=terminal, stderr=terminal) as command:
        os.close(terminal)
        server.play(PHRASE)
        wait_until(lambda: re.search(rb"\r\x1b\[K[\d.]+\they computer\t", shown))
        assert command.stop() == 0
    levels = [int(level) for level in re.findall(rb"level \[[#.]+\] +(-?\d+) dB  score \[[#.|]+\]", shown)]
    assert min(levels) < -55 and max(levels) > -15


def test_devices_are_listed(server):
    assert re.search(r"\d+ +any +\d+ +default .*the default", run_kws("devices", env=server.env).stdout)
    devices = map(json.loads, run_kws("devices", "--json", env=server.env).stdout.splitlines())
    assert [device["name"] for device in devices if device["is_default"]] == ["default"]


@pytest.mark.parametrize("arguments", [["devices"], ["listen", "hey computer"]])
def test_no_microphone_is_one_clear_message(arguments):
    if Path("/dev/snd").exists():
        pytest.skip("this machine has sound hardware, which PortAudio always finds")
    with VirtualMicrophone() as server:
        server.kill()
        result = run_kws(*arguments, env=server.env)
    assert result.returncode == 1
    assert re.fullmatch(r"Error: No microphone was found\..*kws devices\n", result.stderr)


@pytest.mark.parametrize("arguments", [["devices"], ["listen", "hey computer"]])
def test_no_portaudio_is_one_clear_message(arguments, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import ctypes.util\nctypes.util.find_library = lambda name: None\n")
    result = run_kws(*arguments, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert result.returncode == 1
    assert re.fullmatch(r"Error: .*apt install libportaudio2\n", result.stderr)
