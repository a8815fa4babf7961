"""Timing `Detector.process`, fed as a listener feeds it: flat out, and at the pace of a microphone."""

import time
from array import array
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from kws_export.verify.probe import probe_signal
from kws_runtime.detector import Detector
from kws_runtime.errors import AudioError
from kws_runtime.steps import SAMPLE_RATE, STEP_LENGTH, STEP_SECONDS

AUDIO_SECONDS = 60
WARM_UP_CALLS = 50
POSITIONS = 40
LONGEST_TICK_SECONDS = 1e-4

Report = dict[str, Any]


class Calls:
    """The wall time and the samples of each call of the graph in one run."""

    def __init__(self) -> None:
        self.seconds, self.samples = array("d"), array("q")
        self.missed = self.detections = 0

    def time(self, detector: Detector, chunk: np.ndarray) -> float:
        """Process `chunk`, and return the clock's reading after it."""
        start = time.perf_counter()
        found = detector.process(chunk)
        end = time.perf_counter()
        self.seconds.append(end - start)
        self.samples.append(len(chunk))
        self.detections += len(found)
        return end

    def summary(self, cpu_seconds: float) -> Report:
        """A percentile is given only where at least one call lies beyond it."""
        microseconds, steps = np.array(self.seconds) * 1e6, np.array(self.samples) / STEP_LENGTH
        audio_seconds = sum(self.samples) / SAMPLE_RATE

        def percentile(beyond_one_in: int) -> float | None:
            return float(np.quantile(microseconds, 1 - 1 / beyond_one_in)) if len(steps) >= beyond_one_in else None

        return {
            "calls": len(steps),
            "audio_seconds": audio_seconds,
            "steps_a_call": {"minimum": steps.min(), "mean": steps.mean(), "maximum": steps.max()},
            "latency_us": {
                "median": float(np.median(microseconds)),
                "p99": percentile(100),
                "p99.9": percentile(1000),
                "maximum": float(microseconds.max()),
            },
            "missed_deadlines": self.missed,
            "cpu_ms_per_second": cpu_seconds * 1000 / audio_seconds,
            "detections": self.detections,
        }

    def by_position(self) -> list[Report]:
        """Latency in equal stretches of the stream."""
        microseconds, ends = np.array(self.seconds) * 1e6, np.cumsum(self.samples) / SAMPLE_RATE
        return [
            {
                "until_seconds": float(ends[calls[-1]]),
                "median_us": float(np.median(microseconds[calls])),
                "p99_us": float(np.quantile(microseconds[calls], 0.99)),
            }
            for calls in np.array_split(np.arange(len(ends)), min(POSITIONS, len(ends)))
        ]


def load_audio(path: Path | None = None) -> np.ndarray:
    """int16 samples, to be played in a loop: the start of a file, or made-up sounds that change as speech does."""
    samples = _start_of(path) if path else probe_signal(AUDIO_SECONDS * SAMPLE_RATE)
    if len(samples) < STEP_LENGTH:
        raise AudioError(f"{path} is shorter than one step ({STEP_SECONDS:g} s). Give a longer recording.")
    return (samples * 32768).clip(-32768, 32767).astype(np.int16)


def chunks(detector: Detector, audio: np.ndarray) -> Iterator[np.ndarray]:
    """`audio` without end, as much at a time as `detector` asks for. So each chunk is one call of its graph."""
    start = 0
    while True:
        end = start + detector.samples_until_frame
        yield audio[start:end] if end <= len(audio) else audio.take(np.arange(start, end), mode="wrap")
        start = end % len(audio)


def cpu_clock() -> Callable[[], float]:
    """A clock for one call. Windows counts CPU time in ticks of 15.6 ms, so there the time that passes stands in."""
    ticks = []
    for _ in range(3):
        start = time.process_time()
        while (now := time.process_time()) == start:
            pass
        ticks.append(now - start)
    return time.process_time if min(ticks) < LONGEST_TICK_SECONDS else time.perf_counter


def flat_out(detector: Detector, audio: np.ndarray, seconds: float) -> tuple[Report, list[Report]]:
    """The summary, and latency by position."""
    calls, stream = Calls(), chunks(detector, audio)
    for chunk in islice(stream, WARM_UP_CALLS):
        detector.process(chunk)
    cpu, end = time.process_time(), time.perf_counter() + seconds
    while calls.time(detector, next(stream)) < end:
        pass
    cpu = time.process_time() - cpu
    calls.missed = int((np.array(calls.seconds) * SAMPLE_RATE > calls.samples).sum())
    return calls.summary(cpu), calls.by_position()


def real_time(detector: Detector, audio: np.ndarray, seconds: float) -> Report:
    """Sleeps between calls, so that caches cool and the processor slows as they do in use."""
    calls, cpu, clock, stream = Calls(), 0.0, cpu_clock(), chunks(detector, audio)
    start = due = time.perf_counter()
    while due < start + seconds:
        due += len(chunk := next(stream)) / SAMPLE_RATE
        time.sleep(max(0, due - time.perf_counter()))
        before = clock()
        end = calls.time(detector, chunk)
        cpu += clock() - before
        calls.missed += end > due + detector.samples_until_frame / SAMPLE_RATE
    return calls.summary(cpu)


def _start_of(path: Path) -> np.ndarray:
    from kws_runtime.audio.files import stream_audio

    blocks, count = [np.zeros(0, np.float32)], 0
    for block in stream_audio(path):
        blocks.append(block)
        if (count := count + len(block)) >= AUDIO_SECONDS * SAMPLE_RATE:
            break
    return np.concatenate(blocks)
