"""Runs a detector over files: one as it streams, or many on all the cores."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kws.cli.options import warn
from kws.cli.output.lines import format_label, printable
from kws_runtime.audio.conversion import RawFormat
from kws_runtime.audio.files import stream_audio
from kws_runtime.detection import Detection
from kws_runtime.detector import Detector
from kws_runtime.errors import AudioError, KwsError
from kws_runtime.files import replacing

if TYPE_CHECKING:
    from kws.cli.output.timeline import Timeline

STDIN = "-"
SECONDS_PER_WORKER = 500  # less audio is scanned in about the time that a process takes to start
WAV_BYTES_PER_SECOND, COMPRESSED_BYTES_PER_SECOND = 32_000, 4_000
FILES_PER_TASK = 16

Finding = Detection | KwsError


@dataclass(frozen=True)
class Scan:
    """One input, and what to write for it."""

    file: str
    channel: int | None = None
    raw: RawFormat | None = None
    plot: Path | None = None
    labels: Path | None = None


def scan_file(detector: Detector, scan: Scan) -> Iterator[Finding]:
    """Each detection as it is found, then any error. The plot and labels cover whatever was read."""
    timeline = None
    if scan.plot:
        from kws.cli.output.timeline import Timeline

        timeline = Timeline(detector)
    detections: list[Detection] = []
    problem: BaseException | None = None
    has_audio = False
    detector.reset()
    try:
        for found in _detect(detector, scan, timeline):
            has_audio = True
            if timeline or scan.labels:
                detections += found
            yield from found
    except (AudioError, KeyboardInterrupt) as error:  # Ctrl-C is how a live pipe ends
        problem = error
    found = detector.flush()
    detections += found
    yield from found
    if has_audio or not problem:
        if scan.labels:
            yield from _attempt(_save_labels, scan.labels, detections)
        if timeline and scan.plot:
            yield from _attempt(timeline.save, scan.plot, scan.file, detections)
    if isinstance(problem, AudioError):
        yield problem
    elif problem:
        raise problem


def _save_labels(path: Path, detections: Sequence[Detection]) -> None:
    with replacing(path) as scratch:
        scratch.write_text("".join(format_label(event) + "\n" for event in detections), encoding="utf-8")


def _attempt(save: Callable[..., None], *arguments: Any) -> Iterator[KwsError]:
    """An output that cannot be written is one error, and the other inputs are still scanned."""
    try:
        save(*arguments)
    except KwsError as error:
        yield error


def _detect(detector: Detector, scan: Scan, timeline: "Timeline | None") -> Iterator[list[Detection]]:
    """The detections in each block."""
    source: Any = sys.stdin.buffer if scan.file == STDIN else scan.file
    for block in stream_audio(source, detector.sample_rate, scan.channel, scan.raw, _warn_of_guess):
        try:
            if timeline:
                scores, found = detector.track(block)
                timeline.add(block, scores)
                yield found
            else:
                yield detector.process(block)
        except AudioError as error:
            raise AudioError(f"{scan.file}: {error}") from None


def _warn_of_guess(guess: str) -> None:
    warn(f"{printable(guess)} If that is wrong, give --encoding, --rate and --channels.")


def count_workers(scans: Sequence[Scan], jobs: int | None) -> int:
    """As many as asked for; or one a core, if there is enough to do. Pipes stay in this process."""
    # Unlike Path's, these never raise.
    present = [scan.file for scan in scans if scan.file == STDIN or os.path.exists(scan.file)]  # noqa: PTH110
    if STDIN in present or not all(map(os.path.isfile, present)):
        return 1
    if jobs is None:
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        seconds = sum(_rough_seconds(Path(file)) for file in present)
        jobs = cores if scans[0].plot else min(cores, seconds // SECONDS_PER_WORKER)
    return max(1, min(jobs, len(scans)))


def _rough_seconds(path: Path) -> int:
    rate = WAV_BYTES_PER_SECOND if path.suffix.lower() == ".wav" else COMPRESSED_BYTES_PER_SECOND
    return 1 + path.stat().st_size // rate


def scan_in_parallel(
    settings: dict[str, Any], scans: Sequence[Scan], workers: int
) -> Generator[list[Finding], None, None]:
    """The findings of each scan in order, from processes that each build `Detector(**settings)`."""
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, (settings,))
    try:
        batch = max(1, min(FILES_PER_TASK, len(scans) // (workers * FILES_PER_TASK)))
        yield from pool.map(_scan_in_worker, scans, chunksize=batch)
    except BaseException as error:
        for process in multiprocessing.active_children():
            process.kill()
        if isinstance(error, BrokenExecutor):
            raise KwsError("A worker process was killed, perhaps for lack of memory. Try --jobs 1.") from None
        raise
    finally:
        pool.shutdown(cancel_futures=True)


_worker_detector: Detector


def _start_worker(settings: dict[str, Any]) -> None:
    global _worker_detector
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    _worker_detector = Detector(**settings)


def _exit_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _scan_in_worker(scan: Scan) -> list[Finding]:
    return list(scan_file(_worker_detector, scan))
