"""The `.kws` file: a keyword's name and the pronunciations heard in its recordings. It holds no audio.

Pronunciations belong to no one model, so the file works with whichever is in use.
"""

import json
from dataclasses import dataclass
from pathlib import Path

from kws_runtime.errors import KwsError, ModelError
from kws_runtime.files import read_text, replacing
from kws_runtime.phones import PHONES, Phones, unstressed

FORMAT_VERSION = 1
LARGEST_BYTES = 1 << 16


@dataclass(frozen=True)
class Enrolment:
    name: str
    pronunciations: tuple[Phones, ...]

    def save(self, path: Path) -> None:
        spoken = [" ".join(phones) for phones in self.pronunciations]
        fields = {"format_version": FORMAT_VERSION, "name": self.name, "pronunciations": spoken}
        with replacing(path) as scratch:
            scratch.write_text(json.dumps(fields, ensure_ascii=False, indent=2) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> "Enrolment":
        damaged = ModelError(f"{path} is damaged, or is not from `kws enroll`. Enrol the keyword again.")
        try:
            fields = json.loads(read_text(path)) if path.stat().st_size <= LARGEST_BYTES else {}
            is_newer = fields["format_version"] > FORMAT_VERSION
        except (KwsError, ValueError, KeyError, TypeError, RecursionError):
            raise damaged from None
        if is_newer:
            raise ModelError(f"{path} has enrolment format {fields['format_version']}, from a newer kws. Upgrade kws.")
        try:
            name, pronunciations = fields["name"].strip(), tuple(tuple(s.split()) for s in fields["pronunciations"])
        except (AttributeError, KeyError, TypeError):
            raise damaged from None
        known = all(phones and set(map(unstressed, phones)) <= set(PHONES) for phones in pronunciations)
        if not (name and pronunciations and known):
            raise damaged
        return cls(name, pronunciations)
