"""examples/kws-listen.service"""

import configparser
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.commands import Running
from support.pulse import VirtualMicrophone, wait_until
from support.speech import say
from support.tools import require_programs

UNIT = Path(__file__).parents[2] / "examples/kws-listen.service"


def test_systemd_accepts_it(tmp_path):
    require_programs("systemd-analyze")
    (program := tmp_path / "kws/.venv/bin/kws").parent.mkdir(parents=True)
    program.symlink_to(sys.executable)
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)}
    result = subprocess.run(["systemd-analyze", "--user", "verify", UNIT], env=env, capture_output=True, text=True)
    assert result.returncode == 0 and UNIT.name not in result.stderr, result.stderr


@pytest.mark.slow
def test_its_command_hears_a_microphone_and_stops_cleanly():
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(UNIT)
    _, *arguments = shlex.split(unit["Service"]["ExecStart"].replace("$$", "$"))
    with VirtualMicrophone() as microphone, Running(*arguments, env=microphone.env) as service:
        wait_until(microphone.recorders)
        microphone.play(say("hey computer"))
        wait_until(lambda: "heard hey computer" in service.out)
        assert service.stop(signal.SIGTERM) == 0
