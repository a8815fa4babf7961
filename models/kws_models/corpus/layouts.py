"""Finding recordings, their text and their speakers in the layouts that corpora are published in."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from kws_models.corpus.split import HELD_OUT_PERCENT, hold_out, percentile
from kws_models.corpus.store import Recording
from kws_runtime.audio.files import find_audio
from kws_runtime.errors import KwsError
from kws_runtime.files import read_text

COLUMN_NAMES = {
    "audio": ("audio", "path", "filename", "file"),
    "text": ("text", "sentence", "transcript"),
    "speaker": ("speaker", "client_id"),
    "group": ("group", "gender"),
}


def read_source(source: Path) -> list[Recording]:
    """Every recording of a corpus folder or a manifest, with some speakers held out."""
    source = source.resolve()
    if source.is_file():
        found = list(_manifest(source, source.parent))
    elif source.is_dir():
        found = next((recordings for layout in LAYOUTS if (recordings := list(layout(source)))), [])
    else:
        raise KwsError(f"{source} does not exist. Give a corpus folder, a manifest or the name of a download.")
    if not found:
        raise KwsError(f"{source} has no speech in a layout that kws reads. See docs/training.md for the layouts.")
    return hold_out([replace(recording, source=source.stem) for recording in found])


def _manifest(path: Path, audio_folder: Path) -> Iterator[Recording]:
    """A table with a header row, separated by tabs, commas or semicolons."""
    lines = read_text(path).split("\n")
    for skipped, line in enumerate(lines[:20]):
        delimiter = max("\t,;", key=line.count)
        names = [name.strip(' "').lower() for name in line.split(delimiter)]
        columns = {
            field: names.index(alias) for field, aliases in COLUMN_NAMES.items() for alias in aliases if alias in names
        }
        if {"audio", "text"} <= columns.keys():
            body = io.StringIO("\n".join(lines[skipped + 1 :]))
            break
    else:
        raise KwsError(f"{path} needs a header row that names the columns audio and text (and, if known, speaker).")
    # Common Voice leaves quotation marks in its sentences unescaped.
    reader = csv.reader(body, delimiter=delimiter, quoting=csv.QUOTE_NONE if delimiter == "\t" else csv.QUOTE_MINIMAL)
    for number, row in enumerate(reader, skipped + 2):
        if any(cell.strip() for cell in row[len(names) :]):
            raise KwsError(f"{path}, line {number}, has more cells than the header. Put its text in quotation marks.")
        cells = {field: row[index].strip().strip('"') for field, index in columns.items() if index < len(row)}
        if (audio := cells.pop("audio", "")).strip("`"):
            yield Recording(str(audio_folder / audio.replace("\\", "/")), **cells)  # type: ignore[arg-type]


def _pairs(path: Path) -> dict[str, str]:
    """Lines of a key, white space and a value."""
    rows = (line.split(None, 1) for line in read_text(path).splitlines()) if path.exists() else ()
    return {row[0]: row[1].strip() for row in rows if len(row) == 2}


def _common_voice(folder: Path) -> Iterator[Recording]:
    for validated in sorted(folder.rglob("validated.tsv")):
        clips = validated.with_name("clips")
        tables = {
            name: {recording.path: recording for recording in _manifest(table, clips)}
            for name in ("validated", "other", "invalidated")
            if (table := validated.with_stem(name)).exists()
        }
        known = tables.get("other", {}) | tables["validated"]
        for path in map(str, find_audio([clips])):
            if path not in tables.get("invalidated", {}):
                yield known.get(path, Recording(path))


def _librispeech(folder: Path) -> Iterator[Recording]:
    texts = {name: text for file in folder.rglob("[0-9]*.trans.txt") for name, text in _pairs(file).items()}
    for path in sorted(folder.rglob("*.flac")):
        if match := re.fullmatch(r"(\d+)-\d+-\d+", path.stem):
            yield Recording(str(path), texts.get(path.stem, ""), f"librispeech/{match[1]}")


def _speech_commands(folder: Path) -> Iterator[Recording]:
    """Leaves out the official test speakers, and takes once a clip that two copies hold."""
    for path in {(path.parent.name, path.name): path for path in sorted(folder.rglob("[!.]*_nohash_*.wav"))}.values():
        recording = Recording(str(path), path.parent.name, "speech-commands/" + path.name.partition("_")[0])
        if not HELD_OUT_PERCENT <= percentile(recording.speaker) < 2 * HELD_OUT_PERCENT:
            yield recording


def _kaldi(folder: Path) -> Iterator[Recording]:
    for listing in sorted(folder.rglob("wav.scp")):
        names = ("text", "utt2spk", "spk2gender", "spk2age")
        texts, speakers, genders, ages = (_pairs(listing.with_name(name)) for name in names)
        for name, path in _pairs(listing).items():
            speaker = speakers.get(name, "")
            group = {"m": "male", "f": "female"}.get(genders.get(speaker, ""), "")
            group = "child" if int(ages.get(speaker, 99)) < 16 else group
            yield Recording(str(folder / path), texts.get(name, ""), speaker and f"{folder.name}/{speaker}", group)


def _sphinx(folder: Path) -> Iterator[Recording]:
    for listing in sorted(folder.glob("etc/*.fileids")):
        lines = read_text(listing.with_suffix(".transcription")).splitlines()
        for name, line in zip(read_text(listing).split(), lines, strict=False):
            path = folder / "wav" / f"{name}.wav"
            yield Recording(str(path), re.sub(r"</?s>|\(.*\)", "", line).strip(), f"{folder.name}/{path.parent.name}")


def _festvox(folder: Path) -> Iterator[Recording]:
    prompts = "".join(read_text(file) for name in ("txt.done.data", "cmuarctic.data") for file in folder.rglob(name))
    texts = dict(re.findall(r'\( *(\S+) "(.*)" *\)', prompts))
    for path in sorted(folder.rglob("*.wav")):
        if path.stem in texts:
            voice = path.parent.parent if path.parent.name == "wav" else path.parent
            yield Recording(str(path), texts[path.stem], f"{folder.name}/{voice.name}")


def _text_beside_audio(folder: Path) -> Iterator[Recording]:
    for path in find_audio([folder]):
        text = path.with_suffix(".txt")
        yield Recording(str(path), read_text(text).strip() if text.exists() else "")


LAYOUTS: tuple[Callable[[Path], Iterator[Recording]], ...] = (
    _common_voice,
    _librispeech,
    _speech_commands,
    _kaldi,
    _sphinx,
    _festvox,
    _text_beside_audio,
)
