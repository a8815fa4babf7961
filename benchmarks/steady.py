"""Measures whether the detector's cost holds steady: over a day, in silence, with many keywords and in small chunks.

python benchmarks/steady.py             # about a minute; needs Linux; run it on a quiet machine
python benchmarks/steady.py --hours 1 --model tiny
"""

import argparse
import os
import time
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import numpy as np

import kws
from kws.profiling.measure import describe_machine
from kws.profiling.startup import measure_startup
from kws.profiling.timing import chunks, load_audio
from kws_runtime.steps import SAMPLE_RATE

SPEECH = Path(__file__).parents[1] / "tests/support/speech/sentence.flac"
KEYWORD = "hey computer"
VERBS = ("open", "close", "start", "stop", "check", "clean", "lock", "show", "dim", "find")
NOUNS = ("window", "garage", "music", "oven", "camera", "kitchen", "door", "weather", "lights", "phone")
SILENT_MINUTES = 10  # long enough for any decaying state to reach denormal numbers

Row = tuple[str, str, str]


def latencies(detector: kws.Detector, audio: np.ndarray) -> np.ndarray:
    """Microseconds of CPU for each call, when fed as a listener feeds it."""
    stamps, left = [time.process_time()], len(audio)
    for chunk in chunks(detector, audio):
        if (left := left - len(chunk)) < 0:
            break
        detector.process(chunk)
        stamps.append(time.process_time())
    return np.diff(stamps) * 1e6


def cost(detector: kws.Detector, audio: np.ndarray) -> float:
    """The same for a second of audio."""
    return latencies(detector, audio).sum() * SAMPLE_RATE / len(audio)


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


class Bench:
    def __init__(self, model: str, audio: Path, rounds: int) -> None:
        self.model, self.rounds = model, rounds
        self.detector = kws.Detector(KEYWORD, model=model)
        self.minute = np.resize(load_audio(audio), 60 * SAMPLE_RATE)

    def first_minute(self) -> float:
        self.detector.reset()
        return cost(self.detector, self.minute)

    def against_first_minute(self, other: Callable[[], float]) -> str:
        """Each minute of `other` is timed next to a new stream's first, so the machine's drift cancels."""
        pairs = np.array([(other(), self.first_minute()) for _ in range(self.rounds)])
        changed, plain = np.median(pairs, axis=0)
        return f"{np.median(pairs[:, 0] / pairs[:, 1]):.2f}× ({changed:.0f} against {plain:.0f} µs a second)"

    def spread(self) -> Iterator[Row]:
        calls = latencies(self.detector.clone(), np.tile(self.minute, self.rounds))
        middle, high = np.percentile(calls, (50, 99))
        yield "The p99 call against the median", f"{high / middle:.2f}× ({high:.1f} against {middle:.1f} µs)", "1.5×"

    def ageing(self, hours: int) -> Iterator[Row]:
        old = self.detector.clone()
        latencies(old, self.minute)
        memory = [resident_megabytes()]
        for minute in range(2, 60 * hours + 1):
            latencies(old, self.minute)
            if minute % 60 == 0:
                memory.append(resident_megabytes())
        growth = f"{memory[1] - memory[0]:.2f} MB, {memory[-1] - memory[1]:.2f} MB"
        yield f"Hour {hours} against minute 1", self.against_first_minute(lambda: cost(old, self.minute)), "1.05×"
        yield f"Memory gained in hour 1, and in the other {hours - 1}", growth, "flat"

    def silence(self) -> Iterator[Row]:
        quiet, zeros = self.detector.clone(), np.zeros_like(self.minute)
        latencies(quiet, np.pad(self.minute, (0, SILENT_MINUTES * len(zeros))))
        yield "Digital silence against speech", self.against_first_minute(lambda: cost(quiet, zeros)), "1.05×"

    def many_keywords(self) -> Iterator[Row]:
        many = kws.Detector([f"{verb} the {noun}" for verb, noun in product(VERBS, NOUNS)], model=self.model)
        yield "100 keywords against one", self.against_first_minute(lambda: cost(many, self.minute)), "1.4×"

    def small_chunks(self) -> Iterator[Row]:
        process, pieces = self.detector.clone().process, list(self.minute.reshape(-1, SAMPLE_RATE // 100))

        def fed() -> float:
            start = time.process_time()
            for piece in pieces:
                process(piece)
            return (time.process_time() - start) * 1e6 / 60

        yield "Chunks of 10 ms against whole calls", self.against_first_minute(fed), "1.3×"

    def startup(self) -> Iterator[Row]:
        for keyword, kind in ((KEYWORD, "known words"), ("hey zorblat", "an invented word")):
            run = measure_startup({"keywords": keyword, "model": self.model}, runs=5)
            result = f"{run['seconds']:.2f} s, {run['peak_bytes'] / 1e6:.1f} MB at the peak"
            yield f"Process start to the first call, {kind}", result, "0.5 s, 80 MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="default")
    parser.add_argument("--audio", type=Path, default=SPEECH, help="speech, whose first minute is played in a loop")
    parser.add_argument("--hours", type=int, default=24, help="of audio in the long stream")
    parser.add_argument("--rounds", type=int, default=20, help="minutes of audio on each side of a comparison")
    options = parser.parse_args()

    bench = Bench(options.model, options.audio, options.rounds)
    print(f"The {options.model} model, fed as a listener feeds it. {describe_machine()}.\n")
    print("| Measure | Result | Aim, at most |\n|---|--:|--:|")
    checks = bench.spread(), bench.ageing(options.hours), bench.silence(), bench.many_keywords(), bench.small_chunks()
    for check in (*checks, bench.startup()):
        for row in check:
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
