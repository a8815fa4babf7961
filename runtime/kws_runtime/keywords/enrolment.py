"""The `.kws` file: a keyword's name and the pronunciations heard in its recordings. It holds no audio.

Pronunciations work with any model, but best with one that they were fitted to. So the file also carries the
default model of its day, which is used once the bundled one has changed.
"""

import base64
import json
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from kws_runtime.errors import FileError, KwsError, ModelError
from kws_runtime.files import read_text, replacing
from kws_runtime.phones import PHONES, Phones, unstressed

FORMAT_VERSION = 2  # format 1 differs only in having the English phones and an earlier model
LARGEST_BYTES = 32 << 20
LONGEST_NAME, MOST_PRONUNCIATIONS = 200, 16


def is_name(text: str) -> bool:
    """Names are printed, so none may hold control characters or undecodable bytes."""
    return 0 < len(text) <= LONGEST_NAME and not any(unicodedata.category(each) in ("Cc", "Cs") for each in text)


@dataclass(frozen=True)
class Enrolment:
    name: str
    pronunciations: tuple[Phones, ...]
    threshold: float = 0.5  # at the default sensitivity; scores are calibrated, so it means the same to every model
    graph: bytes = field(default=b"", repr=False)

    def save(self, path: Path) -> None:
        spoken = [" ".join(phones) for phones in self.pronunciations]
        fields = {
            "format_version": FORMAT_VERSION,
            "name": self.name,
            "pronunciations": spoken,
            "threshold": self.threshold,
            "model": base64.b64encode(self.graph).decode(),
        }
        with replacing(path) as scratch:
            scratch.write_text(json.dumps(fields, ensure_ascii=False, indent=2) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> "Enrolment":
        damaged = ModelError(f"{path} is damaged, or is not from `kws enroll`. Enrol the keyword again.")
        try:
            fields = json.loads(read_text(path)) if path.stat().st_size <= LARGEST_BYTES else {}
            is_newer = fields["format_version"] > FORMAT_VERSION
        except FileError as error:
            raise ModelError(str(error)) from None
        except (KwsError, ValueError, KeyError, TypeError, RecursionError):
            raise damaged from None
        if is_newer:
            raise ModelError(f"{path} has enrolment format {fields['format_version']}, from a newer kws. Upgrade kws.")
        try:
            name, pronunciations = fields["name"].strip(), tuple(tuple(s.split()) for s in fields["pronunciations"])
            threshold, graph = fields["threshold"], base64.b64decode(fields.get("model", ""), validate=True)
            is_in_range = 0 < threshold < 1
        except (AttributeError, KeyError, TypeError, ValueError):
            raise damaged from None
        known = isinstance(fields["pronunciations"], list) and all(
            phones and set(map(unstressed, phones)) <= set(PHONES) for phones in pronunciations
        )
        if not (is_name(name) and 0 < len(pronunciations) <= MOST_PRONUNCIATIONS and known and is_in_range):
            raise damaged
        return cls(name, pronunciations, threshold, graph)
