import json
from itertools import product

import numpy as np
import pytest
from click.testing import CliRunner

import kws
from kws.cli.main import main
from kws.evaluation import summary
from support.speech import say, write_wav


def evaluate(*arguments):
    return CliRunner().invoke(main, ["evaluate", *map(str, arguments)], catch_exceptions=False)


def report_of(*arguments):
    result = evaluate(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def record(path, *names, pause=1.0):
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_wav(path, say(*names, pause=pause))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One "hey computer" recording holds something else, and the background says "smart mirror" twice."""
    root = tmp_path_factory.mktemp("set")
    for condition in ("clean", "other"):
        record(root / condition / "smart-mirror/a.wav", "smart mirror")
        record(root / condition / "hey-computer/a.wav", "hey computer")
    record(root / "clean/hey-computer/b.wav", "sentence")
    record(root / "background/1.wav", "sentence", "smart mirror", "sentence")
    record(root / "background/2.wav", "smart mirror", "sentence")
    return root


def test_a_set_is_measured_from_its_folder_names(folder):
    report = report_of(folder)
    own = report["at_sensitivity"]
    seconds = sum(len(kws.read_audio(path)) for path in (folder / "background").iterdir()) / 16000
    assert report["background_hours"] == pytest.approx(seconds / 3600)
    assert {name: found["false_alarms"] for name, found in own["keywords"].items()} == {
        "hey computer": 0,
        "smart mirror": 2,
    }
    assert own["keywords"]["smart mirror"]["false_alarms_per_hour"] == pytest.approx(2 * 3600 / seconds)
    assert own["conditions"]["clean"]["miss_rate"] == 0.25  # the mean of 1 in 2 and 0 in 1
    assert own["conditions"]["other"]["miss_rate"] == 0
    assert own["delays_measured"] == 2 and -0.3 < own["median_delay_seconds"] < 0.8
    assert own["median_delay_seconds"] <= own["p95_delay_seconds"] < 0.8
    missed = [row["file"] for row in report["recordings"] if row["missed_at_sensitivity"]]
    assert missed == [str(folder / "clean/hey-computer/b.wav")]
    assert report["at_rate"]["false_alarms"] == report["allowed_false_alarms"] == 0
    assert report["at_rate"]["keywords"]["smart mirror"]["threshold"] > own["keywords"]["smart mirror"]["threshold"]


@pytest.mark.parametrize("sensitivity", [0.1, 0.5, 0.99])
def test_false_alarms_are_those_of_a_real_detector(folder, sensitivity):
    detector = kws.Detector("smart mirror", sensitivity=sensitivity)
    audio = np.concatenate([kws.read_audio(path) for path in sorted((folder / "background").iterdir())])
    own = report_of(folder, "-k", "smart mirror", "-s", sensitivity)["at_sensitivity"]
    assert own["false_alarms"] == len(detector.process(audio) + detector.flush())
    assert own["keywords"]["smart mirror"]["sensitivity"] == sensitivity


def test_false_alarms_need_no_recordings_of_the_phrase(folder):
    arguments = "-k", "smart mirror", "-k", "hey computer", "--background", folder / "background"
    alone, whole = report_of(*arguments), report_of(folder)
    for point, keyword in product(("at_rate", "at_sensitivity"), ("smart mirror", "hey computer")):
        found, expected = alone[point]["keywords"][keyword], whole[point]["keywords"][keyword]
        assert (found["false_alarms"], found["sensitivity"]) == (expected["false_alarms"], expected["sensitivity"])
    assert alone["at_sensitivity"]["false_alarms"] == 2 and alone["recordings"] == []
    result = evaluate(*arguments)
    assert "False alarms an hour" in result.stdout and "Missed" not in result.stdout and "Delay" not in result.stdout
    assert "misses are not measured" in result.stderr


def test_a_language_comes_from_the_option_or_from_a_prefix(tmp_path):
    for name in ("plain/lights-off", "prefixed/pt-BR:lights-off"):
        record(tmp_path / name / "a.wav", "lights off")
    plain, prefixed = tmp_path / "plain", tmp_path / "prefixed"
    ways = [plain, "--language", "pt-BR"], [plain, "-k", "pt-BR:lights off"], [prefixed], [plain]
    *portuguese, english = (report_of(*way)["recordings"][0]["peak"] for way in ways)
    assert len(set(portuguese)) == 1 and english not in portuguese


def test_table_and_plot(folder, tmp_path):
    result = evaluate(folder, "--plot", tmp_path / "det.png")
    assert "too short to show that rate" in result.stdout
    assert result.stdout.count("hey computer") == result.stdout.count("Mean of 2") == 2
    assert (tmp_path / "det.png").read_bytes().startswith(b"\x89PNG")


def test_many_keywords_are_summarised(folder, monkeypatch):
    monkeypatch.setattr(summary, "MOST_ROWS", 1)
    text = evaluate(folder).stdout
    assert "Mean of 2" in text and "hey computer" not in text and "--json" in text


def test_a_keyword_file_finds_its_folder(folder, tmp_path):
    exported = CliRunner().invoke(main, ["export", "smart mirror", "-o", str(tmp_path / "any.onnx")])
    assert exported.exit_code == 0, exported.output
    result = evaluate(folder, "-k", tmp_path / "any.onnx", "-k", "lights off", "--json")
    assert list(json.loads(result.stdout)["at_sensitivity"]["keywords"]) == ["smart mirror"]
    assert "No folder is named for 'lights off'" in result.stderr


def test_the_event_of_a_tightly_cut_recording_is_its_own(tmp_path):
    for name, phrase in zip("abcd", ["hey computer", "lights off"] * 2, strict=True):
        audio = say(phrase)
        loud = np.flatnonzero(abs(audio) > 0.02)
        write_wav(tmp_path / f"{name}.wav", audio[loud[0] - 1600 : loud[-1]])
    report = report_of("-k", "hey computer", tmp_path)
    assert report["at_rate"] is report["at_sensitivity"]["false_alarms_per_hour"] is None
    assert [row["missed_at_sensitivity"] for row in report["recordings"]] == [False, True] * 2
    assert "--background" in report["notes"][0]


@pytest.mark.parametrize("pause", [0.1, 0.6])
def test_noise_after_the_phrase_does_not_move_the_delay(pause, tmp_path):
    audio = np.pad(say("hey computer"), (0, 48000))
    start = np.flatnonzero(abs(audio) > 0.02)[-1] + int(pause * 16000)
    delays = []
    for level in (0, 0.03):
        audio[start : start + 40000] += np.random.default_rng(0).normal(0, level, 40000)
        write_wav(tmp_path / "a.wav", audio)
        own = report_of("-k", "hey computer", tmp_path)["at_sensitivity"]
        assert own["conditions"][tmp_path.name]["misses"] == 0
        delays.append(own["median_delay_seconds"])
    assert delays[0] >= 0 and delays[1] == (pytest.approx(delays[0], abs=0.05) if pause > 0.3 else None)


def test_a_link_that_loops_is_one_error(tmp_path):
    record(tmp_path / "good.wav", "hey computer")
    (tmp_path / "self.wav").symlink_to("self.wav")
    result = evaluate("-k", "hey computer", tmp_path, "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, len(report["problems"]), len(report["recordings"])) == (1, 1, 1)


def test_a_bad_file_is_reported_and_is_not_a_miss(tmp_path):
    record(tmp_path / "good.wav", "hey computer")
    (tmp_path / "bad.wav").write_text("not audio")
    result = evaluate("-k", "hey computer", tmp_path, "-b", tmp_path / "bad.wav", "--json")
    assert result.exit_code == 1 and "bad.wav" in result.stderr
    result = evaluate("-k", "hey computer", tmp_path, "--json")
    assert result.exit_code == 1 and "bad.wav" in result.stderr
    assert [row["missed_at_sensitivity"] for row in json.loads(result.stdout)["recordings"]] == [False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["clean/hey-computer"], "Say what is spoken"),
        (["background"], "Say whose false alarms"),
        (["-k", "lights off"], "Give a folder of recordings"),
        (["-k", "lights off", "background", "--plot", "det.png"], "--plot needs misses"),
        (["-k", "lights off", "-b", __file__], "no sound that can be read"),
        (["clean", "--plot", "det.png"], "--plot needs false alarms"),
        ([".", "--plot", "det.txt"], "must end in .png"),
        ([".", "-k", "lights off"], "is named for 'lights off'"),
        ([".", "--false-alarms", "nan"], "must be numbers"),
        (["missing"], "does not exist"),
    ],
)
def test_mistakes_get_a_message(folder, monkeypatch, arguments, message):
    monkeypatch.chdir(folder)
    result = evaluate(*arguments)
    assert result.exit_code and message in result.stderr
