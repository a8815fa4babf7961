"""Reading users' text files, and writing files so that a failure loses nothing."""

import codecs
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kws_runtime.errors import KwsError


def read_text(path: Path) -> str:
    """The text of a UTF-8 or UTF-16 file, with any byte-order mark removed and any line ends."""
    data = path.read_bytes()
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise KwsError(f"{path} is not UTF-8 text. Save it again as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` only if the block succeeds."""
    if path.is_dir():
        raise KwsError(f"{path} is a folder. Give the name of a file to write.")
    if blocker := next((parent for parent in path.parents if parent.is_file()), None):
        raise KwsError(f"{blocker} is a file, not a folder. Choose another place to write {path.name}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
