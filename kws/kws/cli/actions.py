"""Runs the user's command on each detection, without holding up the audio."""

import os
import subprocess
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kws_runtime.detection import Detection

MAX_RUNNING = 8


class Action:
    def __init__(self, command: str, on_notice: Callable[[str], object], keep_stdout_clean: bool = False) -> None:
        self._command = command
        self._notify = on_notice
        self._stdout = sys.stderr if keep_stdout_clean else None
        self._running: list[subprocess.Popen[bytes]] = []

    def start(self, detection: "Detection") -> None:
        """The detection goes in the environment, where a shell never reads it as code."""
        self.reap()
        if len(self._running) >= MAX_RUNNING:
            self._notify(f"Skipped the --exec command: {MAX_RUNNING} earlier runs have not finished.")
            return
        env = os.environ | {
            "KWS_KEYWORD": detection.keyword,
            "KWS_TIME": f"{detection.time:.2f}",
            "KWS_SCORE": f"{detection.score:.3f}",
        }
        try:
            process = subprocess.Popen(
                self._command, shell=True, env=env, stdin=subprocess.DEVNULL, stdout=self._stdout
            )
        except OSError as error:
            self._notify(f"The --exec command could not be started: {error.strerror}.")
        else:
            self._running.append(process)

    def reap(self) -> None:
        for process in [process for process in self._running if process.poll() is not None]:
            self._running.remove(process)
            if process.returncode:
                self._notify(f"The --exec command failed with status {process.returncode}.")

    def wait(self) -> None:
        for process in self._running:
            process.wait()
        self.reap()
