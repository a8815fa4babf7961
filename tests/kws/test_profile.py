import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
from click.testing import CliRunner

import kws
from kws.cli.main import main
from kws.profiling import timing
from kws.profiling.graph import STAGES, node_stages, read_nodes
from kws.profiling.summary import summarise
from kws_models.nn.config import ModelConfig
from kws_models.nn.network import Network
from support.pulse import VirtualMicrophone
from support.speech import say, write_wav

WITHOUT_EXTRAS = (
    "import sys; sys.modules.update(onnx=None, torch=None, matplotlib=None); from kws.cli.main import main; main()"
)


def profile(*arguments):
    return CliRunner().invoke(main, ["profile", "--seconds", "0.4", *map(str, arguments)], catch_exceptions=False)


def report_of(*arguments):
    result = profile("--json", *arguments)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_the_base_install_reports_everything():
    command = [sys.executable, "-c", WITHOUT_EXTRAS, "profile", "--seconds", "0.4", "--json"]
    report, detector = json.loads(subprocess.check_output(command)), kws.Detector("hey computer")
    assert report["frame_length"] == detector.frame_length
    assert report["model_bytes"] == detector.engines[0].model.path.stat().st_size
    assert report["state_bytes"] == detector.steppers[0].state_bytes
    assert 10e6 < report["peak_memory_bytes"] < 200e6
    assert list(report["stages_us"]) == [*STAGES, "python"]
    assert report["by_position"][-1]["until_seconds"] == pytest.approx(report["flat_out"]["audio_seconds"])
    for label in ("p99.9", "Missed deadlines", "Real-time pace", "Start-up", "Memory", "Front end", "Stream position"):
        assert label in summarise(report)


def test_a_recording_is_played_and_a_picture_drawn(tmp_path):
    audio = write_wav(tmp_path / "a.wav", say("smart mirror"))
    report = report_of("smart mirror", "--audio", audio, "--plot", tmp_path / "cost.png", "--seconds", 2)
    assert report["flat_out"]["detections"] > 0
    assert (tmp_path / "cost.png").read_bytes().startswith(b"\x89PNG")


def test_an_untrained_shape_is_sized_and_stays_silent():
    report = report_of("--cell", "mgu", "--hidden", 16, "--layers", 2, "--feed-forward", 0)
    assert report["parameters"] == Network(ModelConfig("mgu", 16, 2, 0)).stepped_parameters()
    assert report["cell"] == "mgu" and report["flat_out"]["detections"] == 0


def test_the_live_path(monkeypatch):
    with VirtualMicrophone() as microphone:
        microphone.make_default(monkeypatch)
        report = report_of("--microphone")
    live = report["microphone"]
    assert live["frames"] > 0 and live["cpu_ms_per_second"] >= live["capture_cpu_ms_per_second"] >= 0
    assert live["device"] in summarise(report)


def test_nodes_are_read_as_onnx_reads_them_and_given_stages():
    graph = kws.Detector("hey computer").engines[0].model.graph
    nodes = read_nodes(graph)
    expected = onnx.load_from_string(graph).graph.node
    assert nodes == [(node.name, node.op_type, list(filter(None, node.input)), list(node.output)) for node in expected]
    stages = node_stages(nodes)
    by_output = {output: stages[node.name] for node in nodes for output in node.outputs}
    assert by_output["next_overlap"] == "front_end"
    assert by_output["next_h0"] == by_output["encoding"] == "acoustic_model"
    assert by_output["next_paths"] == by_output["scores"] == "scorer"


def test_percentiles_need_enough_frames():
    run = timing.summary(np.arange(1, 202) * 1e-6, missed=0, cpu_seconds=0.05, audio_seconds=25, detections=0)
    assert run["latency_us"] == pytest.approx({"median": 101, "p99": 199, "p99.9": None, "maximum": 201})
    assert run["cpu_ms_per_second"] == 2


def test_a_slow_frame_makes_those_queued_behind_it_late(monkeypatch):
    class Slow:
        """A detector, and the clock that it moves."""

        frame_seconds, now = 1.0, 0.0

        def sleep(self, seconds):
            self.now += seconds

        def process(self, cost):
            self.now += cost
            return []

        def perf_counter(self):
            return self.now

        process_time = perf_counter

    monkeypatch.setattr(timing, "time", slow := Slow())
    run = timing.real_time(slow, [0.1, 2.5, 0.1, 0.1, 0.1], 5)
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
    run = timing.real_time(detector, timing.load_frames(detector), detector.frame_seconds)
    assert run["cpu_ms_per_second"] * run["audio_seconds"] * 1000 >= run["latency_us"]["maximum"] > 0
    assert timing.cpu_clock() is timing.time.perf_counter
