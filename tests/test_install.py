"""What users get: new environments, away from the checkout. These need a package index."""

import asyncio
import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
import zipfile
from dataclasses import dataclass
from email import message_from_bytes
from pathlib import Path

import numpy as np
import pytest
from wyoming.client import AsyncClient

from kws import Detector
from support.commands import Running
from support.pulse import VirtualMicrophone, wait_until
from support.recordings import encode
from support.speech import say, write_wav
from support.tools import require_programs
from support.wyoming_client import hears

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]
README_STEPS = re.search(r"```sh\n(.*)", (ROOT / "README.md").read_text(encoding="utf-8"))[1].split(" && ")
PIP = [sys.executable, "-m", "pip", "--quiet"]
EXTRAS = ("export", "plot", "server")
# Activations are rounded to eight bits, and the last bit of a float, which differs by processor, can tip that.
SCORE_ERROR = 0.03


@dataclass
class Installed:
    folder: Path
    python: Path
    kws: list

    def run(self, *command, status=0, **options):
        result = subprocess.run(list(map(str, command)), cwd=self.folder, capture_output=True, text=True, **options)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stderr if status else result.stdout

    def command(self, *arguments, **options):
        return self.run(*self.kws, *arguments, **options)


@pytest.fixture(scope="module", autouse=True)
def no_source_on_the_path():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        yield


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source distribution, which is thus tested too."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def as_the_readme_says(folder, *requirements):
    """Runs its first line up to the last step, with `requirements` in place of the clone."""
    steps = README_STEPS[:-1]
    steps[steps.index("pip install .")] = shlex.join(["pip", "install", "--no-compile", *map(str, requirements)])
    installed = Installed(folder, folder / ".venv/bin/python", [folder / ".venv/bin/kws"])
    installed.run("bash", "-c", " && ".join(steps))
    return installed


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory, wheel):
    return as_the_readme_says(tmp_path_factory.mktemp("wheel"), wheel)


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    return as_the_readme_says(tmp_path_factory.mktemp("git"), f"git+{ROOT.as_uri()}")


@pytest.fixture(scope="module")
def floors(tmp_path_factory, wheel):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    declared = project["dependencies"] + [line for extra in EXTRAS for line in project["optional-dependencies"][extra]]
    pinned = [re.sub("[>~]=", "==", line, count=1) for line in declared]
    assert all("==" in line for line in pinned), "each dependency needs a floor"
    return as_the_readme_says(tmp_path_factory.mktemp("floors"), f"{wheel}[{','.join(EXTRAS)}]", *pinned)


@pytest.fixture(scope="module")
def aarch64(tmp_path_factory, wheel):
    require_programs("apt-get", "qemu-aarch64")
    root = tmp_path_factory.mktemp("aarch64")
    subprocess.run([ROOT / ".ci" / "unpack-arm64-python", root], check=True)
    python = root / "usr/bin/emulated-python"
    installed = Installed(root, python, [python, "-m", "kws"])
    code = (
        "import platform as p, site; print(p.machine(), p.python_version(), p.libc_ver()[1], site.getsitepackages()[0])"
    )
    machine, version, glibc, packages = installed.run(python, "-c", code).split()
    assert machine == "aarch64" and Path(packages).is_relative_to(root)
    platforms = [f"--platform=manylinux_2_{minor}_aarch64" for minor in range(int(glibc[2:]), 16, -1)]
    options = [*platforms, "--platform=manylinux2014_aarch64", f"--python-version={version}", "--only-binary=:all:"]
    installed.run(*PIP, "install", *options, "--target", packages, wheel)
    return installed


@pytest.fixture
def installed(request):
    return request.getfixturevalue(request.param)


def in_environments(*names):
    return pytest.mark.parametrize("installed", names, indirect=True)


def hear_the_readmes_phrase(installed):
    program, *arguments = shlex.split(README_STEPS[-1])
    assert program == "kws"
    with VirtualMicrophone() as microphone:
        assert "default" in installed.command("devices", env=microphone.env)
        with Running(*arguments, program=installed.kws, env=microphone.env, cwd=installed.folder) as listener:
            wait_until(lambda: microphone.recorders() or listener.process.poll() is not None)
            microphone.play(say("hey computer"))
            wait_until(lambda: listener.out or listener.process.poll() is not None)
            assert listener.stop() == 0, listener.err
    assert [line.split("\t")[1] for line in listener.out] == ["hey computer"]


def test_the_wheel_carries_the_notices(wheel):
    with zipfile.ZipFile(wheel) as archive:
        (metadata,) = (name for name in archive.namelist() if name.endswith(".dist-info/METADATA"))
        names = message_from_bytes(archive.read(metadata)).get_all("License-File")
        licences = [archive.read(metadata.replace("METADATA", f"licenses/{name}")) for name in names]
        assert archive.read("kws_runtime/NOTICES.txt") in licences


@in_environments("from_wheel", "from_git", "floors")
def test_the_readmes_first_command_hears_a_microphone(installed):
    hear_the_readmes_phrase(installed)


