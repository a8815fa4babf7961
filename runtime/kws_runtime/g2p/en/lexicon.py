"""Looking words up in the bundled dictionary, by bisection, so that nothing is parsed at start-up."""

import mmap
from bisect import bisect_left
from functools import cache, lru_cache
from pathlib import Path

from kws_runtime.errors import ModelError
from kws_runtime.phones import Phones

LEXICON_PATH = Path(__file__).parent / "data" / "lexicon.txt"
# After the header, each line is a word and its pronunciations, parted by tabs. Lines are in byte order.
HEADER = "# kws lexicon, format 1. Derived from CMUdict: see LICENSE.cmudict."


@lru_cache(maxsize=1 << 16)
def look_up(word: str) -> tuple[Phones, ...]:
    """The pronunciations of a lower-case word in the dictionary's order, or none. "a." is the letter's name."""
    text, key = _mapped_lexicon(), word.encode(errors="replace") + b"\t"

    def line_after(offset: int) -> bytes:
        start = text.find(b"\n", offset) + 1
        return text[start : text.find(b"\n", start)]

    before_last_line = text.rfind(b"\n", 0, len(text) - 1)
    line = line_after(bisect_left(range(before_last_line), key, key=line_after))
    if not line.startswith(key):
        return ()
    return tuple(tuple(field.split()) for field in line[len(key) :].decode().split("\t"))


def all_words() -> list[str]:
    return [line.partition("\t")[0] for line in _mapped_lexicon()[:].decode().splitlines()[1:]]


@cache
def _mapped_lexicon() -> mmap.mmap:
    with LEXICON_PATH.open("rb") as file:
        if file.readline().strip() != HEADER.encode():
            raise ModelError(f"{LEXICON_PATH} is damaged or from another version. Install kws again.")
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
