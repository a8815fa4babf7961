"""Plain-text tables for the terminal."""

from collections.abc import Sequence

from kws.cli.output.lines import printable


def format_columns(rows: Sequence[Sequence[str]]) -> str:
    """The first column is aligned left, and the others right."""
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in cells)
    return "\n".join("   ".join(line).rstrip() for line in lines)
