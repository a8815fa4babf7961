"""Keeping words out of training, and measuring guesses on them."""

import re
import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kws_models.edits import fewest_edits
from kws_models.g2p.alignment import Entry
from kws_models.g2p.lexicon import Lexicon
from kws_runtime.g2p.en.guessing import without_stress
from kws_runtime.phones import PHONES, Phones


class ErrorRates(NamedTuple):
    """Shares of first guesses (and of their phones) that match none of the dictionary's pronunciations."""

    words: float
    phones: float
    words_with_stress: float
    words_by_any_guess: float


def split(lexicon: Lexicon) -> tuple[list[Entry], Lexicon]:
    """Entries to train on, and one word in 25 to measure on. A word's "s" forms stay on its side."""
    plain = {word: ways for word, ways in lexicon.items() if re.fullmatch("[a-z][a-z']+", word)}
    held_out = {word: ways for word, ways in plain.items() if zlib.crc32(word.rstrip("'s").encode()) % 25 == 0}
    entries = [(word, phones) for word, ways in plain.items() if word not in held_out for phones in ways]
    return [entry for entry in entries if not _is_spelled_out(*entry, lexicon)], held_out


def measure(guess: Callable[[str], list[Phones]], words: Lexicon) -> ErrorRates:
    wrong = wrong_with_stress = all_wrong = edits = length = 0
    for word, ways in words.items():
        guesses = guess(word)
        truths, first = [without_stress(phones) for phones in ways], without_stress(guesses[0])
        distance, nearest = min((_edit_distance(first, truth), truth) for truth in truths)
        wrong += distance > 0
        wrong_with_stress += guesses[0] not in ways
        all_wrong += all(without_stress(phones) not in truths for phones in guesses)
        edits, length = edits + distance, length + len(nearest)
    return ErrorRates(wrong / len(words), edits / length, wrong_with_stress / len(words), all_wrong / len(words))


def _is_spelled_out(word: str, phones: Phones, lexicon: Lexicon) -> bool:
    names = tuple(phone for letter in word for phone in lexicon.get(f"{letter}.", [()])[0])
    return without_stress(names) == without_stress(phones)


def _edit_distance(first: Phones, second: Phones) -> int:
    phrase, spoken = (np.array([1 + PHONES.index(phone) for phone in phones], np.uint8) for phones in (first, second))
    return fewest_edits(phrase, spoken, whole=True)
