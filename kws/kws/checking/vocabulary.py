"""The English dictionary as arrays, and how often its everyday words are said."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kws_runtime.g2p.en.lexicon import LEXICON_PATH, all_words
from kws_runtime.phones import ENGLISH_PHONES

COMMON_WORDS_PATH = Path(__file__).with_name("common_words.txt")  # from `python -m kws_models.g2p.common_words`


class Vocabulary(NamedTuple):
    """An entry for each pronunciation, the longest first."""

    words: np.ndarray
    rates: np.ndarray  # times said in an hour of speech; 0 for a rare word
    columns: list[np.ndarray]  # the first phone of each entry, the second of each that has one, and so on

    def common(self) -> "Vocabulary":
        kept = self.rates > 0
        return Vocabulary(self.words[kept], self.rates[kept], [column[kept[: len(column)]] for column in self.columns])


@cache
def word_rates() -> dict[str, float]:
    """How many times each everyday word is said in an hour of speech."""
    fields = COMMON_WORDS_PATH.read_text(encoding="utf-8").split()
    return dict(zip(fields[::2], map(float, fields[1::2]), strict=True))


@cache
def vocabulary() -> Vocabulary:
    """Phones are numbered as in `ENGLISH_PHONES`. Splitting the text in Python would take half a second."""
    text = np.frombuffer(LEXICON_PATH.read_bytes().partition(b"\n")[2], np.uint8)
    numbers = np.zeros((128, 128), np.uint8)  # by a phone's first two bytes
    for number, phone in sorted(enumerate(ENGLISH_PHONES), key=lambda pair: len(pair[1])):
        numbers[ord(phone[0]), ord(phone[1]) if phone[1:] else slice(None)] = number
    gaps = np.flatnonzero((text == ord(" ")) | (text == ord("\t")))
    phones, firsts = numbers[text[gaps + 1], text[gaps + 2]], np.flatnonzero(text[gaps] == ord("\t"))
    lengths = np.diff(firsts, append=len(gaps)).astype(np.int8)
    order = np.argsort(-lengths, kind="stable")
    lines = np.searchsorted(np.flatnonzero(text == ord("\n")), gaps[firsts])[order]
    words, known, firsts = all_words(), word_rates(), firsts[order]
    rates = np.array([known.get(word, 0.0) for word in words], np.float32)
    columns = [phones[firsts[: (lengths > place).sum()] + place] for place in range(lengths.max())]
    return Vocabulary(np.array(words, object)[lines], rates[lines], columns)
