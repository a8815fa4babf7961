"""Reading users' files, and writing files so that a failure loses nothing."""

import codecs
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kws_runtime.errors import FileError, KwsError

LONGEST_SUFFIX = 16


def read_bytes(path: Path) -> bytes:
    with _explained(path, "read"):
        return path.read_bytes()


def read_text(path: Path) -> str:
    """The text of a UTF-8 or UTF-16 file, with any byte-order mark removed and any line ends."""
    data = read_bytes(path)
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
    """Yield a scratch path with the same suffix, which becomes `path` only if the block succeeds.

    A file that is there keeps its permissions and its owner, and a link keeps pointing to it.
    """
    with _explained(path, "written"):
        if path.is_dir():
            raise KwsError(f"{path} is a folder. Give the name of a file to write.")
        if blocker := next((parent for parent in path.parents if parent.is_file()), None):
            raise KwsError(f"{blocker} is a file, not a folder. Choose another place to write {path.name}.")
        if path.exists() and not path.is_file():  # a device or a pipe must stay one
            yield path
            return
        if path.exists() and not path.stat().st_mode & 0o222:
            raise KwsError(f"{path} is read-only. Make it writable, or choose another name.")
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = target.with_name(f".{os.urandom(6).hex()}{path.suffix[:LONGEST_SUFFIX]}")
        try:
            scratch.touch(0o600 if target.exists() else 0o666, exist_ok=False)
            yield scratch
            if target.exists():
                _copy_access(target, scratch)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def _copy_access(old: Path, new: Path) -> None:
    if sys.platform != "win32":
        status = old.stat()
        with suppress(OSError):  # only root may give a file away
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)
    with suppress(OSError):  # some file systems have no modes
        shutil.copymode(old, new)


@contextmanager
def _explained(path: Path, action: str) -> Iterator[None]:
    try:
        yield
    except (KwsError, BrokenPipeError):
        raise
    except OSError as error:
        reason = error.strerror or str(error)
        problem = FileError(f"{path} cannot be {action}: {reason}.")
        problem.errno, problem.strerror = error.errno, reason
        raise problem from None
