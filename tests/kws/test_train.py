import os
import shutil
import subprocess

import pytest
from click.testing import CliRunner

import kws
from kws.cli.main import main
from kws.cli.recording_folders import recordings_by_phrase
from kws_runtime.errors import KwsError
from support.commands import KWS, Running
from support.pulse import wait_until
from support.speech import clip_path, say, write_wav

FALSE_ALARM = "lights on"  # for the phrase "lights on" itself: no false alarm is harder to remove


def heard(model, *names):
    detector = kws.Detector(model)
    return [detection.keyword for detection in detector.process(say(*names)) + detector.flush()]


@pytest.fixture(scope="module")
def trained(tiny_corpus, tmp_path_factory):
    """One run with everything: a corpus without noise, a recording and a negative."""
    folder = tmp_path_factory.mktemp("trained")
    corpus = shutil.copytree(tiny_corpus, folder / "corpus", ignore=shutil.ignore_patterns("noise.*"))
    (folder / "takes" / "Smart_Mirror").mkdir(parents=True)
    shutil.copy(clip_path("smart mirror"), folder / "takes" / "Smart_Mirror")
    alarm, model = write_wav(folder / "alarm.wav", say(FALSE_ALARM)), folder / "new" / "model.onnx"
    options = ["--corpus", corpus, "--recordings", folder / "takes", "--negatives", alarm, "--steps", 60]
    options += ["--false-alarms", 100]  # seconds of held-out speech say nothing of rarer ones
    command = [*KWS, "train", "hey computer", "smart mirror", FALSE_ALARM, "-o", model, *map(str, options)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    return model, result


def test_the_model_hears_each_phrase_once_with_one_encoder(trained):
    model, _ = trained
    assert heard(model, "hey computer", "sentence", "smart mirror") == ["hey computer", "smart mirror"]
    assert len(kws.Detector(model).engines) == 1


def test_a_negative_stops_firing(trained):
    model, result = trained
    assert heard(FALSE_ALARM, FALSE_ALARM) == [FALSE_ALARM]
    assert heard(model, FALSE_ALARM) == []
    assert "fires on 0 of your 1 negatives" in result.stdout


def test_it_shows_progress_and_reports(trained):
    model, result = trained
    assert "60/60" in result.stderr and "rough guess" in result.stderr
    assert "hears 1 of your 1 recordings" in result.stdout and "hey computer" in result.stdout
    assert list(model.parent.iterdir()) == [model]


def test_the_model_needs_no_bundled_one(trained, monkeypatch, tmp_path):
    monkeypatch.setattr("kws_runtime.model.file.BUNDLED", tmp_path)
    assert heard(trained[0], "smart mirror") == ["smart mirror"]


def test_unprepared_speech_goes_into_the_bank_and_interruption_keeps_the_old_model(tiny_sources, tmp_path):
    manifest, model = tiny_sources[0], tmp_path / "models" / "old.onnx"
    lines = manifest.read_text().splitlines()
    (tmp_path / "few.tsv").write_text("\n".join([lines[0], *(f"{manifest.parent}/{line}" for line in lines[1::7])]))
    model.parent.mkdir()
    model.write_bytes(b"old")
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "HOME": str(tmp_path)}
    arguments = ["hey computer", "-o", model, "--corpus", tmp_path / "few.tsv", "--steps", 9999]
    with Running("train", *arguments, env=environment) as running:
        # A progress bar ends no line, so wait for the bank's summary.
        wait_until(lambda: any("h of speech" in line for line in running.out) or running.process.poll() is not None, 90)
        assert running.process.poll() is None, running.err
        assert running.stop() != 0
    assert list(tmp_path.rglob("bank/speech.alignment"))
    assert list(model.parent.iterdir()) == [model] and model.read_bytes() == b"old"


def test_with_no_bank_it_says_what_it_would_download(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path)
    result = CliRunner().invoke(main, ["train", "hey computer", "-o", str(tmp_path / "a.onnx")], input="n\n")
    assert result.exit_code == 1 and "GB to download" in result.output
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "a.onnx"], "Give from 1 to 50 phrases"),
        (["!!!", "-o", "a.onnx"], "has no words"),
        (["old.onnx", "-o", "a.onnx"], "Give the phrase itself"),
        (["hey computer", "-o", "a.tflite"], "must end in .onnx"),
        (["hey computer", "-o", "notes.txt/a.onnx"], "cannot be written"),
        (["hey computer", "-o", "a.onnx", "--negatives", "."], "has no audio files"),
        (["hey computer", "-o", "a.onnx", "--false-alarms", "nan"], "must be a number"),
        (["hey computer", "-o", "a.onnx", "--checkpoint", "aligner"], "cannot listen live"),
    ],
)
def test_mistakes_are_refused_before_training(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").touch()
    result = CliRunner().invoke(main, ["train", *arguments])
    assert result.exit_code and message in result.output


def test_folders_name_the_phrases(tmp_path, capsys):
    on, off, noise = paths = [tmp_path / name for name in ("lights-on/ann/1.wav", "Lights_Off/1.m4a", "_noise_/1.wav")]
    for path in paths:
        path.parent.mkdir(parents=True)
        path.touch()
    assert recordings_by_phrase(tmp_path, []) == {"lights on": [on], "Lights Off": [off]}
    assert str(noise.parent) in capsys.readouterr().err
    assert recordings_by_phrase(tmp_path, ["Lights off!", "stop"]) == {"Lights off!": [off], "stop": []}
    assert recordings_by_phrase(tmp_path / "lights-on", ["lights on"]) == {"lights on": [on]}
    with pytest.raises(KwsError, match="not clear which phrase"):
        recordings_by_phrase(tmp_path / "lights-on", ["lights on", "lights off"])
