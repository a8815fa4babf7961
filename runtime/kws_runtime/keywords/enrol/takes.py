"""Takes: the phrase in each recording, found by its loudness, checked and cut out."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kws_runtime.audio.channels import Samples
from kws_runtime.audio.files import stream_audio
from kws_runtime.errors import AudioError

SAMPLE_RATE = 16000
LONGEST_RECORDING_SECONDS, LONGEST_PHRASE_SECONDS = 30.0, 4.0
WINDOW = 320  # samples: 20 ms
SPEECH_BAND = slice(4, 80)  # a window's bins from 200 Hz to 4 kHz, clear of hum and most hiss
SILENT_DB, NO_SIGNAL_DB = -66.0, -110.0
STEADY_DB = 9.0  # noise and tones rise less than this above their own floor
SPEECH_RANGE_DB = 30.0
# A pause this long ends a sound, and a sound this short is a click.
PAUSE_SECONDS, CLICK_SECONDS = 0.4, 0.1
MARGIN_SECONDS = 0.2  # holds the soft ends of a phrase
FULL_SCALE, CLIPPED_SHARE = 0.98, 0.005


@dataclass(frozen=True, eq=False)
class Take:
    label: str  # what messages call it
    samples: Samples

    @property
    def is_clipped(self) -> bool:
        return bool(np.mean(np.abs(self.samples) >= FULL_SCALE) >= CLIPPED_SHARE)


def read_take(path: Path, channel: int | None = None) -> Take:
    blocks, length = [np.zeros(0, np.float32)], 0
    for block in stream_audio(path, SAMPLE_RATE, channel):
        blocks.append(block)
        length += len(block)
        if length > LONGEST_RECORDING_SECONDS * SAMPLE_RATE:
            raise AudioError(f"{path} is too long: over {LONGEST_RECORDING_SECONDS:g} s. Cut it down to the phrase.")
    return cut_take(str(path), np.concatenate(blocks))


def cut_take(label: str, samples: Samples) -> Take:
    """Raises AudioError unless `samples` hold something that could be one phrase."""
    span = find_phrase(samples)
    if span is None:
        raise AudioError(f"{label} is silent, or holds only noise. Record it again, nearer to the microphone.")
    if (seconds := (span.stop - span.start) / SAMPLE_RATE) > LONGEST_PHRASE_SECONDS:
        raise AudioError(
            f"{label} is too long: its sound lasts {seconds:.1f} s, and a phrase may last "
            f"{LONGEST_PHRASE_SECONDS:g}. Say the phrase once in each recording, somewhere quiet."
        )
    margin = round(MARGIN_SECONDS * SAMPLE_RATE)
    return Take(label, samples[max(span.start - margin, 0) : span.stop + margin])


def find_phrase(samples: Samples) -> slice | None:
    """From the first sound that stands out to the last, leaving out clicks."""
    levels = _levels(samples)
    if levels.max(initial=NO_SIGNAL_DB) < SILENT_DB:
        return None
    # Editors and sound servers pad with zeros, which say nothing of the room.
    floor, peak = np.percentile(levels[levels > NO_SIGNAL_DB], [10, 100])
    if peak - floor < STEADY_DB:
        return None
    loud = np.flatnonzero(levels > max(peak - SPEECH_RANGE_DB, floor + max((peak - floor) / 3, STEADY_DB * 2 / 3)))
    sounds = np.split(loud, 1 + np.flatnonzero(np.diff(loud) * WINDOW > PAUSE_SECONDS * SAMPLE_RATE))
    spoken = [sound for sound in sounds if len(sound) * WINDOW > CLICK_SECONDS * SAMPLE_RATE]
    return slice(int(spoken[0][0]) * WINDOW, int(spoken[-1][-1] + 1) * WINDOW) if spoken else None


def _levels(samples: Samples) -> np.ndarray:
    """Each window's power in the band of speech, in dB against a full-scale sine."""
    taper = np.hanning(WINDOW)
    spectra = np.fft.rfft(samples[: len(samples) // WINDOW * WINDOW].reshape(-1, WINDOW) * taper)[:, SPEECH_BAND]
    return 10 * np.log10(np.square(np.abs(spectra)).sum(1) * 4 / (WINDOW * (taper @ taper)) + 1e-20)
