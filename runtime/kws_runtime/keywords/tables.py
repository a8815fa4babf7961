"""From pronunciations to the tables that an open model's keyword recurrence reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kws_runtime.keywords.tokens import SYMBOLS, Tokens
from kws_runtime.model.file import Model

# What a path has when it begins. Zero, the state of a cold start, is then far from firing.
START = 64.0
TABLES = ("weights", "sources", "ends", "cutoffs")
CONTEXTS_AT_ONCE = 256  # the speller's session keeps the memory of its largest run


@dataclass(frozen=True)
class Tables:
    """Every pronunciation is a chain of states. Chains that begin alike may share their first states."""

    weights: np.ndarray  # (width, 2 × states)
    sources: np.ndarray  # (states): the state before, or for a chain's first, `states`
    ends: np.ndarray  # (keywords, variants): each chain's last state; a keyword with fewer repeats them
    cutoffs: np.ndarray  # (keywords, variants): what a path must have left at that end to score a half

    def inputs(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in TABLES}

    def sizes(self) -> dict[str, int]:
        """The graph's named dimensions."""
        states, (keywords, variants) = len(self.sources), self.ends.shape
        return {"states": states, "columns": 2 * states, "keywords": keywords, "variants": variants}


@dataclass(frozen=True)
class FormatOneTables(Tables):
    """In format 1, chains lie apart. Each one's first state has a source of its own, which holds its allowance."""

    starts: np.ndarray  # (chains)

    def inputs(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in ("weights", "sources", "starts", "ends")}

    def sizes(self) -> dict[str, int]:
        return super().sizes() | {"chains": len(self.starts)}


class Layout(NamedTuple):
    """Chains end to end, as the speller reads them."""

    spelling: np.ndarray  # (states, 3)
    firsts: np.ndarray  # (chains): each one's first state
    chains: np.ndarray  # (keywords, variants): the number of the chain that each of `ends` belongs to
    sources: np.ndarray
    ends: np.ndarray


def chain_layout(keywords: Sequence[Sequence[Tokens]]) -> Layout:
    chains = [chain for variants in keywords for chain in variants]
    edges = np.cumsum([0, *map(len, chains)], dtype=np.int64)
    sources = np.arange(edges[-1], dtype=np.int64) - 1
    sources[edges[:-1]] = edges[-1]
    by_keyword = np.split(np.arange(len(chains)), np.cumsum([len(variants) for variants in keywords])[:-1])
    numbers = np.array([np.resize(each, max(map(len, keywords))) for each in by_keyword])
    spelling = np.array([row for chain in chains for row in chain], np.int64)
    return Layout(spelling, edges[:-1], numbers, sources, edges[numbers + 1] - 1)


def make_tables(model: Model, keywords: Sequence[Sequence[Tokens]]) -> Tables:
    spelling, firsts, chains, sources, ends = chain_layout(keywords)
    contexts, weights, shares = _spell_out(model, spelling)
    # One allowance keeps false alarms rare and the other keeps near misses out; the stricter holds.
    allowances = np.add.reduceat(shares[contexts], firsts).min(1)
    if model.version == 1:
        sources[firsts] += np.arange(len(firsts))
        cutoffs = np.full(ends.shape, START, np.float32)
        return FormatOneTables(_columns(weights, contexts), sources, ends, cutoffs, START + allowances)
    kept, renamed = _shared_states(sources, contexts)
    return Tables(_columns(weights, contexts[kept]), renamed[sources[kept]], renamed[ends], START - allowances[chains])


def _spell_out(model: Model, spelling: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each state's context; and by context, the speller's (width, 2, contexts) weights and its shares of allowance.

    A context is a state between its two neighbours, which is all that the speller reads. Long lists repeat them.
    """
    around = np.stack([np.roll(spelling, shift, 0) for shift in (1, 0, -1)], 1)
    keys = around.reshape(-1, 9) @ SYMBOLS ** np.arange(9, dtype=np.int64)
    _, examples, contexts = np.unique(keys, return_index=True, return_inverse=True)
    weights, shares = [], []
    for first in range(0, len(examples), CONTEXTS_AT_ONCE):
        rows = around[examples[first : first + CONTEXTS_AT_ONCE]].reshape(-1, 3)
        by_row, shares_by_row = model.speller.run(None, {"spelling": rows})
        weights.append(by_row.reshape(len(by_row), 2, -1)[..., 1::3].copy())
        shares.append(shares_by_row[1::3])
    return contexts, np.concatenate(weights, 2), np.concatenate(shares)


def _columns(weights: np.ndarray, contexts: np.ndarray) -> np.ndarray:
    return weights.take(contexts, 2).reshape(len(weights), -1)


def _shared_states(sources: np.ndarray, contexts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The states to keep, and a new number for each value of `sources`.

    States of one context whose sources always hold the same value do so too, and one serves for all.
    """
    known: dict[tuple[int, int], int] = {}
    numbers = [-1] * (len(sources) + 1)
    for state, (source, context) in enumerate(zip(sources.tolist(), contexts.tolist(), strict=True)):
        numbers[state] = known.setdefault((numbers[source], context), len(known))
    numbers[-1] = len(known)
    return np.unique(numbers[:-1], return_index=True)[1], np.array(numbers, np.int64)
