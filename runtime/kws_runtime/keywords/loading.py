"""From keywords as users give them (phrases, pronunciations, files) to the graphs that listen for them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike, fspath
from pathlib import Path

from kws_runtime.errors import KeywordError, ModelError
from kws_runtime.g2p import pronounce
from kws_runtime.keywords.enrolment import Enrolment
from kws_runtime.keywords.tables import Tables, make_tables
from kws_runtime.keywords.tokens import Tokens, spell_variants
from kws_runtime.model.file import ENROLLING_OUTPUTS, Model, Session, load_model, open_session, parse_model
from kws_runtime.model.protobuf import with_constants
from kws_runtime.phones import ENGLISH_VOWELS as VOWELS
from kws_runtime.phones import Phones

MOST_KEYWORDS, MOST_PHONES = 1000, 60
RELIABLE_PHONES, RELIABLE_SYLLABLES = 6, 2
# A typed keyword's score is calibrated so that this gives every phrase the same rate of false alarms.
TYPED_THRESHOLD = 0.5
MODEL_SUFFIXES, ENROLMENT_SUFFIX = (".onnx", ".ort"), ".kws"

Keyword = str | PathLike[str]


@dataclass(frozen=True)
class Engine:
    """One graph and the keywords that it scores. It holds no stream's state, so threads can share it."""

    model: Model
    tables: Tables | None  # a closed model has its own
    keywords: tuple[str, ...]
    thresholds: tuple[float, ...]  # at the default sensitivity
    advice: tuple[str, ...] = ()

    def closed_graph(self) -> bytes:
        """What `session` runs."""
        graph = self.model.graph
        return with_constants(graph, self.tables.inputs(), ENROLLING_OUTPUTS) if self.tables else graph

    @cached_property
    def session(self) -> Session:
        return open_session(self.closed_graph(), self.tables.sizes()) if self.tables else self.model.session


def load_keywords(keywords: Keyword | Iterable[Keyword], model: Keyword) -> tuple[list[Engine], tuple[str, ...]]:
    """The engines, and the keywords' names in the order given. Typed and enrolled keywords share one engine."""
    given = [keywords] if isinstance(keywords, str | PathLike) or not isinstance(keywords, Iterable) else list(keywords)
    if not 0 < len(given) <= MOST_KEYWORDS:
        raise KeywordError(f'Give from 1 to {MOST_KEYWORDS} keywords, such as "hey computer", not {len(given)}.')
    if not all(isinstance(keyword, str | PathLike) for keyword in given):
        raise KeywordError("Each keyword must be a phrase or the path of a file.")
    engines, thresholds = [], {}
    spelt: dict[bytes, dict[str, list[Tokens]]] = {}  # by the graph that an enrolment brings, or b"" for `model`
    sources: dict[bytes, Path] = {}
    names: list[str] = []
    alternatives: list[tuple[Phones, ...]]
    for keyword in dict.fromkeys(given):
        text, path, graph = fspath(keyword), _as_file(keyword), b""
        if path and path.suffix.lower() != ENROLMENT_SUFFIX:
            engines.append(_closed_engine(load_model(path)))
            names += engines[-1].keywords
            continue
        if path:
            enrolment = Enrolment.load(path)
            text, alternatives = enrolment.name, [(phones,) for phones in enrolment.pronunciations]
            thresholds[text] = enrolment.threshold
            if model == "default" and enrolment.graph != load_model("default").graph:
                graph, sources[enrolment.graph] = enrolment.graph, path
        else:
            alternatives = pronounce(text)
        spelt.setdefault(graph, {})[text] = spell_variants(alternatives)
        names.append(text)
    if repeated := [name for index, name in enumerate(names) if name in names[:index]]:
        raise KeywordError(
            f"Two keywords, typed or inside files, are both named {repeated[0]!r}. Leave one out, or rename it."
        )
    for graph, chains in spelt.items():
        scorer = parse_model(sources[graph], graph) if graph else load_model(fspath(model))
        engines.append(open_engine(scorer, chains, thresholds))
    longest = longest_framed(engines)
    if any(e.model.sample_rate != longest.sample_rate or longest.frame_length % e.model.frame_length for e in engines):
        raise ModelError("These keywords' models have frames that do not line up. Give each a detector of its own.")
    return engines, tuple(names)


def longest_framed(engines: Iterable[Engine]) -> Model:
    """The model that sets a detector's pace."""
    return max((engine.model for engine in engines), key=lambda model: model.frame_length)


def open_engine(model: Model, spelt: dict[str, list[Tokens]], thresholds: dict[str, float] | None = None) -> Engine:
    if not model.is_open:
        raise ModelError(f"{model.path} has its keywords built in. Give it as a keyword, not as the model.")
    for name, chains in spelt.items():
        if max(map(len, chains)) - 2 > MOST_PHONES:
            raise KeywordError(f"{name!r} has over {MOST_PHONES} sounds. Use a phrase of a few words.")
    tables = make_tables(model, list(spelt.values()))
    advice = tuple(_ADVICE.format(name) for name, chains in spelt.items() if _is_short(chains))
    defaults = tuple((thresholds or {}).get(name, TYPED_THRESHOLD) for name in spelt)
    return Engine(model, tables, tuple(spelt), defaults, advice)


def _closed_engine(model: Model) -> Engine:
    if model.is_open:
        raise ModelError(f"{model.path} has no keywords in it. Give it as the model, with a phrase as the keyword.")
    return Engine(model, None, model.keywords, model.thresholds)


def _as_file(keyword: Keyword) -> Path | None:
    path = Path(keyword)
    if isinstance(keyword, str) and path.suffix.lower() not in (*MODEL_SUFFIXES, ENROLMENT_SUFFIX):
        return None
    if not path.is_file():
        raise ModelError(f"There is no keyword file {path}. Check the path.")
    return path


def _is_short(chains: Sequence[Tokens]) -> bool:
    phones = [phone for phone, _, _ in chains[0][1:-1]]
    return len(phones) < RELIABLE_PHONES or sum(phone <= len(VOWELS) for phone in phones) < RELIABLE_SYLLABLES


_ADVICE = (
    "{!r} is short, so ordinary speech often sounds like it. Its threshold is strict: it will be missed more "
    'often, and a word like "go" always. Three syllables or more work best: try putting "hey" or "okay" before it. '
    "For a command to a device that is already awake, try a sensitivity of 0.9."
)
