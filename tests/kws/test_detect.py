import json
import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import kws
from kws.cli.main import main
from kws.cli.options import build_detector
from kws.cli.output.timeline import MAX_COLUMNS, Columns
from kws.cli.scanning import Scan, count_workers
from support.commands import KWS, Running, run_kws
from support.pulse import wait_until
from support.recordings import FORMS, encode, with_length
from support.speech import say, to_int16, write_wav

KEYWORDS = ["-k", "hey computer", "-k", "smart mirror"]
SPEECH = say("hey computer", "sentence", "smart mirror")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_wav("clean.wav", SPEECH)
    return tmp_path


@pytest.fixture(scope="module")
def expected():
    detections = kws.Detector(["hey computer", "smart mirror"]).process(SPEECH)
    assert [event.keyword for event in detections] == ["hey computer", "smart mirror"]
    return [(event.keyword, pytest.approx(event.time, abs=0.25)) for event in detections]


def detect(*arguments, **options):
    return CliRunner().invoke(
        main, ["detect", *KEYWORDS, "--json", *map(str, arguments)], catch_exceptions=False, **options
    )


def events(result):
    return [(event["keyword"], event["time"]) for event in map(json.loads, result.stdout.splitlines())]


def files(result):
    return [json.loads(line)["file"] for line in result.stdout.splitlines()][::2]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_file_gives_the_same_detections(form, folder, expected):
    result = detect(FORMS[form](folder, SPEECH))
    assert (events(result), result.exit_code) == (expected, 0)


@pytest.mark.parametrize(
    "samples",
    [SPEECH + 0.3, SPEECH / 16, SPEECH * 4, SPEECH[:-16000]],
    ids=["offset", "quiet", "clipped", "abrupt end"],
)
def test_poor_recordings_give_the_same_detections(samples, expected):
    assert events(detect(write_wav("poor.wav", samples))) == expected


def test_the_example_recording_gives_one_plain_line():
    example = Path(__file__).parents[2] / "examples/hey-computer.wav"
    file, time, keyword, score = run_kws("detect", *KEYWORDS, example).stdout.split("\t")
    assert (file, keyword) == (str(example), "hey computer")
    assert 1 < float(time) < 2.5 and 0 < float(score) <= 1


@pytest.mark.parametrize(
    "name", ["-x.wav", 'a b\'s "$HOME" [1].WAV', "日本 é.wav", "two\nlines\t\x1b.wav", "\udcff.wav"]
)
def test_odd_names_stay_on_one_line(name):
    shutil.copy("clean.wav", name)
    assert files(detect("--", name)) == [name]
    plain = CliRunner().invoke(main, ["detect", *KEYWORDS, "--", name]).stdout
    assert [line.count("\t") for line in plain.splitlines()] == [3, 3]


def test_bad_inputs_do_not_stop_the_others():
    Path("text.wav").write_text("not audio")
    Path("empty").mkdir()
    result = detect("text.wav", "missing.wav", "empty", "clean.wav")
    assert (files(result), result.exit_code) == (["clean.wav"], 1)
    assert sorted(line.split()[1] for line in result.stderr.splitlines() if line.startswith("Error")) == [
        "empty",
        "missing.wav",
        "text.wav",
    ]


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".mp3", ".opus", ".webm"])
def test_a_cut_file_gives_its_events_and_says_so(suffix, expected):
    path = Path("clean.wav") if suffix == ".wav" else encode(Path("a" + suffix), SPEECH)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 1])
    result = detect(path)
    assert (events(result), result.exit_code) == (expected[:1], 1)
    assert f"{path} is cut off" in result.stderr


