"""From CMUdict to the sorted lexicon file that the runtime bisects."""

import re
from itertools import chain, product
from pathlib import Path

from kws_runtime.files import read_text, replacing
from kws_runtime.g2p.en.guessing import without_stress
from kws_runtime.g2p.en.lexicon import HEADER
from kws_runtime.phones import Phones

Lexicon = dict[str, list[Phones]]


def read_cmudict(path: Path) -> Lexicon:
    """The entries of a cmudict.dict that normalised text can reach."""
    entries: Lexicon = {}
    for line in read_text(path).splitlines():
        if fields := line.partition("#")[0].split():
            entries.setdefault(re.sub(r"\(\d+\)$", "", fields[0]), []).append(tuple(fields[1:]))
    # Text loses the mark that ends "etc." or "goin'", so such an entry stands in where the bare word has none.
    for word in list(entries):
        entries.setdefault(word.rstrip(".'"), entries[word])
    return {word: list(dict.fromkeys(ways)) for word, ways in entries.items() if _is_needed(word, entries)}


def write_lexicon(lexicon: Lexicon, path: Path) -> None:
    lines = sorted("\t".join([word, *map(" ".join, ways)]) for word, ways in lexicon.items())
    with replacing(path) as scratch:
        scratch.write_bytes("\n".join([HEADER, *lines, ""]).encode())


def _is_needed(word: str, entries: Lexicon) -> bool:
    if not re.fullmatch(r"[a-z]\.|'?[a-z]+(['-][a-z]+)*", word):
        return False
    if "-" not in word:
        return True
    from_parts = {
        without_stress(tuple(chain(*ways))) for ways in product(*(entries.get(p, []) for p in word.split("-")))
    }
    return any(without_stress(phones) not in from_parts for phones in entries[word])
