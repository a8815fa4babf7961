"""The English words and phrases that sound most like a pronunciation, to a model."""

from collections.abc import Collection
from functools import lru_cache
from itertools import accumulate

import numpy as np

from kws.checking.vocabulary import Vocabulary, vocabulary
from kws_runtime.g2p import Spoken
from kws_runtime.keywords.tokens import tokenise
from kws_runtime.model.file import Model
from kws_runtime.phones import ENGLISH_PHONES, index_among

SHOWN, BEAM, WORDS_A_SPAN, LONGEST_SPAN = 5, 40, 8, 14
# Costs, for a phone added or dropped, and for one swapped with the most alike or the least.
GAP, NEAREST_SWAP, FARTHEST_SWAP = 80, 25, 120
# A word also costs more the less it is said, so that everyday ones come before surnames.
WORD_COST, RARITY_COST, RAREST_RATE = 10, 6, 0.0002
# A rare word is tried only where one of the phrase's first few starts, since there are so many.
RARE_STARTS = 3


def sounds_like(way: Spoken, own_words: list[str], model: Model) -> list[str]:
    """The nearest first. Each lacks one of the phrase's `own_words`, and brings words that no earlier one has."""
    swaps = _swap_costs(model)[[index_among(model.phones, phone) for word in way for phone in word]]
    everything = vocabulary()
    common, rare_starts = everything.common(), list(accumulate(map(len, way), initial=0))[:RARE_STARTS]
    # For each number of phones, the cheapest runs of words that cover them.
    runs: list[list[tuple[float, tuple[str, ...]]]] = [[(0, ())], *([] for _ in swaps)]
    for start in range(len(swaps)):
        words, before = everything if start in rare_starts else common, sorted(runs[start])[:BEAM]
        costs = WORD_COST + RARITY_COST * np.log(words.rates.max() / words.rates.clip(RAREST_RATE))
        for end, distances in enumerate(_distances(swaps[start : start + LONGEST_SPAN], words), start + 1):
            totals = distances + costs
            for entry in np.argpartition(totals, WORDS_A_SPAN)[:WORDS_A_SPAN]:
                word = words.words[entry].rstrip(".")
                if not (distances[entry] or words.rates[entry] or word in own_words):
                    continue  # only a rare spelling of the same sounds
                cost = float(distances[entry] + WORD_COST if word in own_words else totals[entry])
                runs[end] += [(so_far + cost, (*run, word)) for so_far, run in before]
    return _varied([run for _, run in sorted(runs[-1])], own_words)


def _varied(runs: list[tuple[str, ...]], own_words: Collection[str]) -> list[str]:
    chosen, used = list[str](), set[str]()
    for run in runs:
        new = {word.replace("'", "") for word in run if word not in own_words}
        holds_phrase = own_words and set(own_words) <= set(run)
        if new and not new & used and not holds_phrase and len(chosen) < SHOWN:
            chosen.append(" ".join(run))
            used |= new
    return chosen


def _distances(swaps: np.ndarray, words: Vocabulary) -> np.ndarray:
    """(phones, entries): each entry's edit distance from the first phone, from the first two, and so on."""
    table = np.repeat(GAP * np.arange(len(swaps) + 1, dtype=np.int16)[:, None], len(words.words), 1)
    for column in words.columns:
        rows = table[:, : len(column)]
        swapped = rows[:-1] + swaps.take(column, 1)
        rows += GAP
        for place, row in enumerate(rows[1:]):
            np.minimum(np.minimum(row, swapped[place]), rows[place] + GAP, out=row)
    return table[1:]


@lru_cache(maxsize=1)
def _swap_costs(model: Model) -> np.ndarray:
    """(the model's phones, English phones): two are alike if the model listens for them with like weights."""
    tables = model.tables([[tokenise(((phone,),), model.phones)] for phone in model.phones])
    weights = tables.weights.reshape(-1, len(tables.sources)).T[tables.sources[tables.ends[:, 0]]]
    weights -= weights.mean(0)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    costs = np.interp(weights @ weights.T, [0, 1], [FARTHEST_SWAP, NEAREST_SWAP]) * (1 - np.eye(len(weights)))
    return costs[:, [index_among(model.phones, phone) for phone in ENGLISH_PHONES]].astype(np.int16)
