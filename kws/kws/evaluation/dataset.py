"""Which recordings belong to which keyword and condition, from the names of their folders."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kws.evaluation.folder_names import folder_phrase, name_key
from kws_runtime.audio.files import find_audio
from kws_runtime.errors import AudioError, KwsError

BACKGROUND = "background"

Groups = dict[tuple[str, str], list[Path]]  # the recordings of each (keyword, condition), in playing order


@dataclass(frozen=True)
class Dataset:
    recordings: dict[Path, list[Path]]  # under each folder that was given
    background: list[Path]
    problems: list[str]  # folders that could not be listed

    @classmethod
    def find(cls, folders: Sequence[Path], background: Sequence[Path]) -> "Dataset":
        """`background` takes the place of the folders' own."""
        own = [child for folder in folders for child in sorted(folder.iterdir()) if _is_background(child)]
        own += filter(_is_background, folders)
        errors: list[AudioError] = []
        played = _unique(find_audio(background or own, errors.append))
        if (background or own) and not played:
            raise KwsError(f"{(background or own)[0]} holds no audio files.")
        taken, recordings = {os.path.realpath(path) for path in (*played, *find_audio(own, lambda _: None))}, {}
        for folder in _unique(folder for folder in folders if folder not in own):
            found = find_audio([folder], errors.append)
            if not found:
                raise KwsError(f"{folder} holds no audio files.")
            if spoken := [path for path in found if os.path.realpath(path) not in taken]:
                recordings[folder] = spoken
        if not (recordings or played):
            raise KwsError("Give a folder of recordings of a phrase, or --background, or both.")
        return cls(recordings, played, list(dict.fromkeys(map(str, errors))))

    def phrases(self) -> list[str]:
        """The phrases that the folders are named for."""
        if not self.recordings:
            raise KwsError('Say whose false alarms to count, such as: -k "hey computer"')
        phrases: dict[str, str] = {}
        for folder, paths in self.recordings.items():
            for path in paths:
                if path.parent == folder:
                    raise KwsError(f'Say what is spoken in {folder}, such as: -k "hey computer"')
                phrases.setdefault(name_key(path.parent.name), folder_phrase(path.parent.name))
        return list(phrases.values())

    def groups(self, keywords: Sequence[str]) -> Groups:
        """Each keyword has the folders named for it, and a folder's condition is the name of the one above."""
        groups: Groups = {}
        for folder, paths in self.recordings.items():
            found = _named_groups(folder, paths, keywords) or _unnamed_group(folder, paths, keywords)
            for group, recordings in found.items():
                groups[group] = _unique([*groups.get(group, []), *recordings])
        return groups


def _named_groups(folder: Path, paths: list[Path], keywords: Sequence[str]) -> Groups:
    named: dict[str, list[str]] = {}
    for keyword in keywords:
        named.setdefault(name_key(keyword), []).append(keyword)
    groups: Groups = {}
    whole = _absolute(folder)
    for path in paths:
        names = [whole.parent.name, whole.name, *path.relative_to(folder).parts[:-1]]
        if places := [place for place in range(1, len(names)) if name_key(names[place]) in named]:
            # Unnamed folders below the phrase's, such as one for each speaker, are played together.
            for keyword in named[name_key(names[places[-1]])]:
                groups.setdefault((keyword, names[places[-1] - 1]), []).append(path)
    return groups


def _unnamed_group(folder: Path, paths: list[Path], keywords: Sequence[str]) -> Groups:
    """One keyword has all of a plain folder, whatever its name. Several subfolders may be several phrases."""
    parents = {path.parent for path in paths}
    if len(keywords) > 1 or (len(parents) > 1 and folder not in parents):
        raise KwsError(
            f"No folder in {folder} is named for {' or '.join(map(repr, keywords[:5]))}. Name each phrase's folder "
            "for its keyword, or give one keyword and the folders that hold its recordings."
        )
    return {(keywords[0], _absolute(folder).name): paths}


def _is_background(path: Path) -> bool:
    return path.name.casefold() == BACKGROUND and path.is_dir()


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its own name)


def _unique(paths: Iterable[Path]) -> list[Path]:
    return list({_absolute(path): path for path in paths}.values())
