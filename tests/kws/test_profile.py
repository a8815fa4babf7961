import json
import subprocess
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import onnx
import pytest
from click.testing import CliRunner

import kws
from kws.cli.main import main
from kws.profiling import timing
from kws.profiling.stages import graphs_up_to_each_stage
from kws.profiling.summary import summarise
from kws_models.nn.config import ModelConfig
from kws_models.nn.network import Network
from kws_runtime.model.protobuf import edited
from kws_runtime.model.session import open_session
from kws_runtime.stepper import run_whole
from kws_runtime.steps import STEP_LENGTH
from support.pulse import VirtualMicrophone
from support.speech import say, to_int16, write_wav

WITHOUT_EXTRAS = (
    "import sys; sys.modules.update(onnx=None, torch=None, matplotlib=None); from kws.cli.main import main; main()"
)


def profile(*arguments):
    return CliRunner().invoke(main, ["profile", "--seconds", "0.4", *map(str, arguments)], catch_exceptions=False)


def report_of(*arguments):
    result = profile("--json", *arguments)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.slow
def test_the_base_install_reports_everything():
    command = [sys.executable, "-c", WITHOUT_EXTRAS, "profile", "--seconds", "0.4", "--json"]
    report, detector = json.loads(subprocess.check_output(command)), kws.Detector("hey computer")
    assert report["frame_length"] == detector.frame_length
    assert report["model_bytes"] == detector.keyword_sets[0].model.path.stat().st_size
    assert report["state_bytes"] == sum(
        4 * np.prod(node.shape) for node in detector.keyword_sets[0].session.get_inputs() if node.name != "samples"
    )
    assert 10e6 < report["peak_memory_bytes"] < 200e6
    assert list(report["stages_us"]) == ["front_end", "acoustic_model", "scorer", "python"]
    assert report["by_position"][-1]["until_seconds"] == pytest.approx(report["flat_out"]["audio_seconds"])
    for label in (
        "worst",
        "Steps a call",
        "Missed deadlines",
        "Real-time pace",
        "Start-up",
        "Memory",
        "Front end",
        "Stream position",
    ):
        assert label in summarise(report)


@pytest.mark.slow
def test_a_recording_is_played_and_a_picture_drawn(tmp_path):
    audio = write_wav(tmp_path / "a.wav", say("smart mirror"))
    report = report_of("smart mirror", "--audio", audio, "--plot", tmp_path / "cost.png", "--seconds", 2)
    assert report["flat_out"]["detections"] > 0
    assert (tmp_path / "cost.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_an_untrained_shape_is_sized_and_stays_silent():
    report = report_of("--cell", "mgu", "--hidden", 16, "--layers", 2, "--feed-forward", 0)
    assert report["parameters"] == Network(ModelConfig("mgu", 16, 2, 0)).stepped_parameters()
    assert report["cell"] == "mgu" and report["flat_out"]["detections"] == 0


@pytest.mark.slow
def test_the_live_path(monkeypatch):
    with VirtualMicrophone() as microphone:
        microphone.make_default(monkeypatch)
        report = report_of("--microphone")
    live = report["microphone"]
    assert live["calls"] > 0 and live["cpu_ms_per_second"] >= live["capture_cpu_ms_per_second"] >= 0
    assert live["device"] in summarise(report)


def test_each_cut_graph_gives_what_its_last_stage_does_in_the_whole():
    (keyword_set,), samples = kws.Detector("hey computer").keyword_sets, say("hey computer")[: 50 * STEP_LENGTH]
    stages, counts = keyword_set.model.field("stages"), []
    for name, graph in graphs_up_to_each_stage(keyword_set):
        output = stages[name]["outputs"][-1]
        whole = open_session(edited(keyword_set.graph(), {}, {}, {} if output == "ages" else {output: [None, None]}))
        np.testing.assert_allclose(*(run_whole(s, samples, [output])[0] for s in (open_session(graph), whole)), 0, 1e-5)
        counts.append(len(onnx.load_from_string(graph).graph.node))
    assert len(counts) == 3 and 0 < counts[0] < counts[1] < counts[2]


@pytest.mark.slow
def test_an_old_model_is_measured_and_has_no_stages(tmp_path):
    report = report_of(
        "--model", Path(__file__).parents[1] / "support/stored/open-1.onnx", "--plot", tmp_path / "a.png"
    )
    assert report["stages_us"] is None and "has no stages" in summarise(report)
    assert report["flat_out"]["steps_a_call"]["minimum"] == report["flat_out"]["steps_a_call"]["maximum"] > 1


def test_chunks_are_the_looped_audio_and_one_call_each():
    detector, audio, played = kws.Detector("hey computer"), to_int16(say("hey computer")), []
    scoring, calls = detector.scorings[0], []
    scoring.run = lambda steps, run=scoring.run: (calls.append(steps), run(steps))
    for chunk in islice(timing.chunks(detector, audio), 40):
        detector.process(chunk)
        played.append(chunk)
    assert calls == [len(chunk) / STEP_LENGTH for chunk in played] and min(calls[1:]) < max(calls)
    np.testing.assert_array_equal(np.concatenate(played), np.resize(audio, sum(calls) * STEP_LENGTH))


def test_percentiles_need_enough_calls():
    calls = timing.Calls()
    calls.seconds.extend(np.arange(1, 202) * 1e-6)
    calls.samples.extend([STEP_LENGTH * steps for steps in (1, 2, 6)] * 67)
    run = calls.summary(cpu_seconds=0.002 * 603 * 0.04)
    assert run["latency_us"] == pytest.approx({"median": 101, "p99": 199, "p99.9": None, "maximum": 201})
    assert run["steps_a_call"] == {"minimum": 1, "mean": 3, "maximum": 6}
    assert run["cpu_ms_per_second"] == pytest.approx(2)


def test_a_slow_call_makes_those_queued_behind_it_late(monkeypatch):
    class Slow:
        """A detector, and the clock that it moves."""

        samples_until_frame, now = 16000, 0.0

        def sleep(self, seconds):
            self.now += seconds

        def process(self, costs):
            self.now += float(costs[0])
            return []

        def perf_counter(self):
            return self.now

        process_time = perf_counter

    monkeypatch.setattr(timing, "time", slow := Slow())
    monkeypatch.setattr(timing, "cpu_clock", lambda: slow.process_time)
    run = timing.real_time(slow, np.repeat([0.1, 2.5, 0.1, 0.1, 0.1], 16000), 5)
    assert run["missed_deadlines"] == 2
    assert run["cpu_ms_per_second"] == pytest.approx(2900 / 5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--cell", "rnn"], "cell must be one of"),
        (["--hidden", 0], "width must be"),
        (["--cell", "lstm", "--hidden", 2048, "--layers", 12], "Choose one with at most"),
        (["--cell", "gru", "--model", "tiny"], "Give either"),
        (["--audio", "missing.wav"], "cannot be read"),
        (["--seconds", "nan"], "must be a number"),
    ],
)
def test_mistakes_get_a_message(arguments, message):
    result = profile(*arguments)
    assert result.exit_code and message in result.stderr


def test_a_cpu_clock_with_long_ticks_is_not_used_for_short_calls(monkeypatch):
    fine = timing.time.process_time
    monkeypatch.setattr(timing.time, "process_time", lambda: fine() // 0.0156 * 0.0156)
    detector = kws.Detector("hey computer")
    run = timing.real_time(detector, timing.load_audio(), 0.04)
    assert run["cpu_ms_per_second"] * run["audio_seconds"] * 1000 >= run["latency_us"]["maximum"] > 0
    assert timing.cpu_clock() is timing.time.perf_counter
