"""From keywords as users give them (phrases, pronunciations, files) to keyword sets."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from os import PathLike, fspath
from pathlib import Path
from typing import NamedTuple

from kws_runtime.errors import KeywordError, ModelError
from kws_runtime.g2p import pronounce, split_language
from kws_runtime.keywords.advice import advice_for
from kws_runtime.keywords.enrolment import Enrolment
from kws_runtime.keywords.set import TYPED_THRESHOLD, Keyword, KeywordSet, joined
from kws_runtime.keywords.template import Template
from kws_runtime.keywords.tokens import Spoken, tokenise
from kws_runtime.legacy import models as legacy
from kws_runtime.model.file import Model, damaged, is_file, load_model, parse_model

MOST_KEYWORDS, FILES_KEPT = 1000, 8
MODEL_SUFFIXES, ENROLMENT_SUFFIX = (".onnx", ".ort"), ".kws"

Given = str | PathLike[str] | KeywordSet


class Loaded(NamedTuple):
    sets: list[KeywordSet]
    keywords: tuple[Keyword, ...]  # in the order given
    advice: tuple[str, ...]
    are_commands: bool = False


def listed(keywords: Given | Iterable[Given]) -> tuple[Given, ...]:
    """One keyword or several, checked and without repeats."""
    if isinstance(keywords, Mapping):
        raise KeywordError("Give the keywords as a list, and a dict of their sensitivities as `sensitivity`.")
    given = [keywords] if isinstance(keywords, str | PathLike) or not isinstance(keywords, Iterable) else list(keywords)
    if not 0 < len(given) <= MOST_KEYWORDS:
        raise KeywordError(f'Give from 1 to {MOST_KEYWORDS} keywords, such as "hey computer", not {len(given)}.')
    if not all(isinstance(keyword, str | PathLike | KeywordSet) for keyword in given):
        raise KeywordError("Each keyword must be a phrase or the path of a file.")
    return tuple(dict.fromkeys(given))


def load_keywords(keywords: Given | Iterable[Given], model: str | PathLike[str], language: str = "en") -> Loaded:
    sets, ordered, advice = list[KeywordSet](), list[Keyword](), list[str | None]()
    spoken: dict[bytes, dict[Keyword, Sequence[Spoken]]] = {}  # by the graph that an enrolment brings, or b""
    sources: dict[bytes, Path] = {}
    for given in listed(keywords):
        path, graph = None if isinstance(given, KeywordSet) else keyword_file(given), b""
        if isinstance(given, KeywordSet) or (path and path.suffix.lower() != ENROLMENT_SUFFIX):
            sets.append(given if isinstance(given, KeywordSet) else _closed_set(load_model(Path(given))))
            ordered += sets[-1].keywords
            continue
        if path:
            enrolment = _enrolment(path, (path.resolve(), file_versions([path])))
            ways: Sequence[Spoken] = [(phones,) for phones in enrolment.pronunciations]
            keyword = Keyword.said(enrolment.name, ways, enrolment.threshold, language)
            if enrolment.templates:
                scorer, template = _fitted_model(path, enrolment, load_model(fspath(model)))
                sets.append(KeywordSet(scorer, (keyword,), template.tables()))
                ordered.append(keyword)
                advice.append(advice_for(keyword.name, list(ways)) if template.is_short else None)
                continue
            if model == "default" and enrolment.graph != load_model("default").graph:
                graph, sources[enrolment.graph] = enrolment.graph, path
        else:
            ways = pronounce(name := fspath(given), language)
            keyword = Keyword.said(name, ways, TYPED_THRESHOLD, split_language(name, language)[0])
        spoken.setdefault(graph, {})[keyword] = ways
        ordered.append(keyword)
        advice.append(advice_for(keyword.name, list(ways)))
    if repeated := [name for name, count in Counter(keyword.name for keyword in ordered).items() if count > 1]:
        raise KeywordError(
            f"Two keywords, typed or inside files, are both named {repeated[0]!r}. Leave one out, or rename it."
        )
    for graph, each in spoken.items():
        sets.insert(0, _open_set(_carried_model(sources[graph], graph) if graph else load_model(fspath(model)), each))
    by_name = {keyword.name: keyword for each in sets for keyword in each.keywords}
    return Loaded(joined(sets), tuple(by_name[keyword.name] for keyword in ordered), tuple(filter(None, advice)))


def file_versions(keywords: Iterable[Given]) -> tuple[tuple[int, int], ...]:
    """Changes when any of the keywords' files does."""
    paths = (keyword_file(keyword) for keyword in keywords if not isinstance(keyword, KeywordSet))
    return tuple((status.st_mtime_ns, status.st_size) for status in (path.stat() for path in paths if path))


def keyword_file(keyword: str | PathLike[str]) -> Path | None:
    """The file that a keyword names, or None if it is a phrase."""
    path = Path(keyword)
    if isinstance(keyword, str) and path.suffix.lower() not in (*MODEL_SUFFIXES, ENROLMENT_SUFFIX):
        return None
    if not is_file(path):
        raise ModelError(f"There is no keyword file {path}. Check the path.")
    return path


# What comes from files is kept, so that `listen_for` is quick with keywords that it has seen.
_carried_model = lru_cache(FILES_KEPT)(parse_model)


@lru_cache(FILES_KEPT)
def _enrolment(path: Path, _version: object) -> Enrolment:
    return Enrolment.load(path)


def _fitted_model(path: Path, enrolment: Enrolment, chosen: Model) -> tuple[Model, Template]:
    """The chosen model if the enrolment has a template for it, and otherwise the one that it carries."""
    is_fitted = chosen.is_open and chosen.metadata.get("encoder") in enrolment.templates
    model = chosen if is_fitted else _carried_model(path, enrolment.graph)
    template = enrolment.templates.get(model.metadata.get("encoder", ""))
    if not template or len(template.weights) != len(model.tables([[tokenise((), model.phones)]]).weights):
        raise damaged(path)
    return model, template


def _open_set(model: Model, ways: dict[Keyword, Sequence[Spoken]]) -> KeywordSet:
    if not model.is_open:
        raise ModelError(f"{model.path} has its keywords built in. Give it as a keyword, not as the model.")
    return legacy.from_pronunciations(model, ways) if model.is_legacy else KeywordSet.from_pronunciations(model, ways)


@lru_cache(FILES_KEPT)
def _closed_set(model: Model) -> KeywordSet:
    if model.is_open:
        raise ModelError(f"{model.path} has no keywords in it. Give it as the model, with a phrase as the keyword.")
    return legacy.from_closed(model) if model.is_legacy else KeywordSet.from_closed(model)
