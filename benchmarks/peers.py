"""Measures the CPU of `Detector.process` beside other engines', in turn, on the same audio in chunks of 32 ms.

pip install -r benchmarks/requirements.txt
python benchmarks/peers.py                      # about 4 minutes, mostly asleep; run it on a quiet machine
python benchmarks/peers.py --rounds 1 --audio speech.flac
"""

import argparse
import ctypes
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np

import kws
from kws.profiling.measure import describe_machine

SPEECH = Path(__file__).parents[1] / "tests/support/speech/sentence.flac"
KEYWORD, RATE = "alexa", 16000  # the one word that every engine has a model for
CHUNK = 512  # samples: 32 ms, the only size that Porcupine takes
LONGEST_SECONDS, WARM_UP_SECONDS = 60, 2


class Engine(NamedTuple):
    """Chunks are made beforehand in the form that the engine takes, so that only its own work is timed."""

    process: Callable[[Any], object]
    chunks: Iterator[Any]

    def take(self, seconds: float) -> tuple[list[Any], float]:
        """The stream's next chunks, and their exact duration."""
        count = max(1, round(seconds * RATE / CHUNK))
        return list(islice(self.chunks, count)), count * CHUNK / RATE


def engine(process: Callable, audio: np.ndarray, convert: Callable = np.asarray) -> Engine:
    return Engine(process, cycle([convert(chunk) for chunk in audio[: len(audio) // CHUNK * CHUNK].reshape(-1, CHUNK)]))


def porcupine_c(audio: np.ndarray) -> Engine:
    import pvporcupine

    porcupine = pvporcupine.create(keywords=[KEYWORD])
    call, handle, result = porcupine.process_func, porcupine._handle, ctypes.byref(ctypes.c_int())
    call.restype, call.argtypes = ctypes.c_int, None  # no conversions in Python
    return engine(lambda chunk: call(handle, chunk, result), audio, np.ctypeslib.as_ctypes)


def porcupine_python(audio: np.ndarray) -> Engine:
    import pvporcupine

    porcupine = pvporcupine.create(keywords=[KEYWORD])
    return engine(porcupine.process, audio, np.ndarray.tolist)


def micro_wake_word(audio: np.ndarray) -> Engine:
    from pymicro_wakeword import MicroWakeWord, MicroWakeWordFeatures, Model

    model, front_end = MicroWakeWord.from_builtin(Model.ALEXA), MicroWakeWordFeatures()

    def process(chunk: bytes) -> None:
        for features in front_end.process_streaming(chunk):
            model.process_streaming(features)

    return engine(process, audio, np.ndarray.tobytes)


def open_wake_word(audio: np.ndarray) -> Engine:
    import openwakeword

    with warnings.catch_warnings(action="ignore"):  # it asks for a GPU first
        model = openwakeword.Model([openwakeword.models[KEYWORD]["model_path"]])
    return engine(model.predict, audio)


def pocket_sphinx(audio: np.ndarray) -> Engine:
    from pocketsphinx import Decoder

    decoder = Decoder(keyphrase=KEYWORD, loglevel="FATAL")
    decoder.start_utt()

    def process(chunk: bytes) -> None:
        decoder.process_raw(chunk)
        if decoder.hyp():
            decoder.end_utt()
            decoder.start_utt()

    return engine(process, audio, np.ndarray.tobytes)


PEERS = {
    "Porcupine 1.9.5, C call": porcupine_c,
    "Porcupine 1.9.5, Python API": porcupine_python,
    "microWakeWord": micro_wake_word,
    "openWakeWord 0.4.0": open_wake_word,
    "PocketSphinx": pocket_sphinx,
}


def flat_out(engine: Engine, seconds: float) -> float:
    """CPU milliseconds for each second of audio."""
    (chunks, duration), process = engine.take(seconds), engine.process
    start = time.process_time()
    for chunk in chunks:
        process(chunk)
    return (time.process_time() - start) * 1000 / duration


def real_time(engine: Engine, seconds: float) -> float:
    """The same, asleep between chunks. The cost of waking and of reading the clock is left out."""
    (chunks, duration), used, due = engine.take(seconds), 0.0, time.perf_counter()
    for chunk in chunks:
        due += CHUNK / RATE
        time.sleep(max(0, due - time.perf_counter()))
        time.process_time()  # the first reading after a sleep is slow
        before, start = time.process_time(), time.process_time()
        engine.process(chunk)
        used += time.process_time() - start - (start - before)
    return used * 1000 / duration


def in_turn(engines: dict[str, Engine], measure: Callable[[Engine], float], rounds: int) -> dict[str, list[float]]:
    costs: dict[str, list[float]] = {name: [] for name in engines}
    for _ in range(rounds):
        for name, engine in engines.items():
            costs[name].append(measure(engine))
    return costs


def cells(costs: dict[str, list[float]], name: str) -> str:
    own, fastest = costs[name], min(median(costs[peer]) for peer in PEERS)
    return f"{median(own):.2f} ({min(own):.2f} to {max(own):.2f}) | {fastest / median(own):.2f}×"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--audio", type=Path, default=SPEECH, help="speech, whose first minute is played in a loop")
    parser.add_argument("--models", nargs="+", default=["default", "tiny"])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--flat-out-seconds", type=float, default=30, help="of audio, for each engine in each round")
    parser.add_argument("--real-time-seconds", type=float, default=3, help="likewise")
    options = parser.parse_args()

    audio = (kws.read_audio(options.audio)[: LONGEST_SECONDS * RATE].clip(-1, 1) * 32767).astype(np.int16)
    forms = {"int16 arrays": np.asarray, "bytes": np.ndarray.tobytes}
    engines = {
        f"kws, {model}, {form}": engine(kws.Detector(KEYWORD, model=model).process, audio, convert)
        for model in options.models
        for form, convert in forms.items()
    }
    engines |= {name: make(audio) for name, make in PEERS.items()}
    in_turn(engines, partial(flat_out, seconds=WARM_UP_SECONDS), 1)
    busy = in_turn(engines, partial(flat_out, seconds=options.flat_out_seconds), options.rounds)
    paced = in_turn(engines, partial(real_time, seconds=options.real_time_seconds), options.rounds)

    print(f"CPU ms a second of audio: the median and range of {options.rounds} rounds. {describe_machine()}.\n")
    print("| Engine | Flat out | Speed against the fastest peer | Real-time pace | Speed against it |")
    print("|---|--:|--:|--:|--:|")
    for name in engines:
        print(f"| {name} | {cells(busy, name)} | {cells(paced, name)} |")


if __name__ == "__main__":
    main()
