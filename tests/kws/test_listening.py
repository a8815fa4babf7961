"""The library's listener, and what `kws listen` does with its detections."""

import asyncio
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import kws
from kws.cli.actions import MAX_RUNNING, Action
from kws.cli.clips import ClipFolder
from kws.cli.output.meter import render
from kws.cli.stopping import stoppable
from support.pulse import VirtualMicrophone, wait_until
from support.script import Script
from support.speech import say


@pytest.fixture(scope="module")
def detector():
    return kws.Detector(["hey computer", "smart mirror"])


@pytest.fixture
def server(monkeypatch):
    with VirtualMicrophone() as server:
        server.make_default(monkeypatch)
        yield server


def test_the_audio_around_a_detection_is_exact_and_detection_goes_on_meanwhile(detector):
    speech = say("hey computer", "smart mirror")
    listener = kws.Listener(detector.clone(), Script(speech))
    detection = next(listener)
    moment = round(detection.time * 16000)
    np.testing.assert_array_equal(listener.audio(detection, 1, 2.5), speech[moment - 16000 : moment + 40000])
    np.testing.assert_array_equal(listener.audio(detection, before=20), speech[:moment])
    assert [event.keyword for event in [detection, *listener]] == ["hey computer", "smart mirror"]
    np.testing.assert_array_equal(np.concatenate(list(listener.follow(detection))), speech[moment:])


def test_audio_that_is_no_longer_kept_is_an_error(detector):
    listener = kws.Listener(detector.clone(), Script(say("hey computer"), np.zeros(16000 * 31, np.float32)))
    (detection,) = listener
    with pytest.raises(kws.AudioError, match="Ask for it sooner"):
        listener.audio(detection)


def test_a_phrase_just_before_a_gap_is_found_and_time_runs_on_after_it(detector):
    first, second = say("hey computer")[:-16000], say("smart mirror")
    early, late = kws.Listener(detector.clone(), Script(first, None, None, second))
    assert early.keyword == "hey computer"
    assert early.time <= len(first) / 16000
    assert late.time == pytest.approx(len(first) / 16000 + detector.clone().process(second)[0].time)


@pytest.mark.slow
def test_listen_hears_a_real_microphone_and_releases_it(server):
    with kws.listen(["hey computer"]) as listener:
        giving_up = threading.Timer(60, listener.close)
        giving_up.start()
        server.play(say("hey computer", "smart mirror", pause=0.5))
        detection = next(listener)
        command = listener.audio(detection, before=0, after=2.5)
        giving_up.cancel()
    assert detection.keyword == "hey computer"
    assert len(kws.Detector("smart mirror").process(command)) == 1
    assert wait_until(lambda: server.recorders() == 0)


@pytest.mark.slow
@pytest.mark.parametrize("whole_frame", [False, True])
def test_a_loop_that_does_other_work_does_not_fall_behind(server, detector, whole_frame):
    with kws.listen(detector) as listener:
        listener.poll(whole_frame)
        server.play(say("hey computer", "smart mirror"))
        assert [event.keyword for event in listener.poll(whole_frame)] == ["hey computer", "smart mirror"]


def test_a_signal_waits_for_a_clip_to_be_written(capsys):
    done = []
    with stoppable() as stop:
        with stop.put_off():
            signal.raise_signal(signal.SIGHUP)
            done.append("saved")
        done.append("went on")
    assert (done, stop.status) == (["saved"], 129)


@pytest.mark.slow
def test_asyncio_can_time_out_and_carry_on(server, detector):
    async def main():
        async with kws.listen(detector) as listener:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(listener), 0.2)
            playing = asyncio.create_task(asyncio.to_thread(server.play, say("smart mirror", pause=0.5)))
            detection = await asyncio.wait_for(anext(listener), 60)
            audio = await listener.audio_async(detection, before=0.5, after=0.5)
            followed = await anext(listener.follow_async(detection, before=0.5))
            await playing
            asyncio.get_running_loop().call_later(0.1, listener.close)
            assert [event async for event in listener] == []
        assert (detection.keyword, len(audio)) == ("smart mirror", 16000)
        np.testing.assert_array_equal(followed[:16000], audio)

    asyncio.run(main())


def test_clones_share_a_model_across_threads(detector):
    recordings = [say(name) for name in ("hey computer", "smart mirror", "sentence")] * 2
    expected = [detector.clone().scores(samples) for samples in recordings]
    with ThreadPoolExecutor(6) as pool:
        for scores, alone in zip(pool.map(lambda s: detector.clone().scores(s), recordings), expected, strict=True):
            np.testing.assert_array_equal(scores, alone)


def test_importing_kws_loads_nothing_heavy():
    code = "import kws, sys; print({'numpy', 'av', 'sounddevice'} & set(sys.modules));"
    code += "[getattr(kws, name) for name in kws.__all__]; print({'av', 'sounddevice', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["set()", "set()"]


def test_a_full_clip_folder_loses_nothing_and_saving_resumes_when_there_is_room(tmp_path):
    notices, second = [], np.zeros(16000, np.float32)
    clips = ClipFolder(tmp_path / "clips", 70_000, notices.append)
    for keyword in ("../one", "/T UW/", "three", "four"):
        clips.save(keyword, second, 16000)
    saved = sorted((tmp_path / "clips").iterdir())
    assert [path.name.split("-", 3)[3] for path in saved] == ["one.wav", "t-uw.wav"]
    assert len(notices) == 1 and "is full" in notices[0]
    saved[0].unlink()
    clips.save("five", second, 16000)
    assert len(list((tmp_path / "clips").glob("*five.wav"))) == 1


def test_stuck_commands_do_not_pile_up(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    notices = []
    action = Action("until [ -e go ]; do sleep 0.1; done; echo $KWS_TIME $KWS_SCORE >> ran", notices.append)
    for number in range(MAX_RUNNING + 2):
        action.start(kws.Detection(f"keyword {number}", 1.5, 0.75))
    (tmp_path / "go").touch()
    action.wait()
    assert (tmp_path / "ran").read_text() == "1.50 0.750\n" * MAX_RUNNING
    assert len(notices) == 2


@pytest.mark.parametrize("background", ["", "&"])
def test_a_command_cannot_start_itself_even_by_way_of_another(tmp_path, monkeypatch, background):
    monkeypatch.chdir(tmp_path)
    notices = []
    action = Action(f'(until [ -e "$KWS_KEYWORD" ]; do sleep 0.05; done) {background}', notices.append)

    def is_started(keyword, end):
        earlier = len(notices)
        action.reap(end)
        action.start(kws.Detection(keyword, end + 0.2, 0.9, end - 0.6, end))
        return len(notices) == earlier

    assert [is_started("on", 1), is_started("off", 3), is_started("on", 5)] == [True, True, False]
    (tmp_path / "on").touch()
    assert not is_started("on", 20)  # "off" still runs, and "on" may have started it
    (tmp_path / "off").touch()
    wait_until(lambda: action.reap(21) or not action.is_running)
    assert [is_started("on", 21.1), is_started("on", 22)] == [False, True]
    action.wait()


@pytest.mark.parametrize("columns", [10, 40, 79, 200])
def test_the_meter_never_wraps(columns):
    line = render(1.0, 1.0, 1.0, "a long phrase\n" * 20, columns)
    assert len(line) <= columns and "\n" not in line
