import subprocess
import sys
import threading
from pathlib import Path

import pytest

from support.pulse import VirtualMicrophone, wait_until
from support.speech import say

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_detect_file():
    command = [sys.executable, EXAMPLES / "detect_file.py", EXAMPLES / "hey-computer.wav"]
    assert "hey computer" in subprocess.check_output(command, text=True)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "output"), [("listen.py", "Heard 'hey computer'"), ("assistant.py", "s of audio")])
def test_live_examples(name, output):
    with VirtualMicrophone() as server:
        program = subprocess.Popen([sys.executable, "-u", EXAMPLES / name], env=server.env, stdout=subprocess.PIPE)
        giving_up = threading.Timer(60, program.kill)
        giving_up.start()
        with program:
            try:
                wait_until(server.recorders)
                server.play(say("hey computer", "lights off", pause=0.5))
                assert output in program.stdout.readline().decode()
            finally:
                giving_up.cancel()
                program.kill()
