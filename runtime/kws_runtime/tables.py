"""From pronunciations to the tables that an open model's keyword recurrence reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kws_runtime.model_file import TABLES, Model
from kws_runtime.spelling import Spelling

# What a path has when it begins, before its allowance. Zero, the state of a cold start, is then far from firing.
START = 64.0


@dataclass(frozen=True)
class Tables:
    """Every pronunciation is a chain of states, and the chains lie end to end."""

    weights: np.ndarray  # (width, 2 × states)
    sources: np.ndarray  # (states): the state before, or for a chain's first, `states` + the chain's number
    starts: np.ndarray  # (chains): START + the cost that the chain may run up and still score a half
    ends: np.ndarray  # (keywords, variants): each chain's last state; a keyword with fewer repeats them

    def inputs(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in TABLES}

    def sizes(self) -> dict[str, int]:
        """The graph's named dimensions."""
        states, (keywords, variants) = len(self.sources), self.ends.shape
        chains = len(self.starts)
        return {"states": states, "columns": 2 * states, "chains": chains, "keywords": keywords, "variants": variants}


def chain_layout(keywords: Sequence[Sequence[Spelling]]) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The spelling of all states, each chain's first state, and the tables `sources` and `ends`."""
    chains = [chain for variants in keywords for chain in variants]
    edges = np.cumsum([0, *map(len, chains)])
    sources = np.arange(edges[-1], dtype=np.int64) - 1
    sources[edges[:-1]] = edges[-1] + np.arange(len(chains))
    by_keyword = np.split(edges[1:] - 1, np.cumsum([len(variants) for variants in keywords])[:-1])
    ends = np.array([np.resize(last, max(map(len, keywords))) for last in by_keyword], np.int64)
    return np.array([row for chain in chains for row in chain], np.int64), edges[:-1], sources, ends


def make_tables(model: Model, keywords: Sequence[Sequence[Spelling]]) -> Tables:
    spelling, firsts, sources, ends = chain_layout(keywords)
    weights, allowances = model.speller.run(None, {"spelling": spelling})
    # One allowance keeps false alarms rare and the other keeps near misses out; the stricter holds.
    starts = START + np.add.reduceat(allowances, firsts).min(1)
    return Tables(np.ascontiguousarray(weights), sources, starts.astype(np.float32), ends)
