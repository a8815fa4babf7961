"""A keyword set: what typing, enrolling and training make, and what the detector, export and evaluation take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from kws_runtime.errors import KeywordError
from kws_runtime.keywords.tables import TABLES, Tables, join_tables
from kws_runtime.keywords.tokens import Spoken, tokenise_variants
from kws_runtime.model.file import Model, damaged
from kws_runtime.model.protobuf import Shapes, edited, read_constants
from kws_runtime.model.session import Session, open_session
from kws_runtime.phones import unstressed
from kws_runtime.steps import STEP_LENGTH

MOST_PHONES = 60
# A typed keyword's score is calibrated so that this gives every phrase the same rate of false alarms.
TYPED_THRESHOLD = 0.5


class Keyword(NamedTuple):
    name: str
    threshold: float = TYPED_THRESHOLD  # at the default sensitivity
    sounds: tuple[str, ...] = ()  # each pronunciation's phones, without stress and with spaces between
    language: str = "en"

    @classmethod
    def said(cls, name: str, ways: Sequence[Spoken], threshold: float, language: str) -> "Keyword":
        runs = [[unstressed(phone) for word in words for phone in word] for words in ways]
        if max(map(len, runs)) > MOST_PHONES:
            raise KeywordError(f"{name!r} has over {MOST_PHONES} sounds. Use a phrase of a few words.")
        return cls(name, threshold, tuple(dict.fromkeys(map(" ".join, runs))), language)


@dataclass(frozen=True, eq=False)
class KeywordSet:
    """Keywords that one pass of one model scores. It holds no stream's state, so threads can share it."""

    model: Model
    keywords: tuple[Keyword, ...]
    tables: Tables | None  # none for a finished or a legacy model, whose graph runs as it stands

    @classmethod
    def from_pronunciations(cls, model: Model, ways: Mapping[Keyword, Sequence[Spoken]]) -> "KeywordSet":
        """Typed or enrolled keywords, for an open model."""
        return cls(model, tuple(ways), model.tables([tokenise_variants(each, model.phones) for each in ways.values()]))

    @classmethod
    def from_closed(cls, model: Model) -> "KeywordSet":
        """The keywords of a trained or exported file."""
        try:
            columns = [model.field(name) for name in ("keywords", "thresholds", "sounds", "languages")]
            keywords = tuple(Keyword(str(n), float(t), tuple(s), str(g)) for n, t, s, g in zip(*columns, strict=True))
            return cls(model, keywords, Tables(**read_constants(model.graph, TABLES)) if model.has_stages else None)
        except (TypeError, ValueError):
            raise damaged(model.path) from None

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(keyword.name for keyword in self.keywords)

    @property
    def steps_a_call(self) -> int:
        """Its graph takes any multiple of these."""
        return 1 if self.tables else max(int(self.model.field("frame_length")) // STEP_LENGTH, 1)

    def description(self) -> dict[str, list]:
        """The metadata that `from_closed` reads."""
        columns = zip(*self.keywords, strict=True)
        return dict(zip(("keywords", "thresholds", "sounds", "languages"), map(list, columns), strict=True))

    def graph(self, outputs: Sequence[str] = ()) -> bytes:
        """For any number of steps a call, unless there are no tables. `outputs` are more tensors to give."""
        if not self.tables:
            return self.model.graph
        paths = {name: (1, len(self.tables.sources)) for name in self.model.field("stages")["scorer"]["state"]}
        inputs: Shapes = {"samples": [None], **paths}
        given: dict = {
            name: [None] * (1 + (name in ("encoding", "embedding"))) for name in ("scores", "ages", *outputs)
        }
        return edited(self.model.graph, self.tables.inputs(), inputs, given | {f"next_{n}": paths[n] for n in paths})

    def open(self, outputs: Sequence[str] = ()) -> Session:
        return open_session(self.graph(outputs))

    @cached_property
    def session(self) -> Session:
        return self.open()


def joined(sets: Sequence[KeywordSet]) -> list[KeywordSet]:
    """The fewest sets that hold the same keywords: those whose models have the same encoder take one pass."""
    groups: dict[object, list[KeywordSet]] = {}
    for each in sets:
        metadata = each.model.metadata
        groups.setdefault((metadata["encoder"], metadata["arithmetic"]) if each.tables else each, []).append(each)
    return [group[0] if len(group) == 1 else _join(group) for group in groups.values()]


def _join(sets: Sequence[KeywordSet]) -> KeywordSet:
    keywords = tuple(keyword for each in sets for keyword in each.keywords)
    return KeywordSet(sets[0].model, keywords, join_tables([each.tables for each in sets if each.tables]))
