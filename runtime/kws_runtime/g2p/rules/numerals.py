"""Spelling numbers out, from a language's table. A reading is words parted by spaces; the most usual comes first."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

MAX_CARDINAL_DIGITS = 12

Substitutions = Mapping[str, str]  # from a pattern to what replaces it


@dataclass(frozen=True)
class Numerals:
    # Entries parted by commas. "30:treinta[ y >]" serves from 30 to the next entry, and one with no number follows on.
    # ">" is what remains, and the part in brackets is said only if something does. "<" is how many hundreds,
    # thousands, millions or thousand millions there are.
    cardinals: str
    ordinals: str  # first, second and so on
    ordinal_endings: dict[str, Sequence[Substitutions]]  # each mark after the digits, and the forms that it may mean
    comma: str
    point: str
    times: Sequence[str]  # with {hour} and {minute}
    whole_hours: Sequence[str]
    hour_forms: Substitutions  # where an hour's number differs, as "una" does from "uno"
    joins: Substitutions  # how words change when they meet
    variants: Sequence[Substitutions]  # each gives one more reading: a gender, or a region's word
    hundred: str = ""  # where 1984 is also "nineteen hundred eighty four"

    def read_number(self, text: str) -> list[str]:
        """Digits and the marks between them. A mark before three digits may part thousands or decimals."""
        if text.isdigit():
            return self._read_label(text)
        readings = []
        if re.fullmatch(r"[1-9]\d{0,2}([., ])\d{3}(\1\d{3})*", text):
            readings += self._read_quantity(re.sub(r"\D", "", text))
            if " " in text:
                return _distinct([*readings, " ".join(self._read_label(group)[0] for group in text.split())])
            if len(text) > 7:
                return readings
        if parts := re.fullmatch(r"(\d+|[1-9]\d{0,2}(?:[. ]\d{3})+(?=,))([.,])(\d+)", text):
            whole, decimals = re.sub(r"\D", "", parts[1]), parts[3]
            marks = [self.comma] if parts[2] == "," else [self.point, self.comma]
            tails = [self._read_label(decimals)[0], self._each_digit(decimals)]
            as_decimal = [f"{self._read_label(whole)[0]} {mark} {tail}" for mark in marks for tail in tails]
            readings = as_decimal + readings if parts[2] == "," else readings + as_decimal
        return _distinct(readings)

    def read_ordinal(self, digits: str, mark: str) -> list[str]:
        names = self.ordinals.split()
        if not 1 <= int(digits) <= len(names):
            return []
        return _distinct(_substitute(names[int(digits) - 1], form) for form in self.ordinal_endings[mark])

    def read_time(self, hour: int, minute: int) -> list[str]:
        forms = self.times if minute else self.whole_hours
        hours = _substitute(self._spell(hour), self.hour_forms)
        said = (form.format(hour=hours, minute=self._spell(minute)) for form in forms)
        return self._with_variants([self._join(reading) for reading in said])

    def _read_label(self, digits: str) -> list[str]:
        """Bare digits may be a quantity, a year or a code."""
        if len(digits) > 1 and digits.startswith("0"):
            return [self._each_digit(digits)]
        readings, number = self._read_quantity(digits), int(digits)
        if self.hundred and 1100 <= number < 2000:
            rest = f" {self._spell(number % 100)}" if number % 100 else ""
            readings.insert(1, self._join(f"{self._spell(number // 100)} {self.hundred}{rest}"))
        return _distinct([*readings, self._each_digit(digits)]) if number > 100 and number % 100 else readings

    def _read_quantity(self, digits: str) -> list[str]:
        if len(digits) > MAX_CARDINAL_DIGITS:
            return [self._each_digit(digits)]
        return self._with_variants([self._join(self._spell(int(digits)))])

    def _each_digit(self, digits: str) -> str:
        return " ".join(self._table[int(digit)] for digit in digits)

    def _spell(self, number: int) -> str:
        base = max(base for base in self._table if base <= number)
        form, count, rest = self._table[base], 0, number - base
        if "<" in form:
            count, rest = divmod(number, 10 ** (len(str(base)) - 1))
            form = form.replace("<", self._spell(count))
        form = re.sub(r"\[(.*)]", r"\1" if rest else "", form)
        return form.replace(">", self._spell(rest)) if rest else form

    def _join(self, reading: str) -> str:
        return _substitute(reading, self.joins)

    def _with_variants(self, readings: list[str]) -> list[str]:
        return _distinct(
            readings + [_substitute(reading, variant) for variant in self.variants for reading in readings]
        )

    @cached_property
    def _table(self) -> dict[int, str]:
        table: dict[int, str] = {}
        for entry in self.cardinals.split(","):
            number, _, form = entry.strip().rpartition(":")
            table[int(number) if number else max(table, default=-1) + 1] = form
        return table


def _substitute(reading: str, substitutions: Substitutions) -> str:
    for old, new in substitutions.items():
        reading = re.sub(old, new, reading)
    return reading


def _distinct(readings: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(readings))
