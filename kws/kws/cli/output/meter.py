"""A live line on the terminal with the input level and the best keyword's score."""

import math
import shutil
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from kws.listening.listener import Listener

REDRAW_SECONDS = 0.25
FLOOR_DB = -70.0
SCORE_FALL = 0.6  # a redraw, so that a brief peak stays visible
CLEAR_LINE = "\r\x1b[K"


class Meter:
    def __init__(self, is_shown: bool) -> None:
        self.is_shown = is_shown
        self._drawn_at = self._peak = self._score = 0.0
        self._best, self._line = 0, ""

    def update(self, listener: "Listener") -> None:
        if not self.is_shown:
            return
        detector = listener.detector
        if len(block := listener.latest_block):
            self._peak = max(self._peak, float(block.max() - block.min()) / 2)
        if (score := max(scores := detector.latest_scores.tolist())) >= self._score:
            self._score, self._best = score, scores.index(score)
        if time.monotonic() - self._drawn_at < REDRAW_SECONDS / 2:
            return
        threshold, keyword = float(detector.thresholds[self._best]), detector.keywords[self._best]
        # A line that wraps cannot be redrawn.
        self._write(render(self._peak, self._score, threshold, keyword, shutil.get_terminal_size().columns - 1))
        self._drawn_at, self._peak, self._score = time.monotonic(), 0.0, self._score * SCORE_FALL

    def clear(self) -> None:
        if self.is_shown:
            self._write("")

    def _write(self, line: str) -> None:
        if line != self._line:
            self._line = line
            with suppress(OSError):  # the terminal has closed
                click.echo(CLEAR_LINE + line, sys.stderr, nl=False)


def render(peak: float, score: float, threshold: float, keyword: str, columns: int) -> str:
    """The score's bar has a | where the keyword fires."""
    width = min(20, max(4, (columns - 45) // 2))
    decibels = max(FLOOR_DB, 20 * math.log10(max(peak, 1e-9)))
    score_bar = _bar(score, width)
    score_bar[min(width - 1, int(threshold * width))] = "|"
    level = f"level [{''.join(_bar(1 - decibels / FLOOR_DB, width))}] {decibels:3.0f} dB"
    return f"{level}  score [{''.join(score_bar)}] {score:.2f} {' '.join(keyword.split())}"[:columns]


def _bar(share: float, width: int) -> list[str]:
    return ["#" if cell < round(share * width) else "." for cell in range(width)]
