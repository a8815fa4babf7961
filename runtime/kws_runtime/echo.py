"""Hearing past the device's own loudspeaker, given what it plays."""

import math
import weakref
from typing import TYPE_CHECKING, Any

import numpy as np

from kws_runtime.audio.history import History
from kws_runtime.detection import Detection
from kws_runtime.errors import AudioError, KwsError
from kws_runtime.framing import as_floats
from kws_runtime.sensitivity import shifted_thresholds
from kws_runtime.steps import SAMPLE_RATE

if TYPE_CHECKING:
    from kws_runtime.detector import Detector

TAIL_SECONDS = 0.5  # the longest echo that is cancelled: the delay to the loudspeaker, and then the room's
# Samples at the model's rate. Speex's FFT fails on large prime factors, so other rates double or halve it.
BLOCK, BLOCKS_A_HOP = 160, 2
# The filter leaves about this share of the echo's power. Turning that down by more than a little harms the voice.
RESIDUE, LOWEST_GAIN = 0.01, 0.3
MEMORIES = np.array([[0.3], [0.55]], np.float32)  # of the cleaned power and the echo's, from hop to hop
KEPT_SECONDS = 30.0
# Speex hardly learns from faint playback, so it is raised until its highest peak is at full scale.
FAINTEST_PEAK = 0.01
# The playback is searched for a keyword from this long before its echo began, and more keenly than the microphone.
WARM_UP_SECONDS, OWN_SENSITIVITY = 1.0, 0.9


def load_speex() -> Any:
    """pyaec's own class passes samples as lists, which costs more than cancelling does."""
    try:
        import pyaec
    except ImportError:
        raise KwsError(
            'Cancelling playback needs the echo extra. In the kws folder, run: pip install ".[echo]"'
        ) from None
    return pyaec.lib


class EchoCanceller:
    """Subtracts the echo with Speex's linear filter, and then turns down the frequencies where only residue is left.

    `start` is the stream's time at the first sample that it is given.
    """

    def __init__(self, sample_rate: int, start: float = 0.0) -> None:
        self._sample_rate, self._start, self._tail = sample_rate, start, round(TAIL_SECONDS * sample_rate)
        self._block = round(BLOCK * 2 ** round(math.log2(sample_rate / SAMPLE_RATE)))
        self._speex, self._hop = load_speex(), BLOCKS_A_HOP * self._block
        self._mask = _ResidueMask(self._hop)
        self._filter = self._speex.AecNew(self._block, self._tail, sample_rate, False)
        weakref.finalize(self, self._speex.AecDestroy, self._filter).atexit = False
        self._buffers = np.zeros((3, self._hop), np.int16)  # heard, played and cleaned
        self._blocks = [[*map(np.ctypeslib.as_ctypes, each)] for each in np.split(self._buffers, BLOCKS_A_HOP, 1)]
        self._held = np.zeros((2, 0), np.float32)
        self._peak = FAINTEST_PEAK
        self._played = History(round(KEPT_SECONDS * sample_rate))
        self._silent = self._tail  # samples since anything was played

    def cancel(self, samples: np.ndarray, playback: np.ndarray | None) -> np.ndarray:
        """`samples` without the echo, as float32. The last 20 to 40 ms wait for the next call. None is silence."""
        playback = np.zeros_like(samples) if playback is None else playback
        if len(playback) != len(samples):
            raise AudioError(
                f"The playback must be as long as the samples ({len(samples)}), not {len(playback)}. "
                "Give both at the same rate, with zeros while nothing plays."
            )
        both = np.concatenate([self._held, [as_floats(samples), as_floats(playback)]], 1)
        ready = both.shape[1] // self._hop * self._hop
        self._held, cleaned = both[:, ready:].copy(), [both[0, :0]]
        self._played.append(both[1, :ready])
        for heard, played in zip(*both[:, :ready].reshape(2, -1, self._hop), strict=True):
            # With no echo left the filter would only cost time, and take the bass out.
            self._silent = 0 if played.any() else self._silent + self._hop
            cleaned.append(
                self._mask.apply(heard, self._subtract(heard, played) if self._silent <= self._tail else None)
            )
        return np.concatenate(cleaned)

    def finish(self) -> np.ndarray:
        """The samples that wait, at the end of the stream."""
        owed = self._held.shape[1] + self._hop * bool(self._played.end)
        return self.cancel(np.zeros(2 * self._hop, np.float32), None)[:owed]

    def is_own(self, detection: Detection, detector: "Detector") -> bool:
        """Whether the playback said that keyword just then. What the filter leaves of it can still fire."""
        first, last = (
            max(round((time - self._start) * self._sample_rate), self._played.start)
            for time in (detection.start - TAIL_SECONDS - WARM_UP_SECONDS, detection.time)
        )
        # An event that `listen_for` left over may be for a keyword that has gone.
        if detection.keyword not in detector.keywords or not (played := self._played.read(first, last)).any():
            return False
        keen = detector.clone(only=detection.keyword)
        place = keen.keywords.index(detection.keyword)
        scores = keen.scores(played)[:, place]
        rises = np.diff(scores, prepend=0) > 0  # a score stays high for a while after its phrase
        recent = round((detection.time - detection.end + TAIL_SECONDS) / keen.frame_seconds)
        return bool((rises & (scores > shifted_thresholds(keen.thresholds[place], OWN_SENSITIVITY)))[-recent:].any())

    def _subtract(self, heard: np.ndarray, played: np.ndarray) -> np.ndarray:
        self._peak = max(self._peak, float(abs(played).max()))
        self._buffers[:2] = np.rint([heard * 32768, played * (32768 / self._peak)]).clip(-32768, 32767)
        for pointers in self._blocks:
            self._speex.AecCancelEcho(self._filter, *pointers, self._block)
        return as_floats(self._buffers[2])


class _ResidueMask:
    """A gentle Wiener gain, in windows of two hops. The output is one hop behind."""

    def __init__(self, hop: int) -> None:
        self._hop, self._window = hop, np.sin(np.arange(2 * hop, dtype=np.float32) * (np.pi / (2 * hop)))
        self._signals = np.zeros((2, 2 * hop), np.float32)  # cleaned, and the echo that was taken from it
        self._powers, self._overlap = np.zeros((2, hop + 1), np.float32), np.zeros(hop, np.float32)
        self._skipped = hop  # of the first output, which is from before the stream

    def apply(self, heard: np.ndarray, cleaned: np.ndarray | None) -> np.ndarray:
        """`cleaned` is None if there was no echo."""
        hop, signals = self._hop, self._signals
        signals[:, :hop] = signals[:, hop:]
        signals[0, hop:] = heard if cleaned is None else cleaned
        signals[1, hop:] = heard - signals[0, hop:]
        output, self._overlap = signals[0, :hop] - self._overlap, np.zeros(hop, np.float32)
        if cleaned is not None:
            spectra = np.fft.rfft(signals * self._window)
            self._powers = MEMORIES * self._powers + (1 - MEMORIES) * np.square(abs(spectra))
            residue = RESIDUE * self._powers[1]
            cuts = np.minimum(residue / (self._powers[0] + residue + 1e-12), 1 - LOWEST_GAIN)
            removed = np.fft.irfft(spectra[0] * cuts) * self._window
            output, self._overlap = output - removed[:hop], removed[hop:]
        output, self._skipped = output[self._skipped :], 0
        return output