@in_environments("from_wheel", "from_git", "floors", "aarch64")
def test_detect_reads_the_common_formats(installed, tmp_path):
    samples = say("hey zorblat")  # a word that the dictionary lacks
    files = [write_wav(tmp_path / "a.wav", samples)]
    files += [encode(tmp_path / f"a.{suffix}", samples) for suffix in ("flac", "mp3", "m4a", "opus")]
    events = map(json.loads, installed.command("detect", "-k", "hey zorblat", "--json", *files).splitlines())
    assert [(event["file"], event["keyword"]) for event in events] == [(str(file), "hey zorblat") for file in files]


@in_environments("from_wheel", "floors", "aarch64")
def test_enroll_evaluate_and_profile_run(installed, tmp_path):
    takes, keyword = tmp_path / "set" / "smart-mirror", tmp_path / "mirror.kws"
    for folder in (takes, tmp_path / "set" / "background"):
        folder.mkdir(parents=True)
    for pause in (0.5, 0.6, 0.7):
        write_wav(takes / f"{pause}.wav", say("smart mirror", pause=pause))
    write_wav(tmp_path / "set" / "background" / "a.wav", say("sentence"))
    installed.command("enroll", "smart mirror", takes, "-o", keyword)
    report = json.loads(installed.command("evaluate", tmp_path / "set", "-k", keyword, "--json"))
    assert [row["missed_at_sensitivity"] for row in report["recordings"]] == [False] * 3
    profile = installed.command("profile", "--model", "tiny", "--seconds", 0.1, "--json")  # emulation is slow
    assert json.loads(profile)["model_bytes"] > 0


def test_a_missing_extra_is_named(from_wheel):
    assert '".[train]"' in from_wheel.command("pretrain", "tiny", status=1)


def test_listening_needs_no_pyav(from_git, tmp_path):
    # Out of the way and not uninstalled, since other tests share the environment.
    package = next(from_git.folder.glob(".venv/lib/*/site-packages/av"))
    aside = package.rename(tmp_path / "av")
    try:
        hear_the_readmes_phrase(from_git)
        assert [event[0] for event in track(from_git, "default", say("hey computer"), tmp_path)[1]] == ["hey computer"]
    finally:
        aside.rename(package)


@pytest.mark.parametrize("options", ["--int8 -o a.onnx", "--int8 -o a.ort", "--target portable --int8 -o b.onnx"])
def test_the_floors_export_a_file(floors, options):
    floors.command("export", "hey computer", *options.split())
    assert "hey computer" in floors.command("detect", "-k", options.split()[-1], ROOT / "examples" / "hey-computer.wav")


def test_the_floors_export_c_and_plot(floors):
    require_programs("cc")
    assert "with cc" in floors.command("export", "hey computer", "--model", "tiny", "--target", "c", "-o", "c")
    floors.command("profile", "--seconds", 0.1, "--plot", "a.png")
    assert (floors.folder / "a.png").read_bytes().startswith(b"\x89PNG")


def test_the_floors_serve(floors):
    async def is_heard(uri):
        async with asyncio.timeout(60), AsyncClient.from_uri(uri) as client:
            return await hears(client)

    floors.run(floors.python, "-c", "import kws.server.discovery")
    with Running(
        "serve", "hey computer", "--uri", "tcp://127.0.0.1:0", program=floors.kws, cwd=floors.folder
    ) as server:
        server.wait_for_notice("tcp://")
        assert asyncio.run(is_heard(re.search(r"tcp://127.0.0.1:\d+", "".join(server.err))[0]))


KEYWORDS = ["hey computer", "smart mirror", "hey zorblat"]
TRACK = """
import json, sys, numpy, kws
scores, events = kws.Detector(sys.argv[3:], model=sys.argv[1]).track(numpy.load(sys.argv[2]))
print(json.dumps([scores.tolist(), [[event.keyword, event.time] for event in events]]))
"""


def track(installed, model, samples, folder, **options):
    np.save(folder / "samples.npy", samples)
    return json.loads(installed.run(installed.python, "-c", TRACK, model, folder / "samples.npy", *KEYWORDS, **options))


@pytest.mark.parametrize("model", ["default", "tiny"])
@pytest.mark.parametrize(
    ("installed", "processor"),
    # Those of the Raspberry Pi 4 and 5, which take different int8 kernels.
    [("floors", ""), ("aarch64", "cortex-a72"), ("aarch64", "cortex-a76")],
    indirect=["installed"],
)
def test_scores_and_events_are_the_same_everywhere(installed, processor, model, tmp_path):
    samples = say("sentence", *KEYWORDS)
    expected_scores, expected_events = Detector(KEYWORDS, model=model).track(samples)
    scores, events = track(installed, model, samples, tmp_path, env=os.environ | {"QEMU_CPU": processor})
    print("largest difference:", np.abs(scores - expected_scores).max())
    assert np.array(scores) == pytest.approx(expected_scores, abs=SCORE_ERROR)
    assert events == [[event.keyword, event.time] for event in expected_events]
    assert [keyword for keyword, _ in events] == KEYWORDS
