"""The pronunciations of one word: from the dictionary, or else a guess."""

import re
from functools import lru_cache

from kws_runtime.errors import KeywordError
from kws_runtime.phones import Phones, unstressed
from kws_runtime.pronunciation.lexicon import look_up
from kws_runtime.pronunciation.text import fold

_SPELLABLE = re.compile(r"[a-z'.-]+")
_SIBILANTS = ("S", "Z", "SH", "ZH", "CH", "JH")
_VOICELESS = ("P", "T", "K", "F", "TH")


def in_dictionary(word: str) -> bool:
    return bool(look_up(fold(word)))


def pronounce_word(word: str) -> list[Phones]:
    """Every pronunciation of one word of `split_words`, most usual first."""
    return list(_pronunciations(word))


@lru_cache(maxsize=1 << 16)
def _pronunciations(word: str) -> tuple[Phones, ...]:
    folded = fold(word)
    if known := look_up(folded):
        return known
    if not _SPELLABLE.fullmatch(folded) or not folded.strip("'.-"):
        raise KeywordError(
            f"Cannot pronounce {word!r}: only English spelling in the letters a to z can be read. Spell it as it "
            'sounds, give its phones (such as "/HH AH L OW/"), or record it with `kws enroll`.'
        )
    return tuple(dict.fromkeys(_guess(folded)))


def _guess(word: str) -> list[Phones]:
    if word.endswith("'s") and word[:-2].strip("'.-"):
        return [_with_s(phones) for phones in _pronunciations(word[:-2])]
    return [_letter_by_letter(re.sub("[^a-z]", "", word))]


def _with_s(phones: Phones) -> Phones:
    last = unstressed(phones[-1])
    if last in _SIBILANTS:
        return (*phones, "IH0", "Z")
    return (*phones, "S" if last in _VOICELESS else "Z")


def _letter_by_letter(letters: str) -> Phones:
    return tuple(phone for letter in letters for phone in look_up(f"{letter}.")[0])
