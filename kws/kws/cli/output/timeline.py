"""A picture of one recording: its spectrogram, each keyword's score, and the detections."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from numpy.lib.stride_tricks import sliding_window_view

from kws.cli.output.figures import saved_figure
from kws.cli.output.lines import printable
from kws_runtime.audio.channels import Samples
from kws_runtime.detection import Detection
from kws_runtime.detector import Detector
from kws_runtime.steps import STEP_SECONDS

WINDOW_SECONDS, HOP_SECONDS = 0.025, 0.01
RANGE_DB = 70
MAX_COLUMNS = 4096
MAX_CURVES = 10
MAX_CAPTIONS = 20


class Columns:
    """Values over time in bounded memory: whenever it fills, neighbouring columns merge into their maximum."""

    def __init__(self, height: int, seconds_each: float) -> None:
        self._values = np.zeros((MAX_COLUMNS, height), np.float32)
        self._seconds_each = seconds_each
        self._count = 0
        self._merged = 1

    @property
    def values(self) -> Samples:
        return self._values[: max(1, -(-self._count // self._merged))]

    @property
    def ends(self) -> np.ndarray:
        """The time at which each column ends."""
        return np.arange(1, len(self.values) + 1) * self._merged * self._seconds_each

    def add(self, columns: np.ndarray) -> None:
        """`columns` is (time, height), and not negative."""
        while self._count + len(columns) > MAX_COLUMNS * self._merged:
            halved = np.maximum(self._values[::2], self._values[1::2])
            self._values = np.concatenate([halved, np.zeros_like(halved)])
            self._merged *= 2
        places = (self._count + np.arange(len(columns))) // self._merged
        places, starts = np.unique(places, return_index=True)
        if len(places):
            self._values[places] = np.maximum(self._values[places], np.maximum.reduceat(columns, starts))
        self._count += len(columns)


class Timeline:
    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._window = np.hanning(round(WINDOW_SECONDS * detector.sample_rate)).astype(np.float32)
        self._hop = round(HOP_SECONDS * detector.sample_rate)
        self._unused = np.zeros(len(self._window) // 2, np.float32)
        self._spectra = Columns(len(self._window) // 2 + 1, HOP_SECONDS)
        self._scores = Columns(len(detector.keywords), STEP_SECONDS)

    def add(self, samples: Samples, scores: Samples) -> None:
        self._scores.add(scores)
        self._unused = np.concatenate([self._unused, samples])
        if len(self._unused) >= len(self._window):
            windows = sliding_window_view(self._unused, len(self._window))[:: self._hop]
            self._spectra.add(np.abs(np.fft.rfft(windows * self._window)))
            self._unused = self._unused[len(windows) * self._hop :]

    def save(self, path: Path, title: str, detections: Sequence[Detection]) -> None:
        with saved_figure(path, (12, 5.5)) as figure:
            top, bottom = figure.subplots(2, sharex=True)
            top.set_title(printable(title), loc="left")
            self._draw_spectrogram(top, detections)
            self._draw_scores(bottom, detections)

    def _draw_spectrogram(self, axes: Axes, detections: Sequence[Detection]) -> None:
        decibels = 20 * np.log10(self._spectra.values.T + 1e-6)
        top = max(0.0, float(decibels.max()))
        extent = (0, self._spectra.ends[-1], 0, self._detector.sample_rate / 2000)
        axes.imshow(decibels, "magma", aspect="auto", origin="lower", extent=extent, vmin=top - RANGE_DB, vmax=top)
        spans = [(event.start, event.end - event.start) for event in detections]
        axes.broken_barh(spans, extent[2:], facecolor="none", edgecolor="white", linewidth=1)
        axes.set_ylabel("Frequency (kHz)")

    def _draw_scores(self, axes: Axes, detections: Sequence[Detection]) -> None:
        scores, curves = self._scores.values, {}
        for index in sorted(np.argsort(-scores.max(axis=0))[:MAX_CURVES]):
            (curve,) = axes.plot(self._scores.ends, scores[:, index])
            axes.axhline(self._detector.thresholds[index], color=curve.get_color(), linestyle=":", linewidth=1)
            curves[self._detector.keywords[index]] = curve
        for keyword, time, score in detections:
            axes.plot(time, score, "o", color=curves[keyword].get_color() if keyword in curves else "black")
            if len(detections) <= MAX_CAPTIONS:
                axes.annotate(printable(keyword), (time, score), (0, 7), textcoords="offset points", ha="center")
        axes.legend(curves.values(), map(printable, curves), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        axes.set(xlabel="Time (s)", ylabel="Score (dotted: threshold)", ylim=(0, 1.15))
