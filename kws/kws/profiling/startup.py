"""The time from starting a process to its first call, and that process's memory."""

import json
import subprocess
import sys
import time
from typing import Any

from kws.profiling import first_call
from kws_runtime.errors import KwsError


def measure_startup(settings: dict[str, Any], runs: int = 3) -> dict[str, Any]:
    """The median of `runs` new processes that each build `Detector(**settings)`."""
    return sorted((_run(settings) for _ in range(runs)), key=lambda run: run["seconds"])[runs // 2]


def _run(settings: dict[str, Any]) -> dict[str, Any]:
    command, start = [sys.executable, "-P", "-m", first_call.__name__], time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        process.stdin.write(json.dumps(settings).encode())
        process.stdin.close()
        times = process.stdout.readline()
        seconds = time.perf_counter() - start
        memory = process.stdout.read()
    if process.returncode:
        raise KwsError(f"A new process could not start this detector (status {process.returncode}). Is memory short?")
    return {"seconds": seconds} | json.loads(times) | json.loads(memory)