@pytest.mark.parametrize("jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_looping_link_and_a_name_too_long_to_label_are_one_error_each(jobs):
    Path("in").mkdir()
    Path("in/self").symlink_to("self")
    names = [f"in/{name}.wav" for name in ("a" * 247, "b" * 248, "z")]
    for name in names:
        shutil.copy("clean.wav", name)
    result = detect("in", "x" * 300, "--labels", "out", "-j", jobs)
    assert (files(result), result.exit_code, result.stderr.count("Error")) == (names, 1, 3)
    assert sorted(path.name[0] for path in Path("out/in").iterdir()) == ["a", "z"]


def test_a_folder_that_two_inputs_lead_to_is_scanned_once():
    Path("in").mkdir()
    shutil.copy("clean.wav", "in")
    Path("link").symlink_to("in")
    result = detect("in", "link")
    assert (files(result), result.exit_code) == (["in/clean.wav"], 0)


@pytest.mark.parametrize(
    ("arguments", "status", "message"), [("- <&-", 1, "standard input, which is closed"), ("clean.wav 2>&- >&-", 0, "")]
)
def test_a_closed_standard_stream_is_no_crash(arguments, status, message):
    command = f"{shlex.join([*KWS, 'detect', '-k', 'lights off'])} {arguments}"
    result = subprocess.run(command, shell=True, capture_output=True, text=True, timeout=60)
    assert result.returncode == status and message in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_a_name_that_the_output_encoding_lacks_is_escaped(encoding):
    shutil.copy("clean.wav", "запись.wav")
    result = run_kws("detect", *KEYWORDS, "запись.wav", env=os.environ | {"PYTHONIOENCODING": encoding})
    assert (result.returncode, result.stdout.count(".wav\t")) == (0, 2)


def test_raw_audio_is_read_as_stated_or_the_guess_is_told(expected):
    result = detect("-", input=to_int16(SPEECH).tobytes())
    assert events(result) == expected
    assert "no header" in result.stderr and "--rate" in result.stderr
    np.repeat(SPEECH, 6).astype("<f4").tofile("a.raw")
    result = detect("a.raw", "--rate", 48000, "--channels", 2, "--encoding", "f32le")
    assert events(result) == expected
    assert "no header" not in result.stderr


@pytest.mark.parametrize("form", ["raw", "wav", "opus"])
def test_a_live_pipe_is_reported_as_it_comes_and_ctrl_c_keeps_the_labels(form):
    data = {
        "raw": to_int16(SPEECH).tobytes(),
        "wav": with_length(Path("clean.wav").read_bytes(), 0x80000000),
        "opus": encode(Path("a.opus"), SPEECH).read_bytes(),
    }[form]
    with Running("detect", *KEYWORDS, "--labels", "live.txt", "-", stdin=subprocess.PIPE) as command:
        command.process.stdin.write(data)
        command.process.stdin.flush()
        wait_until(lambda: len(command.out) == 2)
        assert command.stop(signal.SIGINT) == 130
    assert len(Path("live.txt").read_text().splitlines()) == 2


def test_a_closed_pipe_is_not_an_error():
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*KWS, "detect", *KEYWORDS, "clean.wav"], stdout=writer, stderr=subprocess.PIPE, timeout=60)
    os.close(writer)
    assert result.returncode == 141 and b"Error" not in result.stderr


def test_workers_give_the_same_output_in_the_same_order():
    Path("many").mkdir()
    for index in range(5):
        write_wav(f"many/{index}.wav", SPEECH[index * 999 :])
    Path("many/2.wav").write_text("not audio")
    alone, together = detect("many", "-j", 1, "-s", 0.6), detect("many", "-j", 2, "-s", 0.6)
    assert files(alone) == ["many/0.wav", "many/1.wav", "many/3.wav", "many/4.wav"]
    assert (together.stdout, together.stderr, together.exit_code) == (alone.stdout, alone.stderr, 1)


