"""The ways that people read digits aloud. A reading is words parted by spaces; the most usual comes first."""

_SMALL = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"),
    *("thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"),
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_SCALES = ((10**12, "trillion"), (10**9, "billion"), (10**6, "million"), (1000, "thousand"), (100, "hundred"))
_MAX_CARDINAL_DIGITS = 15
_IRREGULAR_ORDINALS = {
    "one": "first",
    "two": "second",
    "three": "third",
    "five": "fifth",
    "eight": "eighth",
    "nine": "ninth",
    "twelve": "twelfth",
}


def read_number(text: str) -> list[str]:
    """Readings of digits with any thousands commas and decimal points, such as "1984", "2,000" or "3.14"."""
    whole, *decimals = text.split(".")
    if not decimals and "," not in whole:
        return list(dict.fromkeys(_read_label(whole)))
    readings = read_quantity(whole) if whole else [""]
    tails = [" point ".join(_each_digit(digits, zero) for digits in ("", *decimals)) for zero in ("zero", "oh")]
    return list(dict.fromkeys((reading + tail).strip() for reading in readings for tail in tails))


def read_quantity(text: str) -> list[str]:
    """Readings of a whole number that counts something, so is neither a year nor a code."""
    digits = text.replace(",", "")
    if len(digits) > _MAX_CARDINAL_DIGITS:
        return [_each_digit(digits, "zero")]
    readings = [_cardinal(int(digits), " "), _cardinal(int(digits), " and ")]
    if readings[0] in {f"one {name}" for _, name in _SCALES}:
        readings.append(readings[0].replace("one", "a"))
    return list(dict.fromkeys(readings))


def read_time(hour: int, minute: int) -> list[str]:
    hours = _cardinal(hour)
    return [f"{hours} {_second_pair(minute)}"] if minute else [f"{hours} o'clock", hours]


def read_fraction(top: int, bottom: int) -> list[str]:
    part = {2: "half", 4: "quarter"}.get(bottom) or as_ordinal(_cardinal(bottom))
    if top > 1:
        return [f"{_cardinal(top)} {part}s"]
    return [f"one {part}", f"{'an' if bottom == 8 else 'a'} {part}", *(["half"] if bottom == 2 else [])]


def as_ordinal(reading: str) -> str:
    *head, last = reading.split()
    return " ".join([*head, _IRREGULAR_ORDINALS.get(last) or _inflected(last, "th")])


def as_plural(reading: str) -> str:
    return _inflected(reading, "es" if reading.endswith("x") else "s")


def _inflected(words: str, ending: str) -> str:
    return f"{words[:-1]}ie{ending}" if words.endswith("y") else words + ending


def _read_label(digits: str) -> list[str]:
    """Bare digits may be a quantity, a year ("nineteen eighty four"), a room ("one oh one") or a code."""
    one_by_one = [_each_digit(digits, "zero"), _each_digit(digits, "oh")]
    if digits.startswith("00"):
        return [*one_by_one, f"double {_each_digit(digits[1:], 'oh')}"]
    if digits.startswith("0") or len(digits) > _MAX_CARDINAL_DIGITS:
        return one_by_one
    number, quantity = int(digits), read_quantity(digits)
    if number < 100 or number % 1000 == 0:
        return quantity
    if number >= 10_000:
        return quantity + one_by_one
    in_pairs = [f"{_cardinal(number // 100)} {_second_pair(number % 100)}"]
    if number % 100 == 0:
        return in_pairs + quantity
    is_year = 1100 < number < 2000 or 2010 <= number < 2100
    return (in_pairs + quantity if is_year else quantity + in_pairs) + one_by_one[:1]


def _cardinal(number: int, before_tens: str = " ") -> str:
    if number < 20:
        return _SMALL[number]
    if number < 100:
        tens, ones = divmod(number, 10)
        return _TENS[tens - 2] + (f" {_SMALL[ones]}" if ones else "")
    scale, name = next(entry for entry in _SCALES if number >= entry[0])
    count, rest = divmod(number, scale)
    head = f"{_cardinal(count, before_tens)} {name}"
    return head + (before_tens if rest < 100 else " ") + _cardinal(rest, before_tens) if rest else head


def _second_pair(number: int) -> str:
    if number == 0:
        return "hundred"
    return f"oh {_SMALL[number]}" if number < 10 else _cardinal(number)


def _each_digit(digits: str, zero: str) -> str:
    return " ".join(_SMALL[int(digit)] if int(digit) else zero for digit in digits)
