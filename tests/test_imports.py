"""The packages import in one direction, and listening needs only the base install."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

from support.speech import clip_path, say, write_wav

ROOT = Path(__file__).parents[1]
PACKAGES = ["runtime/kws_runtime", "models/kws_models", "export/kws_export", "kws/kws"]


def imported(folder):
    nodes = [node for path in (ROOT / folder).rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return {name.partition(".")[0] for name in names} - sys.stdlib_module_names


@pytest.mark.parametrize("position", range(3))
def test_no_package_imports_a_later_one(position):
    assert not imported(PACKAGES[position]) & {Path(later).name for later in PACKAGES[position + 1 :]}


def test_the_runtime_imports_only_the_base_install():
    assert imported(PACKAGES[0]) <= {"kws_runtime", "numpy", "onnxruntime", "av", "sounddevice", "soxr"}


@pytest.mark.parametrize("arguments", [["--help"], ["detect", "-k", "hey zorblat", str(clip_path("hey zorblat"))]])
def test_commands_load_no_extra(arguments):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "kws", *arguments], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0 and "click" in loaded
    assert not loaded & {"torch", "onnx", "librosa", "matplotlib", "wyoming", "scipy", "numba"}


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
