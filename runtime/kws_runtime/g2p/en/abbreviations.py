"""Letters that stand for other words: units, short forms and Roman numerals."""

import re

from kws_runtime.g2p.en.lexicon import look_up
from kws_runtime.g2p.en.numbers import as_ordinal, read_quantity

_UNITS = {
    **{"mm": "millimeter", "cm": "centimeter", "m": "meter minute", "km": "kilometer", "mi": "mile", "yd": "yard"},
    **{"mg": "milligram", "g": "gram", "kg": "kilogram kilo", "oz": "ounce", "lb": "pound", "lbs": "pound"},
    **{"ml": "milliliter", "l": "liter", "tsp": "teaspoon", "tbsp": "tablespoon", "ft": "foot", "pct": "percent"},
    **{"ms": "millisecond", "s": "second", "sec": "second", "secs": "second", "min": "minute", "mins": "minute"},
    **{"h": "hour", "hr": "hour", "hrs": "hour", "w": "watt", "kw": "kilowatt", "v": "volt", "db": "decibel"},
    **{"hz": "hertz", "khz": "kilohertz", "mhz": "megahertz", "ghz": "gigahertz", "deg": "degree"},
    **{"kb": "kilobyte", "mb": "megabyte", "gb": "gigabyte", "tb": "terabyte"},
}
_AFTER_NUMBERS = {"k": ["thousand"], "m": ["million"], "x": ["times", "by"], "c": ["celsius"], "f": ["fahrenheit"]}
_SHORT_FORMS = {
    **{"vs": "versus", "ave": "avenue", "rd": "road", "blvd": "boulevard", "dept": "department", "vol": "volume"},
    **{"prof": "professor", "capt": "captain", "sgt": "sergeant", "lt": "lieutenant", "pls": "please"},
    **{"led": "l. e. d.", "leds": "l. e. d.'s", "kph": "kilometers per hour", "kwh": "kilowatt hours"},
}
_ROMAN = re.compile("m{0,3}(cm|cd|d?c{0,3})(xc|xl|l?x{0,3})(ix|iv|v?i{0,3})")
_ROMAN_DIGITS = {"i": 1, "v": 5, "x": 10, "l": 50, "c": 100, "d": 500, "m": 1000}


def expand_unit(word: str, is_one: bool) -> list[str]:
    """What a word may stand for after a number. The singular is for "a 5 min timer" too."""
    units = _UNITS.get(word, "").split()
    return [*([] if is_one else map(_plural, units)), *units, *_AFTER_NUMBERS.get(word, [])]


def expand_word(word: str) -> list[str]:
    """What a word may stand for anywhere."""
    if word in _SHORT_FORMS:
        return [_SHORT_FORMS[word]]
    return [] if look_up(word) else [_plural(unit) for unit in _UNITS.get(word, "").split()]


def read_roman(word: str) -> list[str]:
    """No readings for what is far more often a word or initials, such as "I", "mix" or "CD"."""
    is_likely = re.fullmatch("[ivx]{2,}|[vx]", word) or (re.fullmatch("[ivxl]{3,}|.{4,}", word) and not look_up(word))
    if not (is_likely and _ROMAN.fullmatch(word)):
        return []
    digits = [_ROMAN_DIGITS[letter] for letter in word]
    value = sum(-digit if digit < after else digit for digit, after in zip(digits, [*digits[1:], 0], strict=True))
    cardinal = read_quantity(str(value))[0]
    return [cardinal, f"the {as_ordinal(cardinal)}"]


def _plural(unit: str) -> str:
    return "feet" if unit == "foot" else unit if unit.endswith(("hertz", "percent")) else f"{unit}s"
