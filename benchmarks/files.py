"""Measures `kws detect` on files: speed, the cost of 48 kHz stereo, all the cores, and memory on a long file.

python benchmarks/files.py            # needs 1.2 GB of temporary space; run it on a quiet machine
python benchmarks/files.py --quick
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import wave
from pathlib import Path
from typing import NamedTuple

EXAMPLE = Path(__file__).parents[1] / "examples/hey-computer.wav"
DETECT = [sys.executable, "-m", "kws", "detect", "-k", "hey computer"]
SPACING_SECONDS = 10  # between utterances

# Made in another process, because a child's peak memory starts from its parent's.
MAKE_PATTERN = f"""
import sys, numpy as np, kws
rate, channels = map(int, sys.argv[2:])
samples = np.random.default_rng(0).normal(0, 0.002, ({SPACING_SECONDS} * rate, channels))
speech = kws.read_audio(sys.argv[1], rate)
samples[: len(speech)] += speech[:, None]
sys.stdout.buffer.write((samples * 32767).astype(np.int16).tobytes())
"""


class Cost(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    peak_megabytes: float
    detections: int


def make_recording(path: Path, seconds: int, rate: int = 16000, channels: int = 1) -> Path:
    pattern = subprocess.check_output([sys.executable, "-c", MAKE_PATTERN, EXAMPLE, str(rate), str(channels)])
    with wave.open(str(path), "wb") as wav:
        wav.setparams((channels, 2, rate, 0, "NONE", ""))
        for _ in range(seconds // SPACING_SECONDS):
            wav.writeframesraw(pattern)
    return path


def measure(*arguments: str | Path) -> Cost:
    """One whole run of the command, with its start-up and its workers."""
    start = time.perf_counter()
    process = subprocess.Popen([*DETECT, *arguments], stdout=subprocess.PIPE)
    detections = sum(1 for _ in process.stdout)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("kws detect failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak, detections)


def report_speed(folder: Path, seconds: int, repeats: int) -> None:
    inputs = {
        "start-up": EXAMPLE,
        "16 kHz mono": make_recording(folder / "ideal.wav", seconds),
        "44.1 kHz stereo": make_recording(folder / "cd.wav", seconds, 44100, 2),
        "48 kHz stereo": make_recording(folder / "studio.wav", seconds, 48000, 2),
    }
    runs = [{name: measure(path) for name, path in inputs.items()} for _ in range(repeats)]  # interleaved
    best = {name: min((run[name] for run in runs), key=lambda cost: cost.cpu_seconds) for name in inputs}
    start_up = best.pop("start-up").cpu_seconds
    print(f"WAV of {seconds} s, best of {repeats}; start-up takes {start_up:.2f} s of CPU")
    for name, cost in best.items():
        net = cost.cpu_seconds - start_up
        print(
            f"  {name:16} {seconds / cost.cpu_seconds:5.0f} times real time a core with start-up; without it, "
            f"{1000 * net / seconds:.2f} ms a second, {net / (best['16 kHz mono'].cpu_seconds - start_up):.2f} "
            f"times the ideal input; {cost.detections} of {seconds // SPACING_SECONDS} utterances"
        )
    for path in folder.glob("*.wav"):
        path.unlink()


def report_cores(folder: Path, count: int, seconds: int) -> None:
    first = make_recording(folder / "0.wav", seconds)
    for index in range(1, count):
        (folder / f"{index}.wav").hardlink_to(first)
    alone, together = measure("--jobs", "1", folder), measure(folder)
    print(f"{count} files of {seconds} s")
    print(f"  one job {alone.wall_seconds:.2f} s, all cores {together.wall_seconds:.2f} s", end=": ")
    print(f"{alone.wall_seconds / together.wall_seconds:.2f} times as fast")


def report_memory(folder: Path, seconds: int) -> None:
    print("Peak memory")
    for length in (60, seconds):
        cost = measure(make_recording(folder / "long.wav", length))
        print(
            f"  {length:6} s: {cost.peak_megabytes:.1f} MB, {cost.detections} of {length // SPACING_SECONDS} utterances"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="use small inputs, to try the script")
    quick = parser.parse_args().quick
    with tempfile.TemporaryDirectory() as name:
        report_speed(Path(name), seconds=600 if quick else 1800, repeats=2 if quick else 5)
        report_cores(Path(name), count=10 if quick else 60, seconds=300)
        report_memory(Path(name), seconds=600 if quick else 36000)


if __name__ == "__main__":
    main()
