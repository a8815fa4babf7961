"""Which phrase each recording in a folder says: one phrase for all of them, or a folder a phrase."""

from collections.abc import Sequence
from pathlib import Path

from kws.cli.options import warn
from kws.evaluation.folder_names import folder_phrase, name_key
from kws_runtime.audio.files import find_audio
from kws_runtime.errors import KwsError


def recordings_by_phrase(folder: Path, phrases: Sequence[str]) -> dict[str, list[Path]]:
    """Every phrase with its files. With no `phrases`, the folders inside name them."""
    everything = audio_in([folder])
    folders = sorted(path.name for path in folder.glob("[!.]*") if path.is_dir())
    inside: dict[str, list[Path]] = {name: [] for name in folders}
    for path in everything:
        parts = path.relative_to(folder).parts
        inside.setdefault(parts[0] if len(parts) > 1 else "", []).append(path)
    # Names such as _silence_ are by custom not words.
    phrases = phrases or [folder_phrase(name) for name in inside if name[:1] not in ("", "_")]
    by_key = {name_key(phrase): phrase for phrase in phrases}
    matched = [name for name in inside if name and name_key(name) in by_key]
    audio_in([folder / name for name in matched])
    if not matched and len(phrases) == 1:
        return {phrases[0]: everything}
    if not matched:
        raise KwsError(
            f"It is not clear which phrase each recording in {folder} says. Give one phrase, or put each phrase's "
            f"recordings in a folder named for it, such as {folder / 'lights-on'}."
        )
    if unused := [str(folder / name) for name in inside if inside[name] and name not in matched]:
        warn(f"Not using the recordings in {', '.join(unused)}: only folders named for a phrase count.")
    found: dict[str, list[Path]] = {phrase: [] for phrase in phrases}
    for name in matched:
        found[by_key[name_key(name)]] += inside[name]
    return found


def audio_in(paths: Sequence[Path]) -> list[Path]:
    for path in paths:
        if not find_audio([path]):
            raise KwsError(f"{path} has no audio files in it. Check the path.")
    return find_audio(paths)
