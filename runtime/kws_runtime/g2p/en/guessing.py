"""Guessing how a word that the dictionary lacks is said."""

import re
from functools import cache

from kws_runtime.g2p.en.letter_to_sound import LetterToSound
from kws_runtime.g2p.en.lexicon import look_up
from kws_runtime.phones import Phones, unstressed

MAX_GUESSES = 2

_SECOND_GUESS_MARGIN = 1.1  # in log probability: a third as likely as the first
ENGLISH_START = re.compile(r"(s?[cpkt]h?|[bdfgrsvwz]h?|s[mnq]|[gk]n|p[fs]|ts|mc.|[hjlmnqx])?[lrw]?'?[aeiouy]")
_SIBILANTS = ("S", "Z", "SH", "ZH", "CH", "JH")
_VOICELESS = ("P", "T", "K", "F", "TH")


def guess(word: str) -> list[Phones]:
    """Pronunciations of a word in the letters a to z and apostrophes, likeliest first."""
    return _as_s_form(word) or _as_stretched(word) or _as_new_word(word)


def _as_s_form(word: str) -> list[Phones]:
    """Any possessive, or the plural of a known word."""
    if word.endswith("'s"):
        return [_with_s(phones) for phones in look_up(word[:-2]) or _as_new_word(word[:-2])]
    if len(word) > 3 and word.endswith("s") and not word.endswith("ss"):
        return [_with_s(phones) for phones in look_up(word[:-1])]
    return []


def _as_stretched(word: str) -> list[Phones]:
    """A known word with a letter drawn out: "heyyy", "coool"."""
    for kept in (r"\1\1", r"\1"):
        shorter = re.sub(r"(.)\1\1+", kept, word)
        if 3 <= len(shorter) < len(word) and look_up(shorter):
            return list(look_up(shorter))
    return []


def _as_new_word(word: str) -> list[Phones]:
    spelled = letter_by_letter(word)
    sounded = _sound_out(word) if re.search("[aeiouy]", word) else []
    if not sounded or (len(word) <= 4 and not ENGLISH_START.match(word)):
        guesses = [spelled, *sounded]
    elif len(word) <= 3:
        guesses = [sounded[0], spelled]
    else:
        # On held-out words a compound is a worse first guess than the model's, but a better second.
        guesses = [sounded[0], *_as_compound(word), *sounded[1:]]
    distinct: dict[Phones, Phones] = {}
    for phones in guesses:
        distinct.setdefault(without_stress(phones), phones)
    return list(distinct.values())[:MAX_GUESSES]


def _as_compound(word: str) -> list[Phones]:
    """Two known words, cut as evenly as can be. Shorter parts than these are mostly found by chance."""
    for cut in sorted(range(4, len(word) - 4), key=lambda cut: abs(2 * cut - len(word))):
        if (head := look_up(word[:cut])) and (tail := look_up(word[cut:])):
            return [head[0] + tuple(phone.replace("1", "2") for phone in tail[0])]
    return []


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
    return [phones for phones, score in candidates if phones and score > candidates[0][1] - _SECOND_GUESS_MARGIN]


@cache
def _model() -> LetterToSound:
    return LetterToSound()
