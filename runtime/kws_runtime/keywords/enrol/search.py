"""The search for a pronunciation that the keyword scorer itself finds in every take.

The result is a template more than a transcript: a long sound may take several phones, and a glide its own.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kws_runtime.keywords.enrol.ctc import Labels, log_likelihoods, sample_labels
from kws_runtime.keywords.enrol.decoys import make_decoys
from kws_runtime.keywords.enrol.matching import make_copies, match, recognise
from kws_runtime.keywords.enrol.takes import Take
from kws_runtime.keywords.set import MOST_PHONES
from kws_runtime.keywords.tokens import tokenise
from kws_runtime.model.file import Model
from kws_runtime.phones import Phones

# Each take is also heard slower and deeper, and faster and higher, as its speaker may be on another day.
SPEEDS = (1.0, 0.92, 1.08)
# A nat of the recogniser's likelihood is worth this much of the scorer's margin. It keeps the search to sounds
# that are in the takes, and makes it account for all of them.
PLAUSIBILITY = 0.02
# Without decoys, a chain gathers so much allowance that half of the phrase sets it off.
DECOY_CLEARANCE, DECOY_WEIGHT = 0.1, 1.5
# More margin than this is only room for the speaker's other words to fire.
AMPLE_MARGIN = 0.9
SAMPLES_A_COPY = 12
TRIED_PHONES = 18
MOST_ROUNDS = 5


class Edit(NamedTuple):
    start: int
    stop: int
    replacement: Labels


class Search:
    def __init__(self, model: Model, takes: Sequence[Take]) -> None:
        self._model, self._copies, self._decoys = model, make_copies(takes, SPEEDS), make_copies(make_decoys(takes))
        self._posteriors = recognise(model, self._copies)
        self._merits: dict[Labels, float] = {}  # of each candidate so far
        presence = np.mean([posteriors[:, 1:].max(0) for posteriors in self._posteriors], 0)
        self._phones: list[int] = (1 + np.argsort(-presence)[:TRIED_PHONES]).tolist()

    def run(self) -> Phones:
        """Start from the recogniser's best guess, and edit it for as long as that helps."""
        random = np.random.default_rng(0)
        guesses = [labels for heard in self._posteriors for labels in sample_labels(heard, SAMPLES_A_COPY, random)]
        best = self._best([(self._phones[0],), *guesses])
        for _ in range(MOST_ROUNDS):
            if (better := self._improve(best)) == best:
                break
            best = better
        return self._named(best)

    def _improve(self, labels: Labels) -> Labels:
        """Try every single edit, and then the best of them together, which saves most of the rounds."""
        edited = {edit: _apply(labels, [edit]) for edit in self._edits(labels)}
        self._judge(edited.values())
        chosen: list[Edit] = []
        for edit in sorted(edited, key=lambda edit: -self._merit(edited[edit])):
            is_apart = all(edit.start > other.stop or other.start > edit.stop for other in chosen)
            if is_apart and self._merit(edited[edit]) > self._merit(labels):
                chosen.append(edit)
        return self._best([_apply(labels, chosen[:count]) for count in range(len(chosen) + 1)])

    def _edits(self, labels: Labels) -> Iterator[Edit]:
        for place in range(len(labels) + 1):
            yield from (Edit(place, place, (phone,)) for phone in self._phones)
        for place in range(len(labels)):
            yield Edit(place, place + 1, ())
            yield from (Edit(place, place + 1, (phone,)) for phone in self._phones)

    def _best(self, candidates: list[Labels]) -> Labels:
        self._judge(candidates)
        return max(candidates, key=self._merit)

    def _named(self, labels: Labels) -> Phones:
        return tuple(self._model.phones[label - 1] for label in labels)

    def _merit(self, labels: Labels) -> float:
        return self._merits.get(labels, -np.inf)

    def _judge(self, candidates: Iterable[Labels]) -> None:
        new = [each for each in dict.fromkeys(candidates) if 0 < len(each) <= MOST_PHONES and each not in self._merits]
        if new:
            chains = [tokenise((self._named(labels),), self._model.phones) for labels in new]
            margins, count = match(self._model, chains, self._copies + self._decoys), len(self._copies)
            peak, waiting = margins.peak[:, :count], margins.waiting[:, :count]
            closeness = np.maximum(margins.peak[:, count:] + DECOY_CLEARANCE, 0).mean(1)
            likelihoods = np.transpose([log_likelihoods(new, heard) for heard in self._posteriors])
            fit = (np.minimum(peak, AMPLE_MARGIN) + PLAUSIBILITY * likelihoods).mean(1)
            # A chain that ends in a sound that the phrase lacks can wait out a pause, and be completed by later words.
            fit -= np.maximum(waiting, 0).mean(1)
            self._merits.update(zip(new, (fit - DECOY_WEIGHT * closeness).tolist(), strict=True))


def _apply(labels: Labels, edits: list[Edit]) -> Labels:
    for start, stop, replacement in sorted(edits, reverse=True):
        labels = labels[:start] + replacement + labels[stop:]
    return labels
