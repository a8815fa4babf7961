"""Timing `Detector.process` frame by frame: flat out, and at the pace of a microphone."""

import time
from array import array
from collections.abc import Callable, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from kws_runtime.detector import Detector
from kws_runtime.errors import AudioError

AUDIO_SECONDS = 60
WARM_UP_FRAMES = 50
POSITIONS = 40
LONGEST_TICK_SECONDS = 1e-4

Report = dict[str, Any]


def load_frames(detector: Detector, path: Path | None = None) -> list[np.ndarray]:
    """Whole int16 frames, to be played in a loop: the start of a file, or noise that swells like syllables."""
    rate, length = detector.sample_rate, detector.frame_length
    samples = _start_of(path, rate) if path else _swelling_noise(rate)
    if len(samples) < length:
        raise AudioError(f"{path} is shorter than one frame ({detector.frame_seconds:g} s). Give a longer recording.")
    whole = samples[: len(samples) // length * length]
    return list((whole * 32768).clip(-32768, 32767).astype(np.int16).reshape(-1, length))


def cpu_clock() -> Callable[[], float]:
    """A clock for one call. Windows counts CPU time in ticks of 15.6 ms, so there the time that passes stands in."""
    ticks = []
    for _ in range(3):
        start = time.process_time()
        while (now := time.process_time()) == start:
            pass
        ticks.append(now - start)
    return time.process_time if min(ticks) < LONGEST_TICK_SECONDS else time.perf_counter


def flat_out(detector: Detector, frames: Sequence[np.ndarray], seconds: float) -> tuple[Report, np.ndarray]:
    """The summary, and each frame's seconds."""
    process, clock, stamps, detections = detector.process, time.perf_counter, array("d"), 0
    for frame in islice(cycle(frames), WARM_UP_FRAMES):
        process(frame)
    cpu, end = time.process_time(), clock() + seconds
    stamps.append(clock())
    for frame in cycle(frames):
        detections += len(process(frame))
        stamps.append(now := clock())
        if now > end:
            break
    cpu, latencies = time.process_time() - cpu, np.diff(stamps)
    missed = int((latencies > detector.frame_seconds).sum())
    return summary(latencies, missed, cpu, len(latencies) * detector.frame_seconds, detections), latencies


def real_time(detector: Detector, frames: Sequence[np.ndarray], seconds: float) -> Report:
    """Sleeps between frames, so that caches cool and the processor slows as they do in use."""
    period, latencies, cpu, missed, detections = detector.frame_seconds, [], 0.0, 0, 0
    clock, due = cpu_clock(), time.perf_counter()
    for frame in islice(cycle(frames), max(1, round(seconds / period))):
        due += period
        time.sleep(max(0, due - time.perf_counter()))
        cpu_before, before = clock(), time.perf_counter()
        detections += len(detector.process(frame))
        after = time.perf_counter()
        cpu += clock() - cpu_before
        latencies.append(after - before)
        missed += after > due + period
    return summary(np.array(latencies), missed, cpu, len(latencies) * period, detections)


def summary(latencies: np.ndarray, missed: int, cpu_seconds: float, audio_seconds: float, detections: int) -> Report:
    """A percentile is given only where at least one frame lies beyond it."""
    microseconds = latencies * 1e6

    def percentile(beyond_one_in: int) -> float | None:
        return float(np.quantile(microseconds, 1 - 1 / beyond_one_in)) if len(latencies) >= beyond_one_in else None

    return {
        "frames": len(latencies),
        "audio_seconds": audio_seconds,
        "latency_us": {
            "median": float(np.median(microseconds)),
            "p99": percentile(100),
            "p99.9": percentile(1000),
            "maximum": float(microseconds.max()),
        },
        "missed_deadlines": missed,
        "cpu_ms_per_second": cpu_seconds * 1000 / audio_seconds,
        "detections": detections,
    }


def by_position(latencies: np.ndarray, frame_seconds: float) -> list[Report]:
    """Latency in equal stretches of the stream."""
    stretches = np.array_split(latencies * 1e6, min(POSITIONS, len(latencies)))
    ends = np.cumsum([len(stretch) for stretch in stretches]) * frame_seconds
    return [
        {"until_seconds": float(end), "median_us": float(np.median(part)), "p99_us": float(np.quantile(part, 0.99))}
        for end, part in zip(ends, stretches, strict=True)
    ]


def _start_of(path: Path, rate: int) -> np.ndarray:
    from kws_runtime.audio.files import stream_audio

    blocks, count = [np.zeros(0, np.float32)], 0
    for block in stream_audio(path, rate):
        blocks.append(block)
        if (count := count + len(block)) >= AUDIO_SECONDS * rate:
            break
    return np.concatenate(blocks)


def _swelling_noise(rate: int) -> np.ndarray:
    seconds = np.arange(AUDIO_SECONDS * rate) / rate
    return np.random.default_rng(0).normal(0, 0.03, len(seconds)) * (0.05 + np.sin(2 * np.pi * 2 * seconds) ** 2)
