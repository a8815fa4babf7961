"""Enrolling a keyword from takes, with the checks before and after."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from kws_runtime.detector import Detector
from kws_runtime.keywords.enrol.agreement import odd_ones_out
from kws_runtime.keywords.enrol.matching import make_copies, recognise
from kws_runtime.keywords.enrol.search import Search
from kws_runtime.keywords.enrol.takes import SAMPLE_RATE, Take
from kws_runtime.keywords.enrolment import Enrolment
from kws_runtime.model.file import Model

# The search favours chains whose allowance is generous. This brings their false alarms back to a typed phrase's.
THRESHOLD = 0.75
BUNDLED_MODELS = ("default", "tiny")


def enrol(name: str, takes: Sequence[Take], models: Iterable[Model]) -> Enrolment:
    """With a pronunciation fitted to each model, since each hears its own best. The file keeps the first."""
    distinct = list(dict.fromkeys(models))
    pronunciations = dict.fromkeys(Search(model, takes).run() for model in distinct)
    return Enrolment(name, tuple(pronunciations), THRESHOLD, distinct[0].graph)


def unlike_takes(takes: Sequence[Take], model: Model) -> list[Take]:
    """Those that say something other than most do: all, if no phrase has a majority."""
    return [takes[index] for index in odd_ones_out(recognise(model, make_copies(takes)))]


def unheard_takes(path: Path, takes: Sequence[Take], model: str) -> list[Take]:
    """Those on which the saved keyword does not fire."""
    detector = Detector(path, SAMPLE_RATE, model=model)
    return [take for take in takes if not detector.process(take.samples) + detector.flush()]
