"""The `.kws` file: a keyword's name, and the templates and pronunciations made from its recordings. It holds no audio.

A template works only with the model that it was fitted to. So the file also carries the default model of its day, for
when the one in use has none. Pronunciations say which keywords are alike, and are listened for if there is no template.
"""

import base64
import json
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from kws_runtime.errors import FileError, KwsError, ModelError
from kws_runtime.files import read_text, replacing
from kws_runtime.keywords.template import Template
from kws_runtime.phones import PHONES, Phones, unstressed

FORMAT_VERSION = 2  # format 1 has no templates, only the English phones, and an earlier model
LARGEST_BYTES = 32 << 20
LONGEST_NAME, MOST_PRONUNCIATIONS, MOST_STATES = 200, 16, 200


def is_name(text: str) -> bool:
    """Names are printed, so none may hold control characters or undecodable bytes."""
    return 0 < len(text) <= LONGEST_NAME and not any(unicodedata.category(each) in ("Cc", "Cs") for each in text)


@dataclass(frozen=True)
class Enrolment:
    name: str
    pronunciations: tuple[Phones, ...]
    threshold: float = 0.5  # at the default sensitivity; scores are calibrated, so it means the same to every model
    graph: bytes = field(default=b"", repr=False)
    templates: Mapping[str, Template] = field(default_factory=dict, repr=False)  # by the hash of a model's encoder

    def save(self, path: Path) -> None:
        spoken = [" ".join(phones) for phones in self.pronunciations]
        fields = {
            "format_version": FORMAT_VERSION,
            "name": self.name,
            "pronunciations": spoken,
            "threshold": self.threshold,
            "templates": {
                encoder: {"weights": each.weights.astype(float).round(5).tolist(), "credit": each.credit}
                for encoder, each in self.templates.items()
            },
            "model": base64.b64encode(self.graph).decode(),
        }
        with replacing(path) as scratch:
            scratch.write_text(json.dumps(fields, ensure_ascii=False) + "\n", encoding="utf-8")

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
            templates = {encoder: _template(**each) for encoder, each in fields.get("templates", {}).items()}
            is_in_range = 0 < threshold < 1
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
            raise damaged from None
        known = isinstance(fields["pronunciations"], list) and all(
            phones and set(map(unstressed, phones)) <= set(PHONES) for phones in pronunciations
        )
        if not (is_name(name) and 0 < len(pronunciations) <= MOST_PRONUNCIATIONS and known and is_in_range):
            raise damaged
        return cls(name, pronunciations, threshold, graph, templates)


def _template(weights: Any, credit: float) -> Template:
    array = np.array(weights, np.float64)
    _, states = array.shape
    if not (1 < states <= MOST_STATES and np.abs(array).max() < 1e6 and 0 <= credit <= 1):
        raise ValueError
    return Template(array.astype(np.float32), credit)
