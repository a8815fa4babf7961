"""Turning written text into the words that a speaker says."""

import re
import unicodedata

from kws_runtime.g2p.en.lexicon import look_up
from kws_runtime.g2p.en.numbers import as_ordinal, as_plural, read_number, read_quantity, read_time

# What Unicode decomposition leaves alone, or would turn into something that is not said.
_PLAIN_FORMS = str.maketrans(
    {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "th", "þ": "th", "ħ": "h", "\u0131": "i"}
    | dict.fromkeys("\u2018\u2019\u02bb\u02bc\u2032\u00b4`", "'")
    | dict.fromkeys("\u2010\u2011\u2212", "-")
    | dict.fromkeys("™℠", " ")
    | {"½": " 1/2", "¼": " 1/4", "¾": " 3/4", "\u2044": "/", "\u200b": " "}
)
_SYMBOLS = {"&": "and", "%": "percent", "+": "plus", "@": "at", "=": "equals", "°": "degrees"}
_SYMBOLS |= {"#": "number", "-": "minus", ".": "dot"}
_CURRENCIES = {"$": ("dollar", "cents"), "£": ("pound", "pence"), "€": ("euro", "cents")}
_FRACTIONS = {"1/2": ["one half", "a half", "half"], "1/4": ["one quarter", "a quarter"], "3/4": ["three quarters"]}

_LETTER = r"[^\W\d_]"
_WORD = rf"{_LETTER}+(?:'{_LETTER}+)*"
_WHOLE = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)"
_TOKEN = re.compile(
    rf"""
      (?P<initials> [a-z](?:\.[a-z])+(?:'s)?(?!{_LETTER}) | (?<=\d)[a-z](?!'?{_LETTER}) | [a-z](?=-?\d) )
    | (?P<word> (?:(?<!\w)')?{_WORD}(?:-{_WORD})* )
    | (?P<time> (?:[01]?\d|2[0-4]):[0-5]\d(?!\d) )
    | (?P<fraction> (?:{"|".join(_FRACTIONS)})(?![\d/]) )
    | (?P<money> [{"".join(_CURRENCIES)}]{_WHOLE}(?:\.\d\d?)?(?!\.?\d)(?:\ (?:thousand|[mb]illion)\b)? )
    | (?P<ordinal> {_WHOLE}(?:st|nd|rd|th)(?!{_LETTER}) )
    | (?P<plural> \d+'s\b | \d+0s\b )
    | (?P<number> {_WHOLE}(?:\.\d+)* | (?<![\w.])\.\d+ )
    | (?P<symbol> [&%+@=°] | \#(?=\d) | (?<!\S)-(?=\d) | (?<=\w)\.(?=(?:com|org|net)\b) )
    """,
    re.VERBOSE,
)


def split_words(text: str) -> list[str]:
    """The lower-case words of the most usual reading of a text. Words in other scripts are kept."""
    return [word.rstrip(".") for readings in read_tokens(text) for word in readings[0].split()]


def read_tokens(text: str) -> list[list[str]]:
    """For each written token, its readings, most usual first: words parted by spaces, with "a." for a letter."""
    return [_READERS[token.lastgroup or ""](token[0]) for token in _TOKEN.finditer(fold(text))]


def fold(text: str) -> str:
    """Lower case, with no accents, invisible characters or typographic forms."""
    if text.isascii():
        return text.lower()
    # Twice, since decomposing can give capitals and special letters, and can also destroy an apostrophe.
    decomposed = unicodedata.normalize("NFKD", text.translate(_PLAIN_FORMS)).casefold().translate(_PLAIN_FORMS)
    return "".join(character for character in decomposed if unicodedata.category(character) not in ("Mn", "Cf"))


def _read_word(token: str) -> list[str]:
    """Hyphens and opening quotes go, unless the dictionary says that they change the sound ("sci-fi", "'em")."""
    bare = token.lstrip("'").replace("-", " ")
    if bare == token or not look_up(token):
        return [bare]
    return [bare, token] if token.startswith("'") else [token]


def _read_initials(token: str) -> list[str]:
    return [token.replace(".", ". ") + ("" if token.endswith("'s") else ".")]


def _read_money(token: str) -> list[str]:
    unit, hundredths = _CURRENCIES[token[0]]
    amount, _, scale = token[1:].partition(" ")
    if scale:
        return [f"{reading} {scale} {unit}s" for reading in read_number(amount)]
    whole, _, decimals = amount.partition(".")
    counts = read_quantity(whole)
    readings = [f"{count} {unit}" if count == "one" else f"{count} {unit}s" for count in counts]
    if not int(decimals or 0):
        return readings
    change = read_quantity(decimals.ljust(2, "0"))[0]
    if counts == ["zero"]:
        return [f"{change} {hundredths}"]
    return [f"{readings[0]} {change}", f"{readings[0]} and {change} {hundredths}", f"{counts[0]} {change}"]


_READERS = {
    "initials": _read_initials,
    "word": _read_word,
    "time": lambda token: read_time(*map(int, token.split(":"))),
    "fraction": lambda token: list(_FRACTIONS[token]),
    "money": _read_money,
    "ordinal": lambda token: [as_ordinal(reading) for reading in read_quantity(token[:-2])],
    "plural": lambda token: [as_plural(read_number(token.rstrip("'s"))[0])],
    "number": read_number,
    "symbol": lambda token: [_SYMBOLS[token]],
}
