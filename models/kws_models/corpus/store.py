"""A prepared corpus on disk: append-only arrays that training maps into memory, and their index."""

import json
import os
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from kws_models.nn.frontend import HOP, MELS, SAMPLE_RATE
from kws_runtime.errors import KwsError
from kws_runtime.files import replacing
from kws_runtime.phones import ENGLISH_PHONES, PHONES, unstressed

FORMAT_VERSION = 2  # format 1 has the same arrays, and only the English phones
# Twice the model's window rate, so that training can change the tempo without blurring.
FRAME_HOP = HOP // 2
FRAMES_A_SECOND = SAMPLE_RATE // FRAME_HOP
# A feature is stored in one byte, in steps of this many nepers (0.43 dB).
FEATURE_STEP = 0.1

# An alignment has a row of four bytes a frame.
PHONE, PROGRESS, STARTS, STRESS = range(4)
SILENCE, UNUSABLE = 0, 255  # in PHONE; a phone is 1 + its index in PHONES
PHONE_START, WORD_START = 1, 2  # in STARTS; a word's start is a phone's too


def blank_alignment(frames: int) -> np.ndarray:
    rows = np.zeros((frames, 4), np.uint8)
    rows[:, PHONE] = UNUSABLE
    return rows


def write_phone(rows: np.ndarray, phone: str, starts_word: bool) -> None:
    """Label `rows` as one phone, or as silence if `phone` is empty. PROGRESS runs from 0 to 255 through it."""
    rows[:] = SILENCE
    if phone and len(rows):
        rows[:, PHONE] = 1 + PHONES.index(unstressed(phone))
        rows[:, PROGRESS] = (np.arange(len(rows)) + 0.5) * (256 / len(rows))
        rows[:, STRESS] = phone.endswith(("1", "2"))
        rows[0, STARTS] = WORD_START if starts_word else PHONE_START


@dataclass(frozen=True)
class Recording:
    """One line of the index. Noise has no text. An unknown speaker is the empty string."""

    path: str
    text: str = ""
    speaker: str = ""
    group: str = ""
    source: str = ""
    held_out: bool = False
    frames: int = 0
    language: str = "en"


class FeatureStore:
    """Recordings whose features lie end to end in one file, as (frames, views, MELS) bytes.

    The index line is written last, so an interrupted append is cut off by the next one.
    """

    def __init__(self, stem: Path, views: int) -> None:
        self.views = views
        self._index, self._features = stem.with_suffix(".jsonl"), stem.with_suffix(".features")
        written = self._index.read_bytes() if self._index.exists() else b""
        self._index_bytes = written.rfind(b"\n") + 1
        self.recordings = [Recording(**json.loads(line)) for line in written[: self._index_bytes].splitlines()]
        self.frames = sum(recording.frames for recording in self.recordings)

    def append(self, batch: list[tuple[Recording, np.ndarray]]) -> None:
        lines = _lines([recording for recording, _ in batch])
        _append(self._features, self.frames * self.views * MELS, b"".join(rows.tobytes() for _, rows in batch))
        _append(self._index, self._index_bytes, lines)
        self._index_bytes += len(lines)
        self.recordings += [recording for recording, _ in batch]
        self.frames += sum(recording.frames for recording, _ in batch)

    def relabel(self, recordings: list[Recording]) -> None:
        """Replace the index with one for the same audio."""
        if recordings != self.recordings:
            with replacing(self._index) as scratch:
                self._index_bytes, self.recordings = scratch.write_bytes(_lines(recordings)), recordings

    @property
    def hours(self) -> float:
        return self.frames / FRAMES_A_SECOND / 3600

    def features(self) -> np.ndarray:
        return _mapped(self._features, (self.frames, self.views, MELS))

    def edges(self) -> np.ndarray:
        """Recording i has the frames from edges[i] to edges[i + 1]."""
        return np.cumsum([0, *(recording.frames for recording in self.recordings)])


class Corpus:
    """View 0 of each frame is the recording as it is; the others are it in other rooms and voices."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            header = json.loads((folder / "corpus.json").read_text())
            version, self.views = header["format_version"], header["views"]
            self.phones = tuple(header.get("phones", ENGLISH_PHONES))
        except (OSError, ValueError, KeyError):
            raise KwsError(f"{folder} is not a prepared corpus. Make one with `kws corpus`.") from None
        if version not in (1, FORMAT_VERSION) or self.phones != PHONES[: len(self.phones)]:
            raise KwsError(f"{folder} has corpus format {version}, from a newer kws. Upgrade kws.")
        self._alignment = folder / "speech.alignment"

    @classmethod
    def open_or_create(cls, folder: Path, views: int) -> "Corpus":
        if not (folder / "corpus.json").exists():
            _write_header(folder, views)
        return cls(folder)

    def write_header(self) -> None:
        """Before anything is added, since that may use any phone."""
        _write_header(self.folder, self.views)
        self.phones = PHONES

    @cached_property
    def speech(self) -> FeatureStore:
        return FeatureStore(self.folder / "speech", self.views)

    @cached_property
    def noise(self) -> FeatureStore:
        return FeatureStore(self.folder / "noise", 1)

    def aligned_recordings(self) -> int:
        frames = self._alignment.stat().st_size // 4 if self._alignment.exists() else 0
        return int(np.searchsorted(self.speech.edges(), frames, "right")) - 1

    def forget_alignment(self) -> None:
        self._alignment.unlink(missing_ok=True)

    def write_alignment(self, first_frame: int, rows: np.ndarray) -> None:
        """Replace the alignment from `first_frame` on."""
        _append(self._alignment, first_frame * 4, rows.tobytes())

    def alignment(self) -> np.ndarray:
        if self.aligned_recordings() < len(self.speech.recordings):
            raise KwsError(f"{self.folder} is only partly aligned. Run `kws corpus` on it again to finish.")
        return _mapped(self._alignment, (self.speech.frames, 4))


def _write_header(folder: Path, views: int) -> None:
    with replacing(folder / "corpus.json") as scratch:
        scratch.write_text(json.dumps({"format_version": FORMAT_VERSION, "views": views, "phones": PHONES}))


def _lines(recordings: list[Recording]) -> bytes:
    return "".join(json.dumps(asdict(recording)) + "\n" for recording in recordings).encode()


def _append(path: Path, keep_bytes: int, data: bytes) -> None:
    with path.open("ab") as file:
        file.truncate(keep_bytes)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _mapped(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    if shape[0] == 0:
        return np.zeros(shape, np.uint8)
    try:
        return np.asarray(np.memmap(path, np.uint8, "r", shape=shape))
    except (OSError, ValueError):
        raise KwsError(f"{path} is missing or cut short. Prepare the corpus again in a new folder.") from None
