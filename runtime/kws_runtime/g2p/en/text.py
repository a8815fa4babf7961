"""Turning written text into the words that a speaker says."""

import re
import unicodedata
from collections.abc import Callable
from string import ascii_lowercase

from kws_runtime.g2p.en.abbreviations import expand_unit, expand_word, read_roman
from kws_runtime.g2p.en.guessing import ENGLISH_START
from kws_runtime.g2p.en.lexicon import look_up
from kws_runtime.g2p.en.numbers import as_ordinal, as_plural, read_fraction, read_number, read_quantity, read_time

# What Unicode decomposition leaves alone, or would turn into something that is not said.
_LETTER_FORMS = {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "th", "þ": "th", "ħ": "h"}
_PLAIN_FORMS = str.maketrans(
    _LETTER_FORMS
    | {letter.upper(): plain.upper() for letter, plain in _LETTER_FORMS.items()}
    | {"ß": "ss", "\u0131": "i"}
    | dict.fromkeys("\u2018\u2019\u02bb\u02bc\u2032\u00b4`", "'")
    | dict.fromkeys("\u2010\u2011\u2212", "-")
    | dict.fromkeys("™℠", " ")
    | {"½": " 1/2", "¼": " 1/4", "¾": " 3/4", "\u2044": "/", "\u200b": " "}
)
_SYMBOLS = {"&": "and", "%": "percent", "+": "plus", "@": "at", "=": "equals", "°": "degrees"}
_SYMBOLS |= {"#": "number", "no.": "number", "-": "minus", ".": "dot"}
_SYMBOLS |= {"°c": "degrees celsius,degrees c.,degrees", "°f": "degrees fahrenheit,degrees f.,degrees"}
_CURRENCIES = {"$": ("dollar", "cents"), "£": ("pound", "pence"), "€": ("euro", "cents")}
_SCALES = {"k": "thousand", "m": "million", "bn": "billion"}

_LETTER = r"[^\W\d_]"
_WORD = rf"{_LETTER}+(?:'{_LETTER}+)*"
_WHOLE = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)"
_TOKEN = re.compile(
    rf"""
      (?P<initials> (?:[a-z](?:\.\ [a-z](?=\.)){{2,}} | [a-z](?:\.[a-z])+ | [a-z](?:-[a-z]){{2,}})(?:'s)?(?!{_LETTER}) )
    | (?P<symbol> [&%+@=] | °(?:\ ?[cf]\b)? | \#(?=\d) | no\.(?=\ ?\d) | (?<!\S)-(?=\d)
                | (?<!\.)\.(?=(?:com|org|net)\b) )
    | (?P<word> (?:(?<!\w)')?{_WORD}(?:-{_WORD})* )
    | (?P<time> (?:[01]?\d|2[0-4]):[0-5]\d(?!\d) )
    | (?P<fraction> (?:\d+\ +)?(?:1/[2-9]|2/[3-9]|3/[4-9]|4/[5-9]|5/[68]|7/8)(?![\d/]) )
    | (?P<money> [{"".join(_CURRENCIES)}]{_WHOLE}(?:\.\d\d?)?(?!\.?\d)(?:(?:\ thousand|\ [mb]illion|k|m|bn)\b)? )
    | (?P<ordinal> {_WHOLE}(?:st|nd|rd|th)(?!{_LETTER}) )
    | (?P<plural> \d+'s\b | \d+0s\b )
    | (?P<number> {_WHOLE}(?:\.\d+)* | (?<![\w.])\.\d+ )
    | (?P<dash> (?<=\d)\ ?[-\u2013]\ ?(?=\d) )
    """,
    re.VERBOSE | re.IGNORECASE,
)
_CAMEL_PART = re.compile(r"[A-Z]{2,}(?:'?s)?(?![a-z])|[A-Z]?[a-z']+|[A-Z]")
_NUMBER_BEFORE = re.compile(r"([\d.,]*\d)[ -]?$")


def split_words(text: str) -> list[str]:
    """The lower-case words of the most usual reading of a text. Words in other scripts are kept."""
    return [word.rstrip(".") for readings in read_tokens(text) for word in readings[0].split()]


def read_tokens(text: str) -> list[list[str]]:
    """For each written token, its readings, most usual first: words parted by spaces, with "a." for a letter."""
    return [
        list(dict.fromkeys(_read_word(token) if token.lastgroup == "word" else _read_other(token)))
        for token in _TOKEN.finditer(_plain(text))
    ]


def fold(text: str) -> str:
    """Lower case, with no accents, invisible characters or typographic forms."""
    return _plain(text).casefold()


def _plain(text: str) -> str:
    if text.isascii():
        return text
    # Twice, since decomposing can give special letters, and can also destroy an apostrophe.
    decomposed = unicodedata.normalize("NFKD", text.translate(_PLAIN_FORMS)).translate(_PLAIN_FORMS)
    return "".join(character for character in decomposed if unicodedata.category(character) not in ("Mn", "Cf"))