def test_workers_start_only_when_there_is_enough_to_do(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    assert count_workers([Scan("clean.wav")] * 3, None) == 1
    assert count_workers([Scan("clean.wav")] * 300, None) == 2
    assert count_workers([Scan("clean.wav"), Scan("-")], 2) == 1


def test_labels_span_the_phrase_and_the_plot_shows_it():
    name = shutil.copy("clean.wav", "$\\frac$ 日本.wav")
    assert detect(name, "--labels", "a.txt", "--plot", "a.svg").exit_code == 0
    labels = [line.split("\t") for line in Path("a.txt").read_text().splitlines()]
    assert [keyword for *_, keyword in labels] == ["hey computer", "smart mirror"]
    printed = map(json.loads, detect(name).stdout.splitlines())
    assert [(float(start), float(end)) for start, end, _ in labels] == [
        (each["start"], each["end"]) for each in printed
    ]
    spoken = 1 + np.flatnonzero(abs(say("hey computer", pause=0)) > 0.02)[[0, -1]] / 16000
    assert list(map(float, labels[0][:2])) == pytest.approx(spoken, abs=0.2)
    picture = Path("a.svg").read_text()
    assert "<image" in picture and picture.count("<!-- smart mirror -->") == 2  # in the legend and at its event


def test_many_inputs_need_a_folder_where_equal_names_stay_apart():
    for room in ("hall", "kitchen"):
        Path(room).mkdir()
        shutil.copy("clean.wav", room)
    assert "needs a folder" in detect("hall", "kitchen", "--labels", "a.txt").stderr
    assert detect("hall", "kitchen", "--labels", "out").exit_code == 0
    assert sorted(map(str, Path("out").rglob("*.txt"))) == ["out/hall/clean.wav.txt", "out/kitchen/clean.wav.txt"]


def test_outputs_never_replace_inputs_or_good_results():
    recording = Path("clean.wav").read_bytes()
    Path("list.txt").write_text("lights on\n")
    assert detect("--plot", "clean.wav", "clean.wav").exit_code == 2
    assert detect("--keywords-file", "list.txt", "--labels", "list.txt", "clean.wav").exit_code == 2
    assert detect("--labels", "list.txt", "missing.wav").exit_code == 1
    assert (Path("clean.wav").read_bytes(), Path("list.txt").read_text()) == (recording, "lights on\n")


def test_a_long_plot_keeps_its_peaks_in_bounded_memory():
    columns, values = Columns(1, seconds_each=1), np.zeros((50_000, 1))
    values[31_234] = 1
    for part in np.array_split(values, 37):
        columns.add(part)
    assert len(columns.values) <= MAX_COLUMNS
    assert columns.ends[columns.values[:, 0] == 1].tolist() == [pytest.approx(31_234, abs=16)]


def test_sensitivity_is_set_overall_in_a_list_and_for_one_keyword():
    Path("list.csv").write_text("lights on,0.1\nlights off,0.2\n")
    built = build_detector(["hey computer"], Path("list.csv"), ["0.7", "Lights Off=0,9"])
    wanted = {"hey computer": 0.7, "lights on": 0.1, "lights off": 0.9}
    assert built.keywords == tuple(wanted)
    np.testing.assert_array_equal(built.thresholds, kws.Detector(list(wanted), sensitivity=wanted).thresholds)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-s", "2"], "from 0 to 1"),
        (["-s", "nan"], "from 0 to 1"),
        (["-s", "lights of=0.5"], "not among"),
        (["--keywords-file", "absent.txt"], "absent.txt"),
        (["--channel", "2"], "no channel 2"),
        (["--model", "clean.wav"], "clean.wav"),
        (["-k", ""], "no words"),
    ],
)
def test_bad_options_get_a_message(arguments, message):
    result = detect("clean.wav", *arguments)
    assert result.exit_code == 1 and message in result.stderr


@pytest.mark.parametrize("jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_with_each_a_phrase_does_not_hide_the_word_in_it(jobs):
    arguments = "-k", "computer", "-j", jobs, "clean.wav", shutil.copy("clean.wav", "copy.wav")
    assert len(events(detect(*arguments))) == 4
    found = sorted(keyword for keyword, _ in events(detect("--each", *arguments)))
    assert found == sorted(2 * ["computer", "hey computer", "smart mirror"])


@pytest.mark.parametrize("labels", ["-", "list.txt", "take.txt"])
def test_labels_replace_no_input_and_make_no_folder_named_for_a_pipe(labels, folder):
    shutil.copy("clean.wav", "take.txt")
    Path("list.txt").write_text("hey computer\n")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = CliRunner().invoke(main, ["detect", "--keywords-file", "list.txt", "--labels", labels, "take.txt"])
    assert result.exit_code == 2 and "--labels" in result.stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
