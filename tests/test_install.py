"""Installed away from the checkout, with no extras, the package detects a phrase. These need a package index."""

import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder)
    return folder


def wheel(folder):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def git_url(folder):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_a_base_install_detects(source, environment, tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet", "--python", environment / "bin" / "python"]
    subprocess.run([*pip, "uninstall", "--yes", "kws"], check=True)
    subprocess.run([*pip, "install", "--no-compile", source(tmp_path)], check=True)

    def kws(*arguments):
        return subprocess.run([environment / "bin" / "kws", *arguments], cwd=tmp_path, capture_output=True, text=True)

    detected = kws("detect", "-k", "hey computer", "-k", "zorblat", ROOT / "examples" / "hey-computer.wav")
    assert detected.returncode == 0 and "hey computer" in detected.stdout, detected.stderr
    refused = kws("pretrain", "tiny")
    assert refused.returncode == 1 and '".[train]"' in refused.stderr
