"""From chains of tokens to the tables that a model's keyword recurrence reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from kws_runtime.keywords.budgets import word_budgets
from kws_runtime.keywords.tokens import Tokens

NO_PATH = -64.0  # the value of a state that no path has reached
NEAR_MISS, FALSE_ALARM = range(2)  # a chain's two allowances
CONTEXTS_AT_ONCE = 256  # the keyword encoder's session keeps the memory of its largest run

# From (states, 3) tokens to (width, 2 × states) weights and (states, 2) shares of each allowance.
Encode = Callable[[np.ndarray], Sequence[np.ndarray]]


@dataclass(frozen=True)
class Tables:
    """Every pronunciation is a chain of states. Chains that begin alike share their first states."""

    weights: np.ndarray  # (width, 2 × states): for entering each state, and then for staying in it
    sources: np.ndarray  # (states): the state before; a chain's first is its own
    credits: np.ndarray  # (states): the allowance that a path earns by entering
    ceilings: np.ndarray  # (states), as in `budgets`
    debt_rates: np.ndarray  # (states), likewise
    ends: np.ndarray  # (keywords, variants): each chain's last state; a keyword with fewer repeats them
    cutoffs: np.ndarray  # (keywords, variants): the value at that end which scores one half

    def inputs(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in TABLES}

    def chain(self, end: int) -> list[int]:
        """The states that lead to `end`, from the last back to the first."""
        states = [int(end)]
        while (source := int(self.sources[states[-1]])) < states[-1]:
            states.append(source)
        return states

    def outlook(self, kept_share: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """For each state, its prospect and how many states are left before the nearest end.

        A value plus its prospect is the margin of a path that goes on to keep `kept_share` of the credits to come.
        """
        prospects, distances = np.full(len(self.sources), -np.inf), np.full(len(self.sources), len(self.sources))
        states, margins, distance = self.ends.ravel(), -self.cutoffs.ravel(), 0
        while len(states):
            np.maximum.at(prospects, states, margins)
            np.minimum.at(distances, states, distance)
            goes_on = self.sources[states] < states
            margins = (margins + kept_share * self.credits[states])[goes_on]
            states, distance = self.sources[states[goes_on]], distance + 1
        return prospects, distances


TABLES = tuple(field.name for field in fields(Tables))


class ChainLayout(NamedTuple):
    """Chains end to end, as the keyword encoder reads them."""

    tokens: np.ndarray  # (states, 3)
    firsts: np.ndarray  # (chains): each one's first state
    chains: np.ndarray  # (keywords, variants): the number of the chain that each of `ends` belongs to
    sources: np.ndarray
    ends: np.ndarray


def chain_layout(keywords: Sequence[Sequence[Tokens]]) -> ChainLayout:
    chains = [chain for variants in keywords for chain in variants]
    edges = np.cumsum([0, *map(len, chains)], dtype=np.int64)
    sources = np.arange(edges[-1], dtype=np.int64) - 1
    sources[edges[:-1]] = edges[:-1]
    by_keyword = np.split(np.arange(len(chains)), np.cumsum([len(variants) for variants in keywords])[:-1])
    numbers = np.array([np.resize(each, max(map(len, keywords))) for each in by_keyword])
    tokens = np.array([row for chain in chains for row in chain], np.int64)
    return ChainLayout(tokens, edges[:-1], numbers, sources, edges[numbers + 1] - 1)


def make_tables(keywords: Sequence[Sequence[Tokens]], encode: Encode, offsets: Sequence[float], slack: float) -> Tables:
    """`encode`, `offsets` and `slack` are a model's: see `Model.tables`."""
    tokens, firsts, chains, sources, ends = chain_layout(keywords)
    contexts, weights, shares = encode_contexts(encode, tokens)
    earned = np.add.reduceat(shares[contexts], firsts)
    # One allowance keeps near misses out and the other keeps false alarms rare; the stricter holds.
    cutoffs = (slack + earned[:, NEAR_MISS] - (earned + offsets).min(1)).astype(np.float32)
    ceilings, debt_rates, grants = word_budgets(tokens, slack, cutoffs.repeat(np.diff([*firsts, len(tokens)])))
    kept, renamed = _shared_states(sources, contexts, ceilings)
    return Tables(
        weights.take(contexts[kept], 2).reshape(len(weights), -1),
        renamed[sources[kept]],
        (shares[contexts, NEAR_MISS] + grants)[kept],
        ceilings[kept],
        debt_rates[kept],
        renamed[ends],
        cutoffs[chains],
    )


def join_tables(parts: Sequence[Tables]) -> Tables:
    """The keywords of all, for the one model that they were made for."""
    firsts = np.cumsum([0, *(len(part.sources) for part in parts)])
    variants = np.arange(max(part.ends.shape[1] for part in parts))
    halves = [part.weights.reshape(len(part.weights), 2, -1) for part in parts]
    return Tables(
        np.concatenate(halves, 2).reshape(len(halves[0]), -1),
        np.concatenate([part.sources + first for part, first in zip(parts, firsts, strict=False)]),
        np.concatenate([part.credits for part in parts]),
        np.concatenate([part.ceilings for part in parts]),
        np.concatenate([part.debt_rates for part in parts]),
        np.concatenate([p.ends.take(variants, 1, mode="wrap") + at for p, at in zip(parts, firsts, strict=False)]),
        np.concatenate([part.cutoffs.take(variants, 1, mode="wrap") for part in parts]),
    )


def encode_contexts(encode: Encode, tokens: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each state's context; and by context, its (width, 2, contexts) weights and its shares of allowance.

    A context is a state between its two neighbours, which is all that the encoder reads. Long lists repeat them.
    """
    around = np.stack([np.roll(tokens, shift, 0) for shift in (1, 0, -1)], 1)
    keys = around.astype(np.int16).reshape(-1, 9).view("V18").ravel()
    _, examples, contexts = np.unique(keys, return_index=True, return_inverse=True)
    weights, shares = [], []
    for first in range(0, len(examples), CONTEXTS_AT_ONCE):
        by_row, shares_by_row = encode(around[examples[first : first + CONTEXTS_AT_ONCE]].reshape(-1, 3))
        weights.append(by_row.reshape(len(by_row), 2, -1)[..., 1::3].copy())
        shares.append(shares_by_row[1::3])
    return contexts, np.concatenate(weights, 2), np.concatenate(shares)


def _shared_states(sources: np.ndarray, *traits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The states to keep, and each state's new number.

    States with the same traits, whose sources always hold the same value, do so too, and one serves for all.
    """
    known: dict[tuple, int] = {}
    numbers = [-1] * len(sources)
    for state, (source, *own) in enumerate(zip(*(each.tolist() for each in (sources, *traits)), strict=True)):
        numbers[state] = known.setdefault((numbers[source], *own), len(known))
    return np.unique(numbers, return_index=True)[1], np.array(numbers, np.int64)
