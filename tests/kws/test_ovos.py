"""The plugin as installed, found by the real ovos-plugin-manager and driven by the real listener."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from kws import Detector
from support.environments import install, isolated
from support.speech import say, write_wav

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
PLUGIN = {"module": "ovos-ww-plugin-kws", "listen": True, "active": True}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return install(tmp_path_factory.mktemp("ovos"), f"{ROOT}[ovos]", "ovos-dinkum-listener")


@pytest.fixture
def listen(python, tmp_path):
    def listen(configuration, *phrases, rate=16000):
        """The hotwords heard, their times, and the log."""
        (tmp_path / "mycroft").mkdir()
        (tmp_path / "mycroft/mycroft.conf").write_text(json.dumps(configuration | {"confirm_listening": False}))
        wav = write_wav(tmp_path / "speech.wav", say(*phrases, pause=1.5, sample_rate=rate), rate)
        homes = dict.fromkeys(
            ["HOME", *(f"XDG_{kind}_HOME" for kind in ("CONFIG", "DATA", "STATE", "CACHE"))], str(tmp_path)
        )
        command = [python, "-P", ROOT / "tests/support/ovos_listener.py", wav]
        result = subprocess.run(command, env=isolated() | homes, capture_output=True, text=True, timeout=120)
        assert result.returncode == 0, result.stderr
        heard = json.loads(result.stdout.splitlines()[-1])
        return [name for name, _ in heard], [time for _, time in heard], result.stdout + result.stderr

    return listen


def test_the_documented_configuration_wakes_once_for_each_utterance(listen):
    page = (ROOT / "docs/openvoiceos.md").read_text(encoding="utf-8")
    phrases = "hey computer", "sentence", "smart mirror", "hey computer"
    names, times, _ = listen(json.loads(re.search(r"```json\n(.*?)```", page, re.DOTALL)[1]), *phrases)
    assert names == ["hey_computer"] * 2
    assert times == pytest.approx([e.time for e in Detector("hey computer").process(say(*phrases, pause=1.5))], abs=0.3)


def test_phrases_a_model_another_rate_and_a_language_that_cannot_be_typed(listen):
    hotword = PLUGIN | {"phrase": ["smart mirror", "hey computer"], "model": "tiny", "sensitivity": 0.6}
    configuration = {"lang": "eu-ES", "listener": {"sample_rate": 48000}, "hotwords": {"wake": hotword}}
    assert listen(configuration, "smart mirror", "sentence", "hey computer", rate=48000)[0] == ["wake"] * 2


def test_the_systems_language_is_used_and_a_bad_setting_is_explained(listen):
    hotwords = {
        "enciende_la_luz_de_la_cocina": PLUGIN,  # refused, were it read as English
        "hey_computer": PLUGIN | {"lang": "en-GB"},
        "smart_mirror": PLUGIN | {"sensitivity": 7},
    }
    names, _, log = listen({"lang": "es-es", "hotwords": hotwords}, "smart mirror", "hey computer")
    assert names == ["hey_computer"]
    assert "Loading hotword: enciende" in log and "Sensitivity must be a number from 0 to 1" in log
