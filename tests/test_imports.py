"""The packages import in one direction, and listening needs only the base install."""

import ast
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from support.speech import clip_path, say, write_wav

ROOT = Path(__file__).parents[1]
PACKAGES = ["runtime/kws_runtime", "models/kws_models", "export/kws_export", "kws/kws"]


@cache
def nodes_of(source):
    return list(ast.walk(ast.parse(source)))


def sources(folder):
    return {path: path.read_text(encoding="utf-8") for path in (ROOT / folder).rglob("*.py")}


def private_names(source):
    """Those that it defines, and those that it imports or reads from another object."""
    defined, used = set(), set()
    for node in nodes_of(source):
        match node:
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Name(name, ast.Store()):
                defined.add(name)
            case ast.Attribute(ast.Name("self"), name):
                defined.add(name)
            case ast.Attribute(_, name) | ast.alias(name):
                used.add(name)
    named_tuples = {"_asdict", "_replace"}
    return [{name for name in names if re.match("_[^_]", name)} - named_tuples for names in (defined, used - defined)]


def imported(folder):
    nodes = [node for source in sources(folder).values() for node in nodes_of(source)]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return {name.partition(".")[0] for name in names} - sys.stdlib_module_names


@pytest.mark.parametrize("position", range(3))
def test_no_package_imports_a_later_one(position):
    assert not imported(PACKAGES[position]) & {Path(later).name for later in PACKAGES[position + 1 :]}


def test_the_runtime_imports_only_the_base_install_and_the_echo_extra():
    assert imported(PACKAGES[0]) <= {"kws_runtime", "numpy", "onnxruntime", "av", "sounddevice", "soxr", "pyaec"}


def test_nothing_outside_the_runtime_touches_its_private_parts():
    private = {name for source in sources(PACKAGES[0]).values() for name in private_names(source)[0]}
    assert private_names("detector._trigger.due")[1] & private
    outside = {
        path: text for folder in (*PACKAGES[1:], "benchmarks", "examples") for path, text in sources(folder).items()
    }
    assert not {(path.name, name) for path, source in outside.items() for name in private_names(source)[1] & private}


@pytest.mark.parametrize("arguments", [["--help"], ["detect", "-k", "hey zorblat", str(clip_path("hey zorblat"))]])
def test_commands_load_no_extra(arguments):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "kws", *arguments], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0 and "click" in loaded
    assert not loaded & {"torch", "onnx", "librosa", "matplotlib", "wyoming", "scipy", "numba", "pyaec"}


def test_listening_and_plain_audio_need_no_pyav(tmp_path):
    (tmp_path / "av.py").write_text("raise ModuleNotFoundError('No module named av', name='av')")
    wav = write_wav(tmp_path / "a.wav", say("hey computer"))
    (tmp_path / "a.raw").write_bytes(wav.read_bytes()[44:])
    program = (
        "import kws.cli.commands.listen, kws.cli.main, kws_runtime.audio.capture; kws.Listener; kws.cli.main.main()"
    )
    arguments = ["detect", "-k", "hey computer", "a.wav", "a.raw", str(clip_path("hey computer"))]
    result = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True, cwd=tmp_path)
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["a.wav", "a.raw"]
    assert result.returncode == 1 and "hey-computer.flac is not plain WAV, so reading it needs PyAV" in result.stderr
