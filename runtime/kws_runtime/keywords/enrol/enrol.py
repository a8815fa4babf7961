"""Enrolling a keyword from takes, with the checks before and after."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from kws_runtime.detector import Detector
from kws_runtime.keywords.enrol.agreement import odd_ones_out
from kws_runtime.keywords.enrol.decoys import make_decoys
from kws_runtime.keywords.enrol.hearing import Hearing
from kws_runtime.keywords.enrol.search import Search
from kws_runtime.keywords.enrol.takes import SAMPLE_RATE, Take
from kws_runtime.keywords.enrolment import Enrolment
from kws_runtime.model.file import Model

# The search favours chains whose allowance is generous. This brings their false alarms back to a typed phrase's.
THRESHOLD = 0.75
BUNDLED_MODELS = ("default", "tiny")


def enrol(name: str, takes: Sequence[Take], models: Iterable[Model]) -> Enrolment:
    """With a pronunciation fitted to each model, since each hears its own best. The file keeps the first."""
    decoys, distinct = make_decoys(takes), list(dict.fromkeys(models))
    searches = (Search(Hearing(model, takes), Hearing(model, decoys, speeds=(1.0,))) for model in distinct)
    return Enrolment(name, tuple(dict.fromkeys(search.run() for search in searches)), THRESHOLD, distinct[0].graph)


def unlike_takes(takes: Sequence[Take], model: Model) -> list[Take]:
    """Those that say something other than most do: all, if no phrase has a majority."""
    return [takes[index] for index in odd_ones_out(Hearing(model, takes, speeds=(1.0,)).posteriors)]


def unheard_takes(path: Path, takes: Sequence[Take], model: str) -> list[Take]:
    """Those on which the saved keyword does not fire."""
    detector = Detector(path, SAMPLE_RATE, model=model)
    return [take for take in takes if not detector.process(take.samples) + detector.flush()]
