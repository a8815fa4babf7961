"""The keywords on offer: how they are described, and which of them a client's names mean."""

import logging
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Sequence
from importlib.metadata import version

from wyoming.info import Attribution, Info, WakeModel, WakeProgram

from kws.server.limits import ClientError
from kws.server.wire import encode, malformed
from kws_runtime.detector import Detector
from kws_runtime.g2p import without_prefix

MODEL_VERSION = re.compile(r"_v[0-9.]{1,12}$")

log = logging.getLogger(__name__)


class Catalogue:
    def __init__(self, detector: Detector) -> None:
        self.detector, keywords = detector, detector.keywords
        self.info = encode(_describe(keywords, detector.languages).event())
        self._exact = {keyword: keyword for keyword in keywords}
        self._similar: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for keyword in keywords:
            self._similar[_words(keyword)].append(keyword)

    def choose(self, names: object) -> dict[str, str]:
        """Each keyword asked for, with the client's name for it: Home Assistant skips a detection under any other."""
        if names is None or names == []:
            return self._exact
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise malformed("has names that are not a list of strings")
        matches = {name: [name] if name in self._exact else self._similar.get(_words(name), []) for name in names}
        chosen = {found[0]: name for name, found in matches.items() if len(found) == 1}
        if unknown := [name for name, found in matches.items() if len(found) != 1]:
            asked = _listed([name[:80] for name in unknown], " or ")
            offered = _listed(matches[unknown[0]] or self._exact, ", ")
            problem = f"There is no keyword named {asked}. Ask for one of {offered}, or add it to `kws serve`."
            if not chosen:
                raise ClientError("unknown-keyword", problem)
            # Satellites and Home Assistant ignore errors, so closing would leave them deaf to the other names too.
            log.warning("%s The client's other names are served.", problem)
        return chosen


def _listed(names: Iterable[str], separator: str) -> str:
    return textwrap.shorten(separator.join(map(repr, names)), 300)


def _words(name: str) -> tuple[str, ...]:
    """The same for a phrase and for the names that openWakeWord gives it, such as hey_robot_v0.1."""
    words = re.findall(r"[^\W_]+", MODEL_VERSION.sub("", without_prefix(name)).casefold())
    return tuple("okay" if word == "ok" else word for word in words)


def _describe(keywords: Sequence[str], languages: Sequence[str]) -> Info:
    attribution, release = Attribution(name="kws", url=""), version("kws")
    models = [
        WakeModel(name, attribution, True, name, release, languages=[language], phrase=without_prefix(name))
        for name, language in zip(keywords, languages, strict=True)
    ]
    return Info(wake=[WakeProgram("kws", attribution, True, "Offline wake words from typed phrases", release, models)])
