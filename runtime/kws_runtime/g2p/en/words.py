"""The pronunciations of one word: from the dictionary, or else a guess."""

import re
import unicodedata
from functools import lru_cache

from kws_runtime.errors import KeywordError
from kws_runtime.g2p.en.guessing import guess
from kws_runtime.g2p.en.lexicon import look_up
from kws_runtime.g2p.en.text import fold
from kws_runtime.phones import Phones


def in_dictionary(word: str) -> bool:
    return bool(look_up(fold(word)))


def pronounce_word(word: str, region: str = "") -> list[Phones]:
    """Every pronunciation of one word of `split_words`, most usual first, whatever the region."""
    return list(_pronunciations(word))


@lru_cache(maxsize=1 << 16)
def _pronunciations(word: str) -> tuple[Phones, ...]:
    folded = fold(word)
    if known := look_up(folded):
        return known
    letters = re.sub("[-.]", "", folded).strip("'")
    if not re.fullmatch("[a-z]+('[a-z]+)*", letters):
        # Named, because a letter of another script may look just like one of these.
        names = [unicodedata.name(letter, "").lower() for letter in letters if not letter.isascii()]
        cause = f", which has a {names[0]}" if any(names[:1]) else ""
        raise KeywordError(
            f"Cannot pronounce {word!r}{cause}: English is read in the letters a to z. Spell it as it "
            'sounds, give its phones (such as "/HH AH L OW/"), or record it with `kws enroll`.'
        )
    return look_up(letters) or tuple(guess(letters))
