"""Corpora that `kws corpus` can fetch from their publishers."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import pooch

from kws_runtime.errors import KwsError


@dataclass(frozen=True)
class Download:
    url: str
    checksum: str
    gigabytes: float


def _librispeech(part: str, md5: str, gigabytes: float) -> Download:
    return Download(f"https://www.openslr.org/resources/12/{part}.tar.gz", f"md5:{md5}", gigabytes)


DOWNLOADS = {
    "librispeech-dev-clean": _librispeech("dev-clean", "42e2234ba48799c1f50f24a7926300a1", 0.3),
    "librispeech-dev-other": _librispeech("dev-other", "c8d0bcc9cca99d4f8b62fcc847357931", 0.3),
    "librispeech-test-other": _librispeech("test-other", "fb5a50374b501bb3bac4815ee91d3135", 0.3),
    "librispeech-train-clean-100": _librispeech("train-clean-100", "2a93770f6d5c6c964bc36631d331a522", 6.3),
    "librispeech-train-clean-360": _librispeech("train-clean-360", "c0e676e450a7ff2f54aeade5171606fa", 23),
    "librispeech-train-other-500": _librispeech("train-other-500", "d1a0fd59409feb2c614ce4d30c387708", 30),
    "speech-commands": Download(
        "https://storage.googleapis.com/download.tensorflow.org/data/speech_commands_v0.02.tar.gz",
        "sha256:af14739ee7dc311471de98f5f9d2c9191b18aedfe957f4a6ff791c709868ff58",
        2.3,
    ),
}
# What `kws corpus` prepares when it is given no source: 16 hours from 106 readers.
STARTER = ("librispeech-dev-clean", "librispeech-dev-other", "librispeech-test-other")


def download(name: str, folder: Path) -> Path:
    """The folder that holds the corpus `name`, fetched and unpacked unless an earlier run did."""
    entry, unpacked = DOWNLOADS[name], folder / name
    if not unpacked.exists():
        shutil.rmtree(folder / f"{name}.partial", ignore_errors=True)
        partial = pooch.Untar(extract_dir=f"{name}.partial")
        try:
            pooch.retrieve(entry.url, entry.checksum, f"{name}.tar.gz", folder, partial, progressbar=True)
        except (OSError, ValueError) as error:
            raise KwsError(
                f"{entry.url} could not be downloaded ({type(error).__name__}). Check the network and run this "
                "again, or unpack the corpus yourself and give its folder."
            ) from None
        (folder / f"{name}.partial").rename(unpacked)
        (folder / f"{name}.tar.gz").unlink()
    return unpacked
