"""The cost of the whole live path: capture, conversion and detection. No audio is kept."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from kws.profiling.timing import Calls, Report, cpu_clock
from kws_runtime.audio.microphone import Microphone
from kws_runtime.detector import Detector
from kws_runtime.errors import MicrophoneError


def profile_microphone(detector: Detector, microphone: Microphone, seconds: float) -> Report:
    """Latency is that of the calls that run the graph. CPU is all of this process's, and the capture process's.

    Where the CPU clock is too coarse for such short bursts, it is only the time spent in the detector.
    """
    calls, is_coarse = Calls(), cpu_clock() is not time.process_time
    microphone.read()  # the first block waits for the device to start
    capture, gathered = descendants(os.getpid()), 0
    capture_cpu, cpu, end = cpu_seconds(capture), time.process_time(), time.perf_counter() + seconds
    while time.perf_counter() < end or (microphone.is_connected and not calls.seconds):
        if (block := microphone.read(wanted := detector.samples_until_frame)) is None:
            continue
        if len(block) < wanted:  # the graph does not run yet
            detector.process(block)
            gathered += len(block)
            continue
        calls.time(detector, block)
        calls.samples[-1], gathered = gathered + len(block), 0
        calls.missed += calls.seconds[-1] > detector.samples_until_frame / detector.sample_rate
    cpu = sum(calls.seconds) if is_coarse else time.process_time() - cpu
    capture_cpu = max(0, cpu_seconds(capture) - capture_cpu)
    if not calls.seconds:
        raise MicrophoneError(f"The microphone ({microphone.name}) gave no audio. Choose another from `kws devices`.")
    audio_seconds = sum(calls.samples) / detector.sample_rate
    return calls.summary(cpu + capture_cpu) | {
        "capture_cpu_ms_per_second": capture_cpu * 1000 / audio_seconds if sys.platform == "linux" else None,
        "device": microphone.name,
        "device_rate": microphone.device_rate,
        "dropped_seconds": microphone.dropped_seconds,
    }


def descendants(pid: int) -> list[int]:
    """The running processes that `pid` started, and theirs. Only Linux tells; elsewhere there are none."""
    children = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):  # it has ended
            if int(status.read_bytes().rpartition(b")")[2].split()[1]) == pid:
                children.append(int(status.parent.name))
    return children + [further for child in children for further in descendants(child)]


def cpu_seconds(pids: list[int]) -> float:
    """What the running threads of these processes have used so far."""
    nanoseconds = 0
    for pid in pids:
        for thread in Path(f"/proc/{pid}/task").glob("*/schedstat"):
            with suppress(OSError):
                nanoseconds += int(thread.read_bytes().split()[0])
    return nanoseconds / 1e9
