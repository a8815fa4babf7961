"""Finding recordings, their text and their speakers in the layouts that corpora are published in."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from kws_models.corpus.split import HELD_OUT_PERCENT, hold_out, percentile
from kws_models.corpus.store import Recording
from kws_runtime.audio.files import SUFFIXES, find_audio
from kws_runtime.errors import KwsError
from kws_runtime.files import read_text

COLUMN_NAMES = {
    "audio": ("audio", "path", "filename", "file"),
    "text": ("text", "sentence", "transcript"),
    "speaker": ("speaker", "client_id"),
    "group": ("group", "gender"),
    "language": ("language", "locale"),
}
LANGUAGE_CODES = {
    **{"dutch": "nl", "english": "en", "french": "fr", "german": "de"},
    **{"italian": "it", "polish": "pl", "portuguese": "pt", "spanish": "es"},
}
GROUPS = {"m": "male", "f": "female"}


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
            if times := {"start", "end", "offset", "start_time", "end_time"}.intersection(names):
                raise KwsError(f"{path} has the column {min(times)}, but a row must be a whole file. Cut them first.")
            rows = _rows(path, lines, skipped + 1, delimiter)
            break
    else:
        raise KwsError(f"{path} needs a header row that names the columns audio and text (and, if known, speaker).")
    for number, row in rows:
        if any(cell.strip() for cell in row[len(names) :]):
            raise KwsError(f"{path}, line {number}, has more cells than the header. Put its text in quotation marks.")
        cells = {field: row[index].strip().strip('"') for field, index in columns.items() if index < len(row)}
        if (audio := cells.pop("audio", "")).strip("`"):
            cells["language"] = base_language(cells.get("language") or "en", f"{path}, line {number},")
            yield Recording(str(audio_folder / audio.replace("\\", "/")), **cells)  # type: ignore[arg-type]


def _rows(path: Path, lines: list[str], start: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The rows from `lines[start]` on, each with the number of its first line."""
    # Common Voice leaves quotation marks in its sentences unescaped.
    quoting: Any = csv.QUOTE_NONE if delimiter == "\t" else csv.QUOTE_MINIMAL
    reader = csv.reader((line + "\n" for line in [*lines[start:], ""]), delimiter=delimiter, quoting=quoting)
    number = start + 1
    with suppress(csv.Error):  # a cell has grown too long
        for row in reader:
            # A cell may hold a line break, but not the next recording or the end of the file.
            last = start + reader.line_num
            later = (cell for line in lines[number:last] for cell in line.split(delimiter))
            if any(Path(cell.strip(' "')).suffix.lower() in SUFFIXES for cell in later) or number <= len(lines) < last:
                break
            yield number, row
            number = last + 1
        else:
            return
    raise KwsError(f"{path}, line {number}, has a quotation mark that is not closed. Close it, or remove it.")


def base_language(name: str, place: str) -> str:
    """pt-BR, pt_BR and Portuguese are all pt."""
    code = LANGUAGE_CODES.get(name.lower()) or re.split("[-_]", name.lower())[0]
    if not re.fullmatch("[a-z]{2,3}", code):
        raise KwsError(f"{place} has the language {name!r}. Give a code, such as en or pt-BR.")
    return code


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
        language = next((recording.language for recording in known.values()), "en")
        for path in map(str, find_audio([clips])):
            if path not in tables.get("invalidated", {}):
                yield known.get(path, Recording(path, language=language))


def _librispeech(folder: Path) -> Iterator[Recording]:
    texts = {name: text for file in folder.rglob("[0-9]*.trans.txt") for name, text in _pairs(file).items()}
    for path in sorted(folder.rglob("*.flac")):
        if match := re.fullmatch(r"(\d+)-\d+-\d+", path.stem):
            yield Recording(str(path), texts.get(path.stem, ""), f"librispeech/{match[1]}")


def _multilingual_librispeech(folder: Path) -> Iterator[Recording]:
    for listing in sorted(folder.rglob("transcripts.txt")):
        texts, audio = _pairs(listing), listing.with_name("audio")
        paths = [path for path in find_audio([audio]) if re.fullmatch(r"\d+_\d+_\d+", path.stem)]
        if not paths:
            continue
        names = re.findall(r"mls[_-]([a-z]+)", str(listing).lower())
        if not names or names[-1] not in LANGUAGE_CODES:
            raise KwsError(f"The language of {listing} is not clear. Keep it in a folder named such as mls_german.")
        readers = listing.parent.with_name("metainfo.txt")
        genders = dict(re.findall(r"^\s*(\d+)\s*\|\s*(\w)", read_text(readers), re.M)) if readers.exists() else {}
        for path in paths:
            speaker = path.stem.partition("_")[0]
            group, language = GROUPS.get(genders.get(speaker, "").lower(), ""), LANGUAGE_CODES[names[-1]]
            yield Recording(str(path), texts.get(path.stem, ""), f"mls/{speaker}", group, language=language)


def _speech_commands(folder: Path) -> Iterator[Recording]:
    """Leaves out the official test speakers, and takes once a clip that two copies hold."""
    for path in {(path.parent.name, path.name): path for path in sorted(folder.rglob("[!.]*_nohash_*.wav"))}.values():
        recording = Recording(str(path), path.parent.name, "speech-commands/" + path.name.partition("_")[0])
        if not HELD_OUT_PERCENT <= percentile(recording.speaker) < 2 * HELD_OUT_PERCENT:
            yield recording


def _kaldi(folder: Path) -> Iterator[Recording]:
    for listing in sorted(folder.rglob("wav.scp")):
        if (segments := listing.with_name("segments")).exists():
            raise KwsError(
                f"{segments} divides recordings into utterances, which kws does not do. Cut each into a file of its "
                "own, as Kaldi's extract-segments does, and list those in wav.scp."
            )
        names = ("text", "utt2spk", "spk2gender", "spk2age")
        texts, speakers, genders, ages = (_pairs(listing.with_name(name)) for name in names)
        for name, path in _pairs(listing).items():
            speaker = speakers.get(name, "")
            group = GROUPS.get(genders.get(speaker, ""), "")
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
    _multilingual_librispeech,
    _librispeech,
    _speech_commands,
    _kaldi,
    _sphinx,
    _festvox,
    _text_beside_audio,
)
