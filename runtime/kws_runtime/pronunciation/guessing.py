"""Guessing how a word that the dictionary lacks is said."""

import re
from functools import cache

from kws_runtime.phones import Phones, unstressed
from kws_runtime.pronunciation.letter_to_sound import LetterToSound
from kws_runtime.pronunciation.lexicon import look_up

MAX_GUESSES = 2

_SECOND_GUESS_MARGIN = 1.1  # in log probability: a third as likely as the first
_MAX_ACRONYM_LETTERS = 3
_SIBILANTS = ("S", "Z", "SH", "ZH", "CH", "JH")
_VOICELESS = ("P", "T", "K", "F", "TH")


def guess(word: str) -> list[Phones]:
    """Pronunciations of a word in the letters a to z and apostrophes, likeliest first."""
    if word.endswith("'s"):
        return [_with_s(phones) for phones in look_up(word[:-2]) or guess(word[:-2])]
    if not re.search("[aeiouy]", word):
        return [letter_by_letter(word)]
    guesses = _sound_out(word)
    if len(word) <= _MAX_ACRONYM_LETTERS or not guesses:
        guesses = [*guesses[:1], letter_by_letter(word)]
    return guesses


def letter_by_letter(word: str) -> Phones:
    return tuple(phone for letter in word.replace("'", "") for phone in look_up(f"{letter}.")[0])


def without_stress(phones: Phones) -> Phones:
    return tuple(map(unstressed, phones))


def _with_s(phones: Phones) -> Phones:
    if phones[-1] in _SIBILANTS:
        return (*phones, "IH0", "Z")
    return (*phones, "S" if phones[-1] in _VOICELESS else "Z")


def _sound_out(word: str) -> list[Phones]:
    candidates = _model().sound_out(word)
    distinct: dict[Phones, Phones] = {}
    for phones, score in candidates:
        if phones and score > candidates[0][1] - _SECOND_GUESS_MARGIN:
            distinct.setdefault(without_stress(phones), phones)
    return list(distinct.values())[:MAX_GUESSES]


@cache
def _model() -> LetterToSound:
    return LetterToSound()
