import subprocess
import sys

from support.speech import clip_path


def test_detecting_leaves_no_telemetry_or_other_file_behind(tmp_path):
    # onnxruntime keeps quiet by itself if it sees a CI service's variables, so none is passed on.
    environment = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    command = [sys.executable, "-m", "kws", "detect", "-k", "hey computer", clip_path("hey computer")]
    assert b"hey computer" in subprocess.check_output(command, env=environment, cwd=tmp_path)
    assert not list(tmp_path.rglob("*"))
