import os
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

import kws
from kws.cli.main import main
from kws.cli.recording_folders import recordings_by_phrase
from kws_runtime.errors import KwsError
from kws_runtime.keywords.loading import load_keywords
from kws_runtime.stepper import Stepper
from support.commands import Running
from support.pulse import wait_until
from support.speech import clip_path, say, write_wav


def heard(model, *names):
    detector = kws.Detector(model)
    return [detection.keyword for detection in detector.process(say(*names)) + detector.flush()]


def train(*arguments):
    result = CliRunner().invoke(main, ["train", *map(str, arguments)])
    assert result.exit_code == 0, (result.output, result.exception)
    return result


def scores(keywords, samples):
    (keyword_set,) = load_keywords(keywords, "default").sets
    rows, found = samples[: len(samples) // 640 * 640].reshape(-1, 640), np.zeros((len(samples) // 640, 2), "f")
    Stepper(keyword_set.session, rows, {"scores": found}).run(len(rows))
    return found


@pytest.fixture(scope="module")
def trained(tiny_corpus, tmp_path_factory):
    """One run with everything: a corpus without noise, a negative, and a recording that typing cannot hear."""
    folder = tmp_path_factory.mktemp("trained")
    corpus = shutil.copytree(tiny_corpus, folder / "corpus", ignore=shutil.ignore_patterns("noise.*"))
    (folder / "takes" / "Hey_Sore_Plate").mkdir(parents=True)
    shutil.copy(clip_path("hey zorblat"), folder / "takes" / "Hey_Sore_Plate")
    alarm, model = write_wav(folder / "alarm.wav", say("lights on")), folder / "new" / "model.onnx"
    options = ["--corpus", corpus, "--recordings", folder / "takes", "--negatives", alarm, "--steps", 80]
    with pytest.MonkeyPatch.context() as patch:
        # Seconds of speech can show no rare rate, and whether they show a gain is luck.
        patch.setattr("kws_models.train.finetune.pipeline.objection", lambda *_, **__: "")
        return model, train("hey computer", "hey sore plate", "lights on", "-o", model, "--false-alarms", 30, *options)


@pytest.mark.slow
def test_the_model_hears_its_phrase_and_its_recording_in_one_pass(trained):
    model, _ = trained
    assert heard("hey sore plate", "hey zorblat") == []
    assert heard(model, "hey computer", "sentence", "hey zorblat") == ["hey computer", "hey sore plate"]
    assert len(load_keywords(model, "default").sets) == 1


@pytest.mark.slow
def test_a_negative_stops_firing(trained):
    model, result = trained
    assert heard("lights on", "lights on") == ["lights on"]  # no false alarm is harder to remove
    assert heard(model, "lights on") == []
    assert "fires on 0 of your 1 negatives" in result.stdout


@pytest.mark.slow
def test_it_shows_progress_and_reports(trained):
    model, result = trained
    assert "80/80" in result.stderr and "typed phrases" not in result.stderr
    assert "hears 1 of your 1 recordings" in result.stdout and "hey computer" in result.stdout
    assert list(model.parent.iterdir()) == [model]


@pytest.mark.slow
def test_a_small_bank_gives_the_typed_keywords_and_says_so(tiny_corpus, tmp_path):
    model, samples = tmp_path / "a.onnx", say("hey computer", "sentence", "lights on")
    result = train("en:hey computer", "hola perro", "--language", "es", "--corpus", tiny_corpus, "-o", model)
    assert "holds the typed phrases" in result.stderr and "minutes of held-out speech" in result.stderr
    typed = scores(["hey computer", "es:hola perro"], samples)
    assert typed.max() > 0.5
    np.testing.assert_allclose(scores(model, samples), typed, atol=1e-3)
    keywords = [(each.name, each.language, each.threshold) for each in load_keywords(model, "default").keywords]
    assert keywords == [("en:hey computer", "en", 0.5), ("hola perro", "es", 0.5)]


@pytest.mark.slow
def test_negatives_raise_a_typed_threshold_but_never_make_it_deaf(tiny_corpus, tmp_path):
    def fires(negative, *options):
        result = train("lights on", "--corpus", tiny_corpus, "-o", tmp_path / "a.onnx", *options)
        return heard(tmp_path / "a.onnx", negative) == ["lights on"], result

    # The strictest of these rates at which the near miss fires.
    rate = next(rate for rate in (1, 3, 10, 30, 100, 300) if fires("lights off", "--false-alarms", rate)[0])
    assert not fires("lights off", "--false-alarms", rate, "--negatives", clip_path("lights off"))[0]
    assert heard(tmp_path / "a.onnx", "lights on") == ["lights on"]
    is_heard, result = fires("lights on", "--false-alarms", 300, "--negatives", clip_path("lights on"))
    assert is_heard and "still fire" in result.stderr


@pytest.mark.slow
def test_the_model_needs_no_bundled_one(trained, monkeypatch, tmp_path):
    monkeypatch.setattr("kws_runtime.model.file.BUNDLED", tmp_path)
    assert heard(trained[0], "hey computer") == ["hey computer"]


@pytest.mark.slow
def test_unprepared_speech_goes_into_the_bank_and_interruption_keeps_the_old_model(tiny_sources, tmp_path):
    manifest, model = tiny_sources[0], tmp_path / "models" / "old.onnx"
    lines = manifest.read_text().splitlines()
    (tmp_path / "few.tsv").write_text("\n".join([lines[0], *(f"{manifest.parent}/{line}" for line in lines[1:])]))
    model.parent.mkdir()
    model.write_bytes(b"old")
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "HOME": str(tmp_path)}
    arguments = ["hey computer", "-o", model, "--corpus", tmp_path / "few.tsv", "--steps", 9999]
    shutil.copy(clip_path("hey computer"), tmp_path)
    arguments += ["--recordings", tmp_path, "--false-alarms", 300]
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
        (["hola", "--language", "xx", "-o", "a.onnx"], "not a language"),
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
