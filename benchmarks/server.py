"""Measures `kws serve` on one core, over loopback: delay and CPU with live streams, and memory over a long life.

python benchmarks/server.py --peer PYTHON   # one that has wyoming-openwakeword; needs Linux and a quiet machine
python benchmarks/server.py --quick
"""

import argparse
import heapq
import os
import select
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from wyoming.audio import AudioChunk, AudioStart
from wyoming.event import Event, read_event
from wyoming.info import Describe
from wyoming.wake import Detect

from kws.server.wire import EventReader, encode
from kws_runtime.audio.files import read_audio

EXAMPLE = Path(__file__).parents[1] / "examples/hey-computer.wav"
RATE, BYTES_A_MILLISECOND = 16000, 32
PATTERN_MILLISECONDS = 3200  # one utterance in each; a whole number of chunks
CHUNK_MILLISECONDS = (10, 64)  # as Home Assistant and wyoming-satellite send them
WARM_UP_SECONDS, PATIENCE_SECONDS = 1, 30
CORES = sorted(os.sched_getaffinity(0))


class Program(NamedTuple):
    name: str
    command: list[str]
    keyword: str


class Server(NamedTuple):
    pid: int
    port: int
    keyword: str

    def connect(self) -> socket.socket:
        client = socket.create_connection(("127.0.0.1", self.port), PATIENCE_SECONDS)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.sendall(encode(Detect([self.keyword]).event()) + encode(AudioStart(RATE, 2, 1).event()))
        return client

    def cpu_seconds(self) -> float:
        threads = Path(f"/proc/{self.pid}/task").iterdir()
        return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9

    def megabytes(self) -> float:
        return int(Path(f"/proc/{self.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def kws_program(model: str) -> Program:
    return Program("kws", [sys.executable, "-m", "kws", "serve", "hey computer", "--model", model], "hey computer")


def peer_program(python: str) -> Program:
    script = "from importlib.metadata import version; print(version('wyoming-openwakeword'))"
    release = subprocess.check_output([python, "-c", script], text=True).strip()
    # With its version left off, the name makes the peer start another thread for each connection.
    return Program(f"wyoming-openwakeword {release}", [python, "-m", "wyoming_openwakeword"], "hey_jarvis_v0.1")


@contextmanager
def started(program: Program) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["taskset", "-c", str(CORES[-1]), *program.command, "--uri", f"tcp://127.0.0.1:{port}"]
    process = subprocess.Popen(command)
    try:
        server, deadline = Server(process.pid, port, program.keyword), time.monotonic() + PATIENCE_SECONDS
        while not is_ready(server):
            if process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{program.name} did not start.")
            time.sleep(0.1)
        yield server
    finally:
        process.kill()
        process.wait()


def is_ready(server: Server) -> bool:
    try:
        with server.connect() as client:
            return settle(client) == 0
    except ConnectionRefusedError:
        return False


def settle(client: socket.socket) -> int:
    """Wait until the server has read all that was sent, and count its detections."""
    client.sendall(encode(Describe().event()))
    with client.makefile("rb") as replies:
        detections = 0
        while (event := read_event(replies)) and event.type == "detection":
            detections += 1
    if event is None or event.type != "info":
        sys.exit(f"The server answered {event}.")
    return detections


def make_pattern() -> bytes:
    samples = np.random.default_rng(0).normal(0, 0.002, PATTERN_MILLISECONDS * RATE // 1000)
    speech = read_audio(EXAMPLE, RATE)[: len(samples)]
    samples[: len(speech)] += speech
    return (samples * 32767).astype("<i2").tobytes()


def chunk_event(pattern: bytes, timestamp: int, milliseconds: int) -> Event:
    start = timestamp * BYTES_A_MILLISECOND % len(pattern)
    return AudioChunk(RATE, 2, 1, pattern[start : start + milliseconds * BYTES_A_MILLISECOND], timestamp).event()


def as_written(event: Event) -> list[bytes]:
    """The three writes in which the `wyoming` client sends an event."""
    header, _, rest = encode(event).partition(b"\n")
    cut = len(rest) - len(event.payload)
    return [header + b"\n", rest[:cut], rest[cut:]]


def stream_live(server: Server, pattern: bytes, streams: int, milliseconds: int, seconds: int) -> tuple[float, list]:
    """CPU ms a second of audio, and each detection's ms since the chunk that caused it was due to be sent."""
    timestamps = range(0, (WARM_UP_SECONDS + seconds) * 1000, milliseconds)
    chunks = [as_written(chunk_event(pattern, timestamp, milliseconds)) for timestamp in timestamps]
    with ExitStack() as stack:
        clients = [stack.enter_context(server.connect()) for _ in range(streams)]
        for client in clients:
            settle(client)
        offsets = np.random.default_rng(0).uniform(0, WARM_UP_SECONDS, streams).tolist()
        began = time.monotonic()
        starts = {client: began + offset for client, offset in zip(clients, offsets, strict=True)}
        replies = Replies(starts)
        queue = sorted((starts[client], index, 0) for index, client in enumerate(clients))
        before, sent = None, 0
        while queue:
            due, index, number = heapq.heappop(queue)
            replies.collect_until(due)
            if before is None and due > began + WARM_UP_SECONDS:
                before, sent = server.cpu_seconds(), 0
            for part in chunks[number]:
                clients[index].sendall(part)
            sent += 1
            if number + 1 < len(chunks):
                heapq.heappush(queue, (due + milliseconds / 1000, index, number + 1))
        # A server that has fallen behind must not seem cheap for the audio that it has yet to hear.
        for client in clients:
            client.sendall(encode(Describe().event()))
        while replies.caught_up < streams:
            replies.collect_until(time.monotonic() + 0.3)
        return (server.cpu_seconds() - before) * 1e6 / (sent * milliseconds), replies.delays


class Replies:
    def __init__(self, starts: dict[socket.socket, float]) -> None:
        self.delays: list[float] = []
        self.caught_up = 0
        self._streams = {client.fileno(): (client, start, EventReader()) for client, start in starts.items()}
        self._poll = select.epoll()
        for number in self._streams:
            self._poll.register(number, select.EPOLLIN)

    def collect_until(self, moment: float) -> None:
        while True:
            for number, _ in self._poll.poll(max(0, moment - time.monotonic())):
                self._receive(*self._streams[number])
            if time.monotonic() >= moment:
                return

    def _receive(self, client: socket.socket, start: float, reader: EventReader) -> None:
        if not (data := client.recv(65536)):
            sys.exit("The server closed a stream.")
        reader.feed(data)
        for event in iter(reader.next_event, None):
            if event.type == "detection":
                self.delays.append((time.monotonic() - start) * 1000 - event.data["timestamp"])
            elif event.type == "info":
                self.caught_up += 1
            else:
                sys.exit(f"The server answered {event}.")


def live_table(loads: list[tuple[Program, list[int]]], pattern: bytes, seconds: int) -> Iterator[str]:
    yield "| Server | Streams | Chunk, ms | CPU, ms a second a stream | Detections | Added delay, ms: median / p99 |"
    yield "|---|---|---|---|---|---|"
    for program, counts in loads:
        with started(program) as server:
            for streams in counts:
                for milliseconds in CHUNK_MILLISECONDS:
                    cpu, delays = stream_live(server, pattern, streams, milliseconds, seconds)
                    delay = "{:.1f} / {:.1f}".format(*np.percentile(delays, [50, 99])) if delays else "n/a"
                    yield f"| {program.name} | {streams} | {milliseconds} | {cpu:.2f} | {len(delays)} | {delay} |"


def memory_table(program: Program, pattern: bytes, reconnects: int, hours: float) -> Iterator[str]:
    yield "| Resident memory, MB | At the start | After a tenth | After half | At the end |"
    yield "|---|---|---|---|---|"
    with started(program) as server:
        sizes, audio = [server.megabytes()], encode(chunk_event(pattern, 0, 250))
        for _ in range(10):
            for _ in range(reconnects // 10):
                with server.connect() as client:
                    client.sendall(audio)
                    settle(client)
            sizes.append(server.megabytes())
        yield memory_row(f"{reconnects:,} reconnects, each with audio", sizes)
        sizes, detections, audio = sizes[-1:], 0, encode(chunk_event(pattern, 0, PATTERN_MILLISECONDS))
        with server.connect() as client:
            for _ in range(10):
                for number in range(round(hours * 360_000 / PATTERN_MILLISECONDS)):
                    client.sendall(audio)
                    if number % 100 == 0:
                        detections += settle(client)
                detections += settle(client)
                sizes.append(server.megabytes())
        yield memory_row(f"Then {hours:g} h of audio on one connection, {detections:,} detections", sizes)


def memory_row(label: str, sizes: list[float]) -> str:
    return f"| {label} | " + " | ".join(f"{sizes[tenths]:.1f}" for tenths in (0, 1, 5, 10)) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer", metavar="PYTHON", help="a Python that has wyoming-openwakeword")
    parser.add_argument("--model", default="default")
    parser.add_argument("--streams", type=int, default=100, choices=range(1, 200), metavar="1..199")
    parser.add_argument("--peer-streams", type=int, default=10, help="few enough for the peer to keep up on one core")
    parser.add_argument("--seconds", type=int, default=8, help="of each row of live streams")
    parser.add_argument("--reconnects", type=int, default=10_000)
    parser.add_argument("--hours", type=float, default=24)
    parser.add_argument("--quick", action="store_true", help="small sizes, unless others are given")
    if parser.parse_args().quick:
        parser.set_defaults(streams=20, peer_streams=2, seconds=2, reconnects=500, hours=0.5)
    options = parser.parse_args()
    os.sched_setaffinity(0, CORES[:-1] or CORES)
    ours, pattern = kws_program(options.model), make_pattern()
    loads = [(ours, [options.streams, options.peer_streams])]
    if options.peer:
        loads.append((peer_program(options.peer), [options.peer_streams]))
    lines = [*live_table(loads, pattern, options.seconds), ""]
    print(*lines, *memory_table(ours, pattern, options.reconnects, options.hours), sep="\n")


if __name__ == "__main__":
    main()
