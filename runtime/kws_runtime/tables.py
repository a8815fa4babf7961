"""From pronunciations to the tables that an open model's keyword recurrence reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kws_runtime.model_file import Model
from kws_runtime.spelling import Spelling

# What a path has when it begins. Zero, the state of a cold start, is then far from firing.
START = 64.0
TABLES = ("weights", "sources", "ends", "cutoffs")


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


def chain_layout(keywords: Sequence[Sequence[Spelling]]) -> Layout:
    chains = [chain for variants in keywords for chain in variants]
    edges = np.cumsum([0, *map(len, chains)], dtype=np.int64)
    sources = np.arange(edges[-1], dtype=np.int64) - 1
    sources[edges[:-1]] = edges[-1]
    by_keyword = np.split(np.arange(len(chains)), np.cumsum([len(variants) for variants in keywords])[:-1])
    numbers = np.array([np.resize(each, max(map(len, keywords))) for each in by_keyword])
    spelling = np.array([row for chain in chains for row in chain], np.int64)
    return Layout(spelling, edges[:-1], numbers, sources, edges[numbers + 1] - 1)


def make_tables(model: Model, keywords: Sequence[Sequence[Spelling]]) -> Tables:
    spelling, firsts, chains, sources, ends = chain_layout(keywords)
    weights, shares = model.speller.run(None, {"spelling": spelling})
    # One allowance keeps false alarms rare and the other keeps near misses out; the stricter holds.
    allowances = np.add.reduceat(shares, firsts).min(1)
    if model.version == 1:
        sources[firsts] += np.arange(len(firsts))
        return FormatOneTables(weights, sources, ends, np.full(ends.shape, START, np.float32), START + allowances)
    _, kept, renamed = np.unique(_shared_states(keywords), return_index=True, return_inverse=True)
    columns, renamed = np.concatenate([kept, len(sources) + kept]), np.append(renamed, len(kept)).astype(np.int64)
    return Tables(weights.take(columns, 1), renamed[sources[kept]], renamed[ends], START - allowances[chains])


def _shared_states(keywords: Sequence[Sequence[Spelling]]) -> list[int]:
    """A number for each state, the same for states that always hold the same value.

    Those are the ones whose chains agree as far as the state after, since the speller reads a state's neighbours.
    """
    known: dict[tuple[int, Spelling], int] = {}
    numbers = []
    for chain in (chain for variants in keywords for chain in variants):
        state = -1
        for place in range(len(chain)):
            state = known.setdefault((state, chain[place : place + 2]), len(known))
            numbers.append(state)
    return numbers
