"""Reads a list of keywords, as saved by an editor or a spreadsheet."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from kws_runtime.errors import KeywordError
from kws_runtime.files import read_text

HEADING = re.compile(r"(key ?word|phrase|wake ?word)s?", re.IGNORECASE)
SEPARATOR_HINT = re.compile(r'"?sep=(.)"?', re.IGNORECASE)
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?\s*%?", re.IGNORECASE)
FILE_SUFFIXES = (".onnx", ".kws")


def parse_sensitivity(text: str) -> float:
    """A number from 0 to 1, which may have a decimal comma or be a percentage."""
    text = text.strip()
    if NUMBER.fullmatch(text):
        value = float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
        if 0 <= value <= 1:
            return value
    raise KeywordError(f"The sensitivity {text!r} is not a number from 0 to 1.")


def read_keyword_list(path: Path) -> dict[str, float | None]:
    """Each keyword in `path`, one a line, with its sensitivity if a second column gives one."""
    keywords: dict[str, float | None] = {}
    rows = list(_rows(path))
    headings = [index for index, (_, cells) in enumerate(rows) if HEADING.fullmatch(cells[0])]
    # Whatever stands above a heading is a title.
    for line, cells in rows[headings[0] + 1 if headings else 0 :]:
        try:
            keyword, sensitivity = _entry(cells)
            if keyword.lower().endswith(FILE_SUFFIXES):
                keyword = str(path.parent / keyword.replace("\\", "/"))
            if keywords.setdefault(keyword, sensitivity) != sensitivity:
                raise KeywordError(f"{keyword!r} is listed twice with different sensitivities. Remove one.")
        except KeywordError as error:
            raise KeywordError(f"{path}, line {line}: {error}") from None
    if not keywords:
        raise KeywordError(f"{path} lists no keywords. Write one on each line.")
    return keywords


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The line number and filled cells of each row that is not empty or a comment."""
    lines = read_text(path).split("\n")
    rows = [(number, line) for number, line in enumerate(lines, 1) if not line.lstrip().startswith("#")]
    delimiter = next((mark for mark in "\t;" if any(mark in line.strip() for _, line in rows)), ",")
    for number, line in rows:
        if SEPARATOR_HINT.fullmatch(line.strip()):
            continue
        try:
            row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise KeywordError(f"{path}, line {number}: {error}. Write one keyword on each line.") from None
        if cells := [" ".join(cell.split()) for cell in row if cell.strip()]:
            yield number, cells


def _entry(cells: list[str]) -> tuple[str, float | None]:
    if len(cells) == 1:
        return cells[0], None
    if len(cells) == 2 and NUMBER.fullmatch(cells[1]):
        return cells[0], parse_sensitivity(cells[1])
    # "yes, please" may be one phrase or two, so do not guess.
    raise KeywordError(
        f"Expected a keyword and perhaps a sensitivity, but found the columns {cells}. "
        "Write one keyword on each line, in double quotes if it has a comma."
    )
