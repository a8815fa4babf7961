"""Finding audio files and reading them, whole or as a stream."""

import io
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from kws_runtime.audio.channels import Samples
from kws_runtime.audio.conversion import MAX_RATE, MIN_RATE, RawFormat
from kws_runtime.audio.decoding import Decoder
from kws_runtime.audio.source import Source, is_pipe
from kws_runtime.errors import AudioError

SUFFIXES = {
    *(".3gp", ".aac", ".aif", ".aifc", ".aiff", ".amr", ".au", ".caf", ".flac", ".m4a", ".m4b", ".mka", ".mkv"),
    *(".mov", ".mp3", ".mp4", ".oga", ".ogg", ".opus", ".sph", ".w64", ".wav", ".weba", ".webm", ".wma", ".wv"),
    *(".m4v", ".ogv", ".rf64", ".3g2", ".3ga", ".adts", ".asf", ".awb", ".bwf", ".m4r", ".mp2", ".mpga", ".ogx"),
    *(".snd", ".spx", ".wave", ".wmv"),
    # These cannot be read, and are listed so that a scan says that it left them out.
    *(".ac3", ".ape", ".avi", ".flv", ".m2ts", ".mpeg", ".mpg", ".mxf", ".vob"),
}
RAW_SUFFIXES = {".pcm", ".raw"}


def find_audio(paths: Iterable[str | Path], on_error: Callable[[AudioError], object] | None = None) -> list[Path]:
    """`paths`, with each folder replaced by the audio files under it in name order. Hidden ones are skipped.

    Links are followed, and no folder is listed twice. One that cannot be read goes to `on_error`, or raises AudioError.
    """
    found: list[Path] = []
    seen: set[Path] = set()
    for path in map(Path, paths):
        found += _walk(path, seen, on_error) if os.path.isdir(path) else [path]  # noqa: PTH112 (it never raises)
    return found


def read_audio(path: str | Path, sample_rate: int = 16000, channel: int | None = None) -> Samples:
    """A whole file as one channel of float32. Raises AudioError unless all of it can be read."""
    if not MIN_RATE <= sample_rate <= MAX_RATE:
        raise AudioError(f"The sample rate must be from {MIN_RATE} to {MAX_RATE} Hz, not {sample_rate}.")
    return np.concatenate([np.zeros(0, np.float32), *stream_audio(path, sample_rate, channel)])


def stream_audio(
    source: str | Path | io.BufferedIOBase,
    sample_rate: int = 16000,
    channel: int | None = None,
    raw: RawFormat | None = None,
    on_guess: Callable[[str], object] = lambda message: None,
) -> Iterator[Samples]:
    """Blocks of one channel from a path or an open binary file, in constant memory.

    A file that is cut off or damaged gives all that can be read, and then raises AudioError.
    `raw` describes an open file, a named pipe or a .raw or .pcm file that turns out to have no header,
    and `on_guess` is told if it is used without having been stated.
    """
    is_path = isinstance(source, str | Path)
    name = str(source) if is_path else "The input"
    try:
        with Path(source).open("rb") if isinstance(source, str | Path) else nullcontext(source) as file:
            if is_path and not is_pipe(file) and Path(name).suffix.lower() not in RAW_SUFFIXES:
                raw = None
            decoder = Decoder(Source(file), sample_rate, channel, raw, lambda guess: on_guess(f"{name} {guess}"))
            yield from filter(len, decoder)
    except AudioError as error:
        raise AudioError(f"{name} {error}") from None
    except OSError as error:
        raise AudioError(f"{name} cannot be read: {error.strerror or error}.") from None


def _walk(root: Path, seen: set[Path], on_error: Callable[[AudioError], object] | None) -> Iterator[Path]:
    waiting: list[os.DirEntry[str] | Path] = [root]
    while waiting:
        path = Path(entry := waiting.pop())
        try:
            if not entry.is_dir():
                if path.suffix.lower() in SUFFIXES and (entry.is_file() or entry.is_symlink()):
                    yield path
            elif (real := path.resolve()) not in seen:
                seen.add(real)
                inside = (child for child in os.scandir(path) if not child.name.startswith("."))
                waiting += sorted(inside, key=lambda child: child.name, reverse=True)
        except OSError as error:
            problem = AudioError(f"{path} cannot be read: {error.strerror}.")
            if on_error is None:
                raise problem from None
            on_error(problem)