def _read_other(token: re.Match[str]) -> list[str]:
    return _READERS[token.lastgroup or ""](token[0].lower())


def _read_word(token: re.Match[str]) -> list[str]:
    """The word as written and what it may stand for, which depends on the digits beside it."""
    word = token[0].casefold()
    before, after = (
        token.string[max(token.start() - 20, 0) : token.start()],
        token.string[token.end() : token.end() + 2],
    )
    is_in_code = re.search(r"[\d&]$", before) or re.match(r"-?\d|&", after)
    written = [_without_marks(word)]
    if is_in_code and re.fullmatch("[a-z]{1,3}", word):  # R2D2, C-3PO, AT&T
        written = [_spelt(word)] if len(word) == 1 else [word, _spelt(word)]
    elif word.startswith("'") and look_up(word):
        written.append(word)
    elif not look_up(word):
        written = _read_camel_case(token[0]) + written
    if number := _NUMBER_BEFORE.search(before):
        meanings = expand_unit(word, is_one=number[1] == "1")
    else:
        meanings = [] if is_in_code or (len(word) == 1 and after.strip(".!?")) else read_roman(word)
    if meanings and len(word) > 1 and (number or not look_up(word)):
        return meanings + (written if len(word) <= 3 else [])
    return written + (meanings or expand_word(word))


def _without_marks(word: str) -> str:
    """Hyphens go, unless the dictionary says that they change the sound, as in "sci-fi"."""
    bare = word.lstrip("'")
    return bare if look_up(bare) else bare.replace("-", " ")


def _read_camel_case(word: str) -> list[str]:
    """The parts of a name like "OpenAI", with a short run of capitals first by letter and then as a word."""
    if not (word.isascii() and re.search("[a-z][A-Z]|[A-Z]{2}[a-z]", word)):
        return []
    parts = _CAMEL_PART.findall(word.lstrip("'"))
    spelt = [
        _spelt(initials[1].lower()) + ("'s" if initials[2] else "")
        if (initials := re.fullmatch("([A-Z]{1,4}|[a-z])('s|(?<=..)s)?", part))
        else part.lower()
        for part in parts
    ]
    sounded = [part.lower() if len(part) > 1 else letter for part, letter in zip(parts, spelt, strict=True)]
    return [" ".join(spelt), " ".join(sounded)]


def _spelt(letters: str) -> str:
    return " ".join(f"{letter}." for letter in letters)


def _read_initials(token: str) -> list[str]:
    """By letter, and as a word if they make one, as those of J.A.R.V.I.S. do."""
    ending = "'s" if token.endswith("'s") else ""
    word = re.sub("[-. ]", "", token.removesuffix(ending))
    is_word = look_up(word) if len(word) == 3 else len(word) > 3 and (look_up(word) or ENGLISH_START.match(word))
    return [_spelt(word) + ending, *([word + ending] if is_word else [])]


def _read_fraction(token: str) -> list[str]:
    *whole, fraction = token.split()
    readings = read_fraction(*map(int, fraction.split("/")))
    if whole:
        return [f"{read_quantity(whole[0])[0]} and {reading}" for reading in readings if " " in reading]
    return readings


def _read_plural(token: str) -> list[str]:
    """The "90s", or a time such as "30s"."""
    number = read_number(token.rstrip("'s"))[0]
    return [as_plural(number), *([f"{number} seconds"] if re.fullmatch(r"\d{2,3}s", token) else [])]


def _read_money(token: str) -> list[str]:
    unit, hundredths = _CURRENCIES[token[0]]
    amount = token[1:].rstrip(f" {ascii_lowercase}")
    if scale := token[1 + len(amount) :].strip():
        return [f"{reading} {_SCALES.get(scale, scale)} {unit}s" for reading in read_number(amount)]
    whole, _, decimals = amount.partition(".")
    counts = read_quantity(whole)
    readings = [f"{count} {unit}" if count == "one" else f"{count} {unit}s" for count in counts]
    if not int(decimals or 0):
        return readings
    change = read_quantity(decimals.ljust(2, "0"))[0]
    if counts == ["zero"]:
        return [f"{change} {hundredths}"]
    return [f"{readings[0]} {change}", f"{readings[0]} and {change} {hundredths}", f"{counts[0]} {change}"]


_READERS: dict[str, Callable[[str], list[str]]] = {
    "initials": _read_initials,
    "time": lambda token: read_time(*map(int, token.split(":"))),
    "fraction": _read_fraction,
    "money": _read_money,
    "ordinal": lambda token: [as_ordinal(reading) for reading in read_quantity(token[:-2])],
    "plural": _read_plural,
    "number": read_number,
    "symbol": lambda token: _SYMBOLS[token.replace(" ", "")].split(","),
    "dash": lambda token: ["minus", "to", ""] if " " in token else ["", "to"],
}
