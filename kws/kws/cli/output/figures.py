"""Saving a matplotlib figure safely."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from kws_runtime.files import replacing


@contextmanager
def saved_figure(path: Path, size: tuple[float, float]) -> Iterator[Figure]:
    # Names are the user's text: a $ is not mathematics, and a missing glyph is not worth a warning.
    with rc_context({"text.parse_math": False}), warnings.catch_warnings(), replacing(path) as scratch:
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=size, layout="constrained")
        yield figure
        figure.savefig(scratch, dpi=120)
