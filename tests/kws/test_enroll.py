from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from kws.cli.main import main
from kws.cli.prompting import Prompter
from kws_runtime.detector import Detector
from kws_runtime.errors import AudioError, MicrophoneError
from kws_runtime.keywords.enrol import enrol
from support.commands import Running
from support.pulse import VirtualMicrophone, wait_until
from support.speech import SAMPLE_RATE, say, write_wav

PHRASE, OTHER = say("hey computer"), say("smart mirror")
OLD_MODEL = str(Path(__file__).parents[1] / "support/stored/open-1.onnx")
CLIPPED = np.clip(8 * PHRASE, -1, 1)


def enroll(folder, recordings, name="ordinateur", output="me.kws", model="default"):
    paths = [str(write_wav(folder / f"{index}.wav", samples)) for index, samples in enumerate(recordings)]
    return CliRunner().invoke(main, ["enroll", name, *paths, "-o", str(folder / output), "--model", model])


def heard(path):
    return [found.keyword for found in Detector(path).process(say("smart mirror", "hey computer", "sentence"))]


def test_files_give_a_keyword_and_each_doubtful_one_is_named(tmp_path):
    result = enroll(tmp_path, [PHRASE, OTHER, CLIPPED, PHRASE / 4])
    assert result.exit_code == 0, result.output
    assert "1.wav sounds unlike the others" in result.stderr and "2.wav is clipped" in result.stderr
    assert "0.wav" not in result.stderr and "from 3 recordings" in result.stdout
    assert heard(tmp_path / "me.kws") == ["ordinateur"]


def test_a_bundled_model_that_does_not_hear_it_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(enrol, "unheard_takes", lambda path, takes, model: takes[:2] if model == "tiny" else [])
    result = enroll(tmp_path, [PHRASE] * 3)
    assert result.exit_code == 0 and "With --model tiny, 2 of the 3 recordings" in result.stderr


@pytest.mark.parametrize(
    ("recordings", "options", "message"),
    [
        ([PHRASE, 0 * PHRASE, PHRASE], {}, "1.wav is silent"),
        ([PHRASE, PHRASE, np.tile(PHRASE, 3)], {}, "2.wav is too long"),
        ([PHRASE, OTHER, say("lights off")], {}, "unlike each other"),
        ([PHRASE] * 2, {}, "from 3 to 10 recordings"),
        ([PHRASE] * 3, {"name": "first.wav"}, "name before its recordings"),
        ([PHRASE] * 3, {"name": " "}, "name must be text"),
        ([PHRASE] * 3, {"output": "0.wav"}, "must end in .kws"),
        ([], {"model": OLD_MODEL}, "Enrol without --model"),
        ([], {"output": "me.kws/inner.kws"}, "not a folder"),
    ],
)
def test_bad_input_is_explained_and_leaves_the_old_file(tmp_path, recordings, options, message):
    (tmp_path / "me.kws").write_text("old")
    result = enroll(tmp_path, recordings, **options)
    assert result.exit_code != 0 and message in result.stderr
    assert (tmp_path / "me.kws").read_text() == "old"


def prompter(samples, notices, is_connected=True):
    blocks = iter(samples[: len(samples) // 1600 * 1600].reshape(-1, 1600))
    return Prompter(SimpleNamespace(read=lambda: next(blocks), is_connected=is_connected), "x", notices.append)


def test_the_prompter_asks_again_after_silence_and_clipping():
    notices = []
    take = prompter(np.concatenate([np.zeros(9 * SAMPLE_RATE), CLIPPED, PHRASE, OTHER]), notices).take(1, 3)
    assert not take.is_clipped
    assert "is silent" in notices[1] and "is clipped" in notices[3] and len(notices) == 5


def test_the_prompter_gives_up_on_a_muted_or_lost_microphone():
    with pytest.raises(AudioError, match="No usable recording"):
        prompter(np.zeros(30 * SAMPLE_RATE), []).take(1, 3)
    with pytest.raises(MicrophoneError, match="went away"):
        prompter(PHRASE, [], is_connected=False).take(1, 3)


@pytest.mark.slow
def test_a_microphone_gives_a_keyword_and_no_audio_is_stored(tmp_path):
    with (
        VirtualMicrophone() as microphone,
        Running("enroll", "ordinateur", "-o", "me.kws", env=microphone.env, cwd=tmp_path) as running,
    ):
        for count, samples in enumerate([PHRASE, OTHER, PHRASE, PHRASE], 1):
            wait_until(lambda count=count: sum(line.startswith("Say") for line in running.err) >= count)
            microphone.play(samples[SAMPLE_RATE // 2 :])
        assert running.wait() == 0, running.err
    assert "Recording 2 sounds unlike the others. Once more, please." in running.err
    assert [path.name for path in tmp_path.iterdir()] == ["me.kws"]
    assert heard(tmp_path / "me.kws") == ["ordinateur"]
