"""Runs `kws` as a user does: in a process of its own."""

import signal
import subprocess
import sys
import threading

from support.pulse import wait_until

KWS = [sys.executable, "-m", "kws"]


def run_kws(*arguments, **options):
    options = {"timeout": 120} | options
    return subprocess.run([*KWS, *map(str, arguments)], capture_output=True, text=True, **options)


class Running:
    """A command in progress. `out` and `err` grow by a line as it prints."""

    def __init__(self, *arguments, program=KWS, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        self.process = subprocess.Popen([*program, *map(str, arguments)], **options)
        self.out, self.err = [], []
        pipes = [(self.process.stdout, self.out), (self.process.stderr, self.err)]
        self._readers = [threading.Thread(target=_collect, args=pair, daemon=True) for pair in pipes if pair[0]]
        for reader in self._readers:
            reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def wait_for_notice(self, text):
        wait_until(lambda: any(text in line for line in self.err) or self.process.poll() is not None)
        assert self.process.poll() is None, self.err

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        return self.wait()

    def wait(self):
        status = self.process.wait(60)
        for reader in self._readers:
            reader.join(60)
        assert not any("Traceback" in line or "Exception" in line for line in self.err), self.err
        return status


def _collect(pipe, lines):
    with pipe:
        for line in pipe:
            lines.append(line.decode().rstrip("\n"))
