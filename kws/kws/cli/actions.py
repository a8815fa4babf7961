"""Runs the user's command on each detection, without holding up the audio or answering its own voice."""

import math
import os
import select
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kws.listening import LINGER_SECONDS

if TYPE_CHECKING:
    from kws_runtime.detection import Detection

MAX_RUNNING = 8
REAP_SECONDS = 0.1
START_ERROR_SECONDS = 0.1  # of a detection's `start`
KEPT_SECONDS = 5.0  # an event may come this long after its phrase


@dataclass(eq=False)
class _Run:
    """Times are the listener's."""

    process: subprocess.Popen[bytes]
    causes: set[str]  # its keyword, and those of the runs that may have said that
    start: float
    lifeline: int | None  # a pipe that closes when all that it put in the background has ended too
    end: float = math.inf

    def may_have_said(self, detection: "Detection") -> bool:
        return self.start - START_ERROR_SECONDS <= detection.start and detection.end <= self.end + LINGER_SECONDS


class Action:
    """If it `hears_itself`, a keyword is ignored while a run that it led to goes on. So every loop is cut."""

    def __init__(
        self,
        command: str,
        on_notice: Callable[[str], object],
        keep_stdout_clean: bool = False,
        hears_itself: bool = True,
    ) -> None:
        self._command, self._notify, self._hears_itself = command, on_notice, hears_itself
        self._stdout = sys.stderr if keep_stdout_clean else None
        self._running: list[subprocess.Popen[bytes]] = []
        self._audible: list[_Run] = []

    @property
    def is_running(self) -> bool:
        return any(run.end == math.inf for run in self._audible)

    def start(self, detection: "Detection") -> None:
        """The detection goes in the environment, where a shell never reads it as code."""
        causes = {keyword for run in self._audible if run.may_have_said(detection) for keyword in run.causes}
        if detection.keyword in causes:
            self._notify("Skipped the --exec command: an earlier run may have said that itself. --playback can tell.")
            return
        if len(self._running) >= MAX_RUNNING:
            self._notify(f"Skipped the --exec command: {MAX_RUNNING} earlier runs have not finished.")
            return
        env = os.environ | {
            "KWS_KEYWORD": detection.keyword,
            "KWS_TIME": f"{detection.time:.2f}",
            "KWS_SCORE": f"{detection.score:.3f}",
        }
        lifeline, *inherited = os.pipe() if self._hears_itself and os.name == "posix" else (None,)
        try:
            process = subprocess.Popen(
                self._command, shell=True, env=env, stdin=subprocess.DEVNULL, stdout=self._stdout, pass_fds=inherited
            )
        except OSError as error:
            _close(lifeline)
            self._notify(f"The --exec command could not be started: {error.strerror}.")
            return
        finally:
            _close(*inherited)
        self._running.append(process)
        if self._hears_itself:
            self._audible.append(_Run(process, causes | {detection.keyword}, detection.time, lifeline))

    def reap(self, time: float) -> None:
        for process in [process for process in self._running if process.poll() is not None]:
            self._running.remove(process)
            if process.returncode:
                self._notify(f"The --exec command failed with status {process.returncode}.")
        for run in self._audible:
            is_over = run.end == math.inf and run.process not in self._running
            if is_over and (run.lifeline is None or select.select([run.lifeline], [], [], 0)[0]):
                run.end = time
                _close(run.lifeline)
        self._audible = [run for run in self._audible if time <= run.end + KEPT_SECONDS]

    def wait(self) -> None:
        for process in self._running:
            process.wait()
        self.reap(0)


def _close(*descriptors: int | None) -> None:
    for descriptor in descriptors:
        if descriptor is not None:
            os.close(descriptor)
