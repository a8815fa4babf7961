"""Turning written text into the words that a speaker says."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from string import ascii_lowercase

from kws_runtime.errors import KeywordError
from kws_runtime.g2p.en.text import fold
from kws_runtime.g2p.rules.numerals import Numerals

_SYMBOLS = "&%+@=°€-"
_LETTER = r"[^\W\d_ºª]"
_PLAIN_FORMS = str.maketrans(
    dict.fromkeys("\u2018\u2019\u02bc\u00b4`", "'")
    | dict.fromkeys("\u2010\u2011\u2212", "-")
    | dict.fromkeys("™℠\u200b", " ")
)


def normalise(text: str) -> str:
    """One form for each letter, with no invisible characters. Ordinal marks and raised digits stay as they are."""
    plain = re.sub("[^ºª¹²³]+", lambda run: unicodedata.normalize("NFKC", run[0]), text.translate(_PLAIN_FORMS))
    return "".join(character for character in plain if unicodedata.category(character) not in ("Mn", "Cf"))


@dataclass(frozen=True)
class Reader:
    numerals: Numerals
    letter_names: str  # of a to z, parted by commas, with "|" between two names of one letter
    symbol_names: str  # likewise, of & % + @ = ° € and a minus sign
    short_words: str  # the words of one letter or of no vowel, which are not spelt out
    abbreviations: str = ""  # as in "sr=señor"

    def read_tokens(self, text: str) -> list[list[str]]:
        """For each written token, its readings, most usual first."""
        text = normalise(text)
        if text.isupper():  # capitals mark an acronym only among small letters
            text = text.lower() if " " in text.strip() else text
        text = re.sub(r"€ ?(\d+(?:[.,]\d+)*)", r"\1 €", text)
        tokens = []
        for token in self._token.finditer(text):
            if (readings := self._read(token)) == []:
                raise KeywordError(f"Cannot tell how {token[0]!r} is said in {text!r}. Write it in words.")
            if readings:
                tokens.append(readings)
        return tokens

    def _read(self, token: re.Match[str]) -> list[str] | None:
        """No readings for what is said but cannot be read, and None for what is silent."""
        written = token[0].lower()
        match token.lastgroup:
            case "initials":
                return self._spell_out(written)
            case "word":
                return self._read_word(token[0])
            case "time":
                return self.numerals.read_time(int(token["hour"]), int(token["minute"] or 0))
            case "ordinal":
                return self.numerals.read_ordinal(token["rank"], token["mark"].lower())
            case "number":
                return self.numerals.read_number(written)
            case "symbol":
                return self.symbol_names.split(",")[_SYMBOLS.index(written)].strip().split("|")
            case "roman" | "unreadable":
                return []
        return [] if unicodedata.category(token[0]) in ("Sc", "Nd", "No", "Nl") or written in "×÷ºª" else None

    def _read_word(self, written: str) -> list[str]:
        word = written.lower()
        if expansions := re.findall(rf"(?<!\S){re.escape(word)}=(\S+)", self.abbreviations):
            return expansions
        if word in self.short_words.split() or not re.fullmatch("[a-z]+", word):
            return [word]
        if len(word) == 1 or not re.search("[aeiouy]", word):
            return self._spell_out(word)
        return [word, *self._spell_out(word)[:1]] if written.isupper() and len(word) <= 3 else [word]

    def _spell_out(self, word: str) -> list[str]:
        names = dict(zip(ascii_lowercase, self.letter_names.split(","), strict=True))
        ways = [names[letter].strip().split("|") for letter in fold(word) if letter in names]
        return list(dict.fromkeys(" ".join(way[choice] for way in ways) for choice in (0, -1)))

    @cached_property
    def _token(self) -> re.Pattern[str]:
        # A full stop marks an ordinal only inside a phrase.
        marks = "|".join(r"\.(?=\ +\w)" if mark == "." else re.escape(mark) for mark in self.numerals.ordinal_endings)
        return re.compile(
            rf"""
              (?P<roman> (?-i:[IVX]{{2,}})\b )
            | (?P<initials> (?-i:[A-Za-z](?:\.[A-Za-z])+ | (?<=\d)[A-Za-z] | [A-Za-z](?=-?\d)) (?!{_LETTER}) )
            | (?P<word> (?:(?<!\w)'(?=[nst]\b))? {_LETTER}+(?:'{_LETTER}+)* )
            | (?P<time> (?P<hour>[01]?[0-9]|2[0-4])(?:[:h](?P<minute>[0-5][0-9])(?![:.,]?\d) | h\b) )
            | (?P<ordinal> (?P<rank>[0-9]+)(?:\.(?=[ºª]))?(?P<mark>{marks})(?!{_LETTER}) )
            | (?P<unreadable> \d+(?:[/:\u2044]\d+)+ | \d+[.,]\d+\ ?€ | \#\d+ | \d°(?=\ {_LETTER}{{2}})
                | [\d.,]+\ ?(?:[kcm]m|[km]g|[cm]l|min)\b )
            | (?P<number> [1-9][0-9]{{0,2}}(?:\ [0-9]{{3}})+(?:,[0-9]+)?(?!\d) | [0-9]+(?:[.,][0-9]+)* )
            | (?P<symbol> [{_SYMBOLS[:-1]}] | (?<!\S)-(?=\d) )
            | \S
            """,
            re.VERBOSE | re.IGNORECASE,
        )
