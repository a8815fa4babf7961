"""The esphome target under the real `esphome`, which generates code but never builds: that would fetch a toolchain."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from kws_export.targets.esphome_component import model_names
from support.environments import install, isolated
from support.exports import HOSTILE_NAME, enrolled, export
from support.speech import say, to_int16
from support.tools import require_programs

FIXTURES = Path(__file__).with_name("esphome")
NAME = HOSTILE_NAME + " ${1/0} !secret x #"
FIRST = model_names([NAME])[0]


def test_model_names_are_plain_and_distinct():
    keywords = ["Hey, Kitchen!", "hey kitchen", "es:hola señor", '${x}"\n', "?!"]
    assert model_names(keywords) == ["hey_kitchen", "hey_kitchen_", "hola_señor", "x", "keyword"]


@pytest.fixture(scope="module")
def esphome(tmp_path_factory):
    """Runs the command. KWS_ESPHOME_PYTHON names a Python that already has it."""
    python = os.environ.get("KWS_ESPHOME_PYTHON") or install(tmp_path_factory.mktemp("esphome"), "esphome~=2026.6.5")

    def run(*arguments, succeeds=True):
        result = subprocess.run([python, "-m", "esphome", *arguments], capture_output=True, text=True, env=isolated())
        assert (result.returncode == 0) == succeeds, result.stdout + result.stderr
        return result.stdout + result.stderr

    return run


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("satellite")
    export(enrolled(folder, NAME, "hey computer"), "smart mirror", "-s", 0.7, "--target", "esphome", "-o", folder)
    return folder


@pytest.mark.slow
def test_the_example_is_valid_and_generates_code_with_the_tiny_model(esphome, folder):
    esphome("compile", "--only-generate", folder / "example.yaml")
    sources = folder / ".esphome/build/kws-satellite/src"
    program = (sources / "main.cpp").read_text()
    assert program.count("->add_wake_word_model(") == 2 and "voice_assistant::StartAction<std::string>" in program
    assert "alert(1)" not in program
    assert 0 < sum(path.stat().st_size for path in (sources / "esphome/components/kws").glob("*.c")) < 2e6


@pytest.mark.slow
@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ('"smart_mirror"', "okay_nabu", "Run `kws export` with the phrase"),
        (f'"{FIRST}"', "smart_mirror", "listed twice"),
        ("sample_rate: 16000", "sample_rate: 48000", "kws component requires a 16000 sample rate"),
    ],
    ids=["unknown", "twice", "rate"],
)
def test_a_wrong_configuration_is_refused(esphome, folder, right, wrong, message):
    (folder / "wrong.yaml").write_text((folder / "example.yaml").read_text().replace(right, wrong))
    assert message in esphome("config", folder / "wrong.yaml", succeeds=False)


def compiled(sources):
    """For this machine. ESPHome's files make one unit, to read the headers once, so their static names must differ."""
    unit, part = sources.parent / "unit.cc", '#define TAG TAG{0}\n#define BASE64_CHARS CHARS{0}\n#include "{1}"\n'
    parts = (part.format(*each) for each in enumerate(sorted(sources.glob("esphome/**/*.cpp"))))
    unit.write_text("#undef TAG\n#undef BASE64_CHARS\n".join(parts))
    subprocess.run(["gcc", "-O1", "-c", *sources.rglob("*.c")], cwd=unit.parent, check=True)
    flags = ["-std=gnu++20", "-DUSE_HOST", "-DESPHOME_LOG_LEVEL=ESPHOME_LOG_LEVEL_DEBUG", "-pthread", f"-I{sources}"]
    inputs = [unit, sources / "main.cpp", *unit.parent.glob("*.o")]
    subprocess.run(["g++", *flags, *inputs, "-o", unit.with_name("host")], check=True)
    return unit.with_name("host")


@pytest.mark.slow
def test_on_the_host_it_hears_obeys_its_actions_and_reports_an_overrun(esphome, folder):
    require_programs("gcc", "g++")
    shutil.copytree(FIXTURES / "recording", folder / "components/recording")
    (folder / "host.yaml").write_text((FIXTURES / "host.yaml").read_text().replace("FIRST", FIRST))
    (to_int16(say("hey computer", "smart mirror")).astype(np.int32) << 16).tofile(folder / "speech.raw")
    esphome("compile", "--only-generate", folder / "host.yaml")
    program = compiled(folder / ".esphome/build/src")

    def run():
        environment = {"HOME": str(folder), "ESPHOME_PREFDIR": str(folder)}
        log = subprocess.check_output([program], cwd=folder, env=environment, timeout=120).decode()
        return [line[2:] for line in log.splitlines() if line.startswith("> ")], log

    printed, log = run()
    assert printed == [
        *("started", NAME, "idle"),
        "flooded",
        *("recovered", NAME, "smart mirror"),
        *("first disabled", "smart mirror"),
        *("stopped", "idle"),
    ]
    assert "Overrun" in log[log.index("> flooded") : log.index("> recovered")]
    assert "Overrun" not in log[: log.index("> flooded")]
    assert "'smart mirror' above 0.25" in log
    assert run()[0] == ["still disabled"]
