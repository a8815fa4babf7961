"""Forced alignment: the best path through a transcript's pronunciations, with optional pauses between words."""

from dataclasses import dataclass, field
from itertools import pairwise

import numba
import numpy as np

from kws_models.corpus.store import PHONE, UNUSABLE, blank_alignment, write_phone
from kws_models.nn.units import SILENCE_UNIT, half_units
from kws_runtime.phones import PHONES, Phones, unstressed

# A word or pause is left out of training when its frames' mean log posterior is this far under the best unit's.
WORST_FIT = 3.0
PAUSE_FRAMES = 3  # the shortest pause


@dataclass
class _Graph:
    units: list[int] = field(default_factory=list)
    sources: list[list[int]] = field(default_factory=list)
    # For each state: the phone or pause that it is part of, as (first state, phone, word's first state).
    labels: list[tuple[int, str, int]] = field(default_factory=list)

    def add_chain(self, phones: Phones, sources: list[int]) -> int:
        """Add a word's states after `sources`, and return the last. The phone "" is a pause."""
        word = len(self.units)
        for phone in phones:
            first = len(self.units)
            for unit in half_units(PHONES.index(unstressed(phone))) if phone else (SILENCE_UNIT,) * PAUSE_FRAMES:
                self.units.append(unit)
                self.sources.append(sources)
                self.labels.append((first, phone, word))
                sources = [len(self.units) - 1]
        return sources[0]


def force_align(log_posteriors: np.ndarray, words: list[list[Phones]]) -> np.ndarray:
    """Alignment rows for (frames, units) posteriors, given each word's pronunciations."""
    graph, ends = _Graph(), [-1]
    for pronunciations in words:
        ends = [*ends, graph.add_chain(("",), ends)]
        ends = [graph.add_chain(phones, ends) for phones in pronunciations]
    ends = [*ends, graph.add_chain(("",), ends)]

    units = np.array(graph.units)
    edges = np.cumsum([0, *map(len, graph.sources)])
    path = _best_path(log_posteriors, units, np.concatenate(graph.sources), edges, np.array(ends))
    rows = blank_alignment(len(log_posteriors))
    if len(path) == 0:
        return rows
    phone_of, _, word_of = (np.array(column)[path] for column in zip(*graph.labels, strict=True))
    for start, end in _runs(phone_of):
        first, phone, word = graph.labels[path[start]]
        write_phone(rows[start:end], phone, starts_word=first == word)
    misfit = log_posteriors.max(1) - log_posteriors[np.arange(len(path)), units[path]]
    for start, end in _runs(word_of):
        if misfit[start:end].mean() > WORST_FIT:
            rows[start:end] = blank_alignment(1)
    rows[-1] = 0
    rows[-1, PHONE] = UNUSABLE  # keeps a crop from running on into the next recording
    return rows


def _runs(values: np.ndarray) -> list[tuple[int, int]]:
    edges = [0, *(np.flatnonzero(np.diff(values)) + 1), len(values)]
    return list(pairwise(edges))


@numba.njit(cache=True)
def _best_path(
    scores: np.ndarray, units: np.ndarray, sources: np.ndarray, edges: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """The state of each frame, or nothing if the text is too long for the audio. Source -1 is the start."""
    came_from = np.empty((len(scores), len(units)), np.int32)
    best = np.full(len(units) + 1, -np.inf)
    best[-1] = 0
    for frame in range(len(scores)):
        # Sources come before their states, so going backwards reads only the last frame's values.
        for state in range(len(units) - 1, -1, -1):
            source = state
            for edge in range(edges[state], edges[state + 1]):
                if best[sources[edge]] > best[source]:
                    source = sources[edge]
            came_from[frame, state] = source
            best[state] = best[source] + scores[frame, units[state]]
        best[-1] = -np.inf
    state = ends[best[ends].argmax()]
    path = np.empty(len(scores) if best[state] > -np.inf else 0, np.int64)
    for frame in range(len(path) - 1, -1, -1):
        path[frame] = state
        state = came_from[frame, state]
    return path
