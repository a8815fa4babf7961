"""Reads a list of keywords, as saved by an editor or a spreadsheet."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from kws_runtime.errors import KeywordError
from kws_runtime.files import read_text

KEYWORD_HEADING = re.compile(r"(key ?word|phrase|(wake|hot)[ _-]?word)s?:?", re.IGNORECASE)
DOUBTFUL_HEADING = re.compile(r"(name|word|command|trigger|label)s?|\w+ sensitivity|my .*(word|phrase)s", re.IGNORECASE)
# Columns that would change what is listened for, so that they may not be passed over.
UNREAD_COLUMNS = {
    r"lang(uage)?|locale": 'Give a language as a prefix, as in "es:hola casa", not a column.',
    r"pronunciations?|phone(me)?s|arpabet|ipa": 'Give phones as the keyword, as in "/HH AH L OW/", not a column.',
    r"(en|dis)abled?|active": "No column turns a keyword off. Remove it, and put # before the lines to leave out.",
}
FOREIGN_COMMENT = re.compile(r"^[ \t]*(;+|--+|%+) +\w", re.MULTILINE)
IGNORED = re.compile(r'\s*(#(?!\d)|```|---\s*$|"?sep=)')  # comments, and what Markdown, YAML and Excel add
BULLET = re.compile(r"^\s*[-*+•◦▪·\u2013\u2014]\s+(?=\S)")
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?\s*%?", re.IGNORECASE)
FILE_SUFFIXES = (".onnx", ".ort", ".kws")
# Would be listened for as spoken numbers or words, and so never fire.
STRAY_ENDING = re.compile(r"(?:[=:]\s*|\s|^)(0?\.\d+|1e-\d+)$|=\s*([01])$")
# Words in a phrase given alone, but in a list as likely to be something else.
DOUBTS = {
    r"(?<!\bto)(?<!\bby)(?<!\bat) ([\d.]+ ?%|1\.0+)$|\D[:,] ?[01]$|^(0?\.\d+|\d+ ?%)( |$)": (
        "seems to be a phrase and a sensitivity. Put a comma between them, or write the number in words."
    ),
    r" (#|//|-+|\u2013|\u2014) \D": "ends in a comment. Put comments on lines of their own, after #.",
    r"^[a-z]\. \w\w": "starts with the letter of a list, which would be listened for. Remove it.",
    r":$": "seems to be a title. Remove it, or put # before it.",
}
THOUSANDS = re.compile(r"0\d\d")

Row = tuple[int, list[str]]  # a line number and its cells


def parse_sensitivity(text: str) -> float:
    """A number from 0 to 1, which may have a decimal comma or be a percentage."""
    text = text.strip()
    if NUMBER.fullmatch(text):
        value = float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
        if 0 <= value <= 1:
            return value
    raise KeywordError(f"The sensitivity {text!r} is not a number from 0 to 1.")


def check_ending(keyword: str, remedy: str) -> None:
    if STRAY_ENDING.search(keyword):
        raise KeywordError(
            f"{keyword!r} seems to be a phrase and a sensitivity. {remedy}, or write the number in words."
        )


def read_keyword_list(path: Path) -> dict[str, float | None]:
    """Each keyword in `path`, one a line, with its sensitivity if another column gives one."""
    keywords: dict[str, float | None] = {}
    rows = _without_heading(path, list(_rows(path)))
    _check_numbering(path, rows)
    for line, cells in rows:
        try:
            keyword, sensitivity = _entry(cells)
            if keyword.lower().endswith(FILE_SUFFIXES):
                keyword = str(path.parent / keyword.replace("\\", "/"))
            else:
                _check_words(keyword)
            if keywords.setdefault(keyword, sensitivity) != sensitivity:
                raise KeywordError(f"{keyword!r} is listed twice with different sensitivities. Remove one.")
        except KeywordError as error:
            raise KeywordError(f"{path}, line {line}: {error}") from None
    if not keywords:
        raise KeywordError(f"{path} lists no keywords. Write one on each line.")
    return keywords


def _rows(path: Path) -> Iterator[Row]:
    """Each row that is not empty or a comment."""
    text = read_text(path).replace("\ufeff", "")  # lists that were joined keep each one's byte-order mark
    if comment := FOREIGN_COMMENT.search(text):
        raise KeywordError(f"{path} has a line that starts with {comment[1]!r}. Start a comment with #.")
    lines = ["\n" if IGNORED.match(line) else BULLET.sub("", line) + "\n" for line in text.splitlines()]
    if "".join(lines).lstrip().startswith(("[", "{", "<")):
        raise KeywordError(f"{path} starts with a bracket, as JSON or a pattern does. Write one plain phrase a line.")
    delimiter = next((mark for mark in "\t;" if any(mark in line.strip() for line in lines)), ",")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any("\n" in cell for cell in row):
                raise csv.Error("A double quote is not closed on its line")
            if any(cells := [" ".join(cell.split()) for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise KeywordError(f"{path}, line {reader.line_num}: {error}. Write one keyword on each line.") from None


def _without_heading(path: Path, rows: list[Row]) -> list[Row]:
    """Rows as [keyword, sensitivity]. A heading says which columns those are, and what is above it is a title."""
    if rows[1:] and len(rows[0][1]) == 1 and DOUBTFUL_HEADING.fullmatch(title := rows[0][1][0]):
        raise KeywordError(f"{path} starts with {title!r}, which seems a heading. Put # before it, or list it later.")
    for index, (line, heading) in enumerate(rows):
        columns = [place for place, cell in enumerate(heading) if KEYWORD_HEADING.fullmatch(cell)][:1]
        others = [cell.lower() for cell in heading if cell and not KEYWORD_HEADING.fullmatch(cell)]
        # Further down, "wake word" alone or with a number is a phrase like any other.
        if not columns or any(map(NUMBER.fullmatch, others)) or (index and not others):
            continue
        if not others:
            rows = [row for row in rows if row[1] != heading]
            break
        named = [place for place, cell in enumerate(heading) if re.search(r"sensi|\bsens\b", cell.lower())][:1]
        if not named and any(re.search("thresh|cutoff|confidence|score|weight", cell) for cell in others):
            raise KeywordError(f"{path}, line {line}: Give a sensitivity, where higher fires more, not a threshold.")
        for pattern, remedy in UNREAD_COLUMNS.items():
            if any(re.fullmatch(pattern, cell) for cell in others):
                raise KeywordError(f"{path}, line {line}: {remedy}")
        # Cells past the heading's end are kept, to be refused: "0,7" must not be read as 0.
        return [
            (line, [*("".join(cells[place : place + 1]) for place in columns + named), *cells[len(heading) :]])
            for line, cells in rows[index + 1 :]
            if cells != heading
        ]
    return [(line, list(filter(None, cells))) for line, cells in rows]


def _check_numbering(path: Path, rows: list[Row]) -> None:
    """Lines that count up from 0 or 1 are numbered, unless they all count one thing: "1 minute", "2 minutes"."""
    numbers = [re.sub(r"^#?0*(?=\d)", "", cells[0].partition(" ")[0]) for _, cells in rows]
    things = {cells[0].partition(" ")[2].removesuffix("s") for _, cells in rows}
    if len(things) > 1 and numbers in ([str(first + count) for count in range(len(rows))] for first in (0, 1)):
        raise KeywordError(f"{path} has numbered lines. Remove the numbers, or write them in words if they are said.")


def _check_words(keyword: str) -> None:
    from kws_runtime.g2p import check_phrase, split_language  # imports numpy, which `kws --help` does without

    text = split_language(keyword)[1]
    for pattern, doubt in DOUBTS.items():
        if re.search(pattern, text):
            raise KeywordError(f"{keyword!r} {doubt}")
    check_phrase(text)


def _entry(cells: list[str]) -> tuple[str, float | None]:
    keyword, rest = cells[0], list(filter(None, cells[1:]))
    check_ending(keyword, "Put a comma between them")
    if keyword and not rest:
        return keyword, None
    if keyword.endswith(" 0") and rest[0].isdigit():  # "hey computer 0,1"
        raise KeywordError(f"{','.join(cells)!r} seems to end in a sensitivity. Write it like this: hey computer, 0.7")
    if keyword and len(rest) == 1 and NUMBER.fullmatch(rest[0]) and not THOUSANDS.fullmatch(rest[0]):
        return keyword, parse_sensitivity(rest[0])
    # "yes, please" may be one phrase or two, so do not guess.
    raise KeywordError(
        f"Expected a keyword and perhaps a sensitivity from 0 to 1, but found the columns {cells}. "
        "Write one keyword on each line, in double quotes if it has a comma."
    )
