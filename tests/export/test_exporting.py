"""What an export leaves on disk: the notices, and nothing lost."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from kws_export.exporting import CHECKSUMS, NOTICES
from support.exports import contents, export, speech

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.slow


@pytest.fixture
def export_c(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")  # it is quicker with no compiler
    return lambda phrase, **outcome: export(phrase, "--model", "tiny", "--target", "c", "-o", tmp_path, **outcome)


def test_the_notices_hold_the_licences_whole_and_go_with_a_file(tmp_path):
    export("lights off", "--model", "tiny", "-o", tmp_path / "a.onnx")
    notices = (tmp_path / "a.onnx.NOTICES.txt").read_text(encoding="utf-8").split()
    for licence in (ROOT / "LICENSE", *(ROOT / "runtime").rglob("LICENSE*")):
        assert " ".join(licence.read_text(encoding="utf-8").split()) in " ".join(notices), licence


def test_edits_are_never_overwritten(tmp_path, export_c):
    export_c("lights off")
    assert (tmp_path / "NOTICES.txt").read_bytes() == NOTICES.read_bytes()
    edited = [tmp_path / "demo.c", tmp_path / "kws_model.c", tmp_path / "emulator" / "link.ld"]
    for path in edited:
        path.write_bytes(path.read_bytes() + b"/* mine */")
    before = contents(tmp_path)
    refusal = export_c("hey computer", succeeds=False)
    assert all(str(path) in refusal for path in edited) and "Makefile" not in refusal
    assert contents(tmp_path) == before

    for path in edited:
        path.unlink()
    export_c("hey computer")
    assert '"hey computer"' in (tmp_path / "kws_model.c").read_text()


def test_without_its_record_a_folder_keeps_whatever_would_change(tmp_path, export_c):
    export_c("lights off")
    (tmp_path / CHECKSUMS).write_bytes(b"\xff\0")
    assert "kws_model.c" in export_c("hey computer", succeeds=False)
    export_c("lights off")
    export_c("hey computer")


def test_the_documented_lines_leave_no_telemetry(tmp_path):
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "export.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    export("lights off", "--model", "tiny", "-o", tmp_path / "wake.onnx")
    (speech() * 32768).astype("<i2").tofile(tmp_path / "audio.raw")
    before = contents(tmp_path)
    # onnxruntime keeps quiet by itself if it sees a CI service's variables, so none is passed on.
    environment = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "TMPDIR"], str(tmp_path))
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, cwd=tmp_path)
    assert contents(tmp_path) == before
