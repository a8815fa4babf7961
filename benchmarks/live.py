"""Measures the CPU of `kws listen` beside Porcupine with its recorder, in turn, on one virtual microphone.

pip install -r benchmarks/requirements.txt      # and Linux's pulseaudio and pulseaudio-utils
python benchmarks/live.py                       # about 4 minutes, mostly asleep; run it on a quiet machine
python benchmarks/live.py --rounds 1 --seconds 5 --channels 2

Every process and thread of each program counts, from the end of its start-up. Each must then hear its keyword.
"""

import argparse
import os
import pty
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

import kws
from kws.profiling.live import cpu_seconds, descendants
from kws.profiling.measure import describe_machine

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.pulse import VirtualMicrophone, wait_until
from support.speech import clip_path, say

RATE, SETTLING_SECONDS = 16000, 2
KEYWORD = "computer"  # Porcupine has a model for it
PORCUPINE = f"""
import pvporcupine, pvrecorder
porcupine = pvporcupine.create(keywords=["{KEYWORD}"])
recorder = pvrecorder.PvRecorder(porcupine.frame_length)
recorder.start()
print("Listening", flush=True)
while True:
    if porcupine.process(recorder.read()) >= 0:
        print("\\t{KEYWORD}\\t", flush=True)
"""
LISTEN = ["-m", "kws", "listen", KEYWORD]
PEER = "Porcupine 1.9.5 with pvrecorder"


class Program(NamedTuple):
    arguments: list[str]  # for Python
    is_on_terminal: bool = False


PROGRAMS = {
    "`kws listen`": Program(LISTEN),
    "`kws listen` on a terminal, with its meter": Program(LISTEN, is_on_terminal=True),
    PEER: Program(["-c", PORCUPINE]),
}


class Cost(NamedTuple):
    """CPU milliseconds a second."""

    program: float
    server: float


@contextmanager
def running(program: Program, microphone: VirtualMicrophone) -> Iterator[tuple[int, bytearray]]:
    """Its process number, and what it has printed so far."""
    reader, writer = pty.openpty() if program.is_on_terminal else os.pipe()
    printed = bytearray()

    def collect() -> None:
        with suppress(OSError), os.fdopen(reader, "rb", buffering=0) as output:
            while data := output.read(4096):
                printed.extend(data)

    command, env = [sys.executable, *program.arguments], microphone.env | {"TERM": "xterm"}
    with subprocess.Popen(command, env=env, stdout=writer, stderr=writer) as process:
        os.close(writer)
        threading.Thread(target=collect, daemon=True).start()
        try:
            wait_until(lambda: b"Listening" in printed or process.poll() is not None)
            if process.returncode is not None:
                sys.exit(f"A program did not start:\n{printed.decode()}")
            yield process.pid, printed
        finally:
            process.terminate()


def cost_of(processes: list[int], microphone: VirtualMicrophone, speech: np.ndarray) -> Cost:
    def used() -> np.ndarray:
        return np.array([cpu_seconds(processes), cpu_seconds([microphone.server.pid])])

    before, start = used(), time.perf_counter()
    microphone.play(speech)
    return Cost(*(used() - before) * 1000 / (time.perf_counter() - start))


def measure(name: str, microphone: VirtualMicrophone, speech: np.ndarray) -> Cost:
    with running(PROGRAMS[name], microphone) as (pid, printed):
        microphone.play(speech[: SETTLING_SECONDS * RATE])
        cost = cost_of([pid, *descendants(pid)], microphone, speech)
        printed.clear()
        microphone.play(say("hey computer", "hey computer"))
        if f"\t{KEYWORD}\t".encode() not in printed:
            sys.exit(f"{name} did not hear its keyword, so its cost means nothing.")
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--audio", type=Path, default=clip_path("sentence"), help="speech, which is played in a loop")
    parser.add_argument("--seconds", type=float, default=15, help="for each program in each round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--channels", type=int, choices=[1, 2, 6], default=1, help="of the 48 kHz microphone")
    options = parser.parse_args()

    speech = np.resize(kws.read_audio(options.audio), round(options.seconds * RATE))
    costs: dict[str, list[Cost]] = {name: [] for name in PROGRAMS}
    with VirtualMicrophone(48000, options.channels) as microphone:
        playing = cost_of([], microphone, speech).server
        for _ in range(options.rounds):
            for name in PROGRAMS:
                costs[name].append(measure(name, microphone, speech))

    medians = {name: Cost(*np.median(rounds, axis=0) - (0, playing)) for name, rounds in costs.items()}
    peer = medians[PEER]
    print(f"CPU ms a second: the median and range of {options.rounds} rounds. {describe_machine()}.")
    print(f"The sound server's share leaves out the {playing:.1f} that it takes to play the speech to no listener.\n")
    print(
        "| Program | Its processes | Against Porcupine | Sound server's share | With that share | Against Porcupine |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    for name, cost in medians.items():
        spread = f"{cost.program:.1f} ({min(costs[name]).program:.1f} to {max(costs[name]).program:.1f})"
        whole = f"{cost.server:.1f} | {sum(cost):.1f} | {sum(cost) / sum(peer):.2f}×"
        print(f"| {name} | {spread} | {cost.program / peer.program:.2f}× | {whole} |")


if __name__ == "__main__":
    main()
