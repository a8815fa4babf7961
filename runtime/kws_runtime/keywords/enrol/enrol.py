"""Enrolling a keyword from takes, with the checks before and after."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from kws_runtime.detector import Detector
from kws_runtime.keywords.enrol.agreement import odd_ones_out
from kws_runtime.keywords.enrol.copies import Encoder, clean_copies
from kws_runtime.keywords.enrol.ctc import likeliest_labels
from kws_runtime.keywords.enrol.fitting import fit_template
from kws_runtime.keywords.enrol.takes import SAMPLE_RATE, Take
from kws_runtime.keywords.enrolment import Enrolment
from kws_runtime.keywords.set import MOST_PHONES
from kws_runtime.model.file import Model

BUNDLED_MODELS = ("default", "tiny")


def enrol(name: str, takes: Sequence[Take], models: Iterable[Model]) -> Enrolment:
    """With a template for each model. The file keeps the first model, and the phones that it hears."""
    encoders = {model: Encoder(model) for model in dict.fromkeys(models)}
    templates = {model.metadata["encoder"]: fit_template(encoder, takes) for model, encoder in encoders.items()}
    first = next(iter(encoders))
    labels = likeliest_labels([encoders[first].posteriors(copy) for copy in clean_copies(takes)])
    phones = tuple(first.phones[label - 1] for label in labels[:MOST_PHONES])
    return Enrolment(name, (phones,), graph=first.graph, templates=templates)


def unlike_takes(takes: Sequence[Take], model: Model) -> list[Take]:
    """Those that say something other than most do: all, if no phrase has a majority."""
    posteriors = list(map(Encoder(model).posteriors, clean_copies(takes)))
    return [takes[index] for index in odd_ones_out(posteriors)]


def unheard_takes(path: Path, takes: Sequence[Take], model: str) -> list[Take]:
    """Those on which the saved keyword does not fire."""
    detector = Detector(path, SAMPLE_RATE, model=model)
    return [take for take in takes if not detector.process(take.samples) + detector.flush()]
