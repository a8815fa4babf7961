"""Finds the speech in a short recording at 16 kHz, by its energy."""

import numpy as np

from kws_runtime.audio.channels import Samples

SAMPLE_RATE = 16000
WINDOW = 320  # samples: 20 ms
SPEECH_BAND = slice(4, 80)  # a window's bins from 200 Hz to 4 kHz, clear of hum and most hiss
WIDE_BAND = slice(4, None)  # holds a final s too
SILENT_DB, NO_SIGNAL_DB = -66.0, -110.0
STEADY_DB = 9.0  # noise and tones rise less than this above their own floor
SPEECH_RANGE_DB = 30.0
# A pause this long ends a sound, and a sound this short is a click.
PAUSE_SECONDS, CLICK_SECONDS = 0.4, 0.1


def find_phrase(samples: Samples) -> slice | None:
    """From the first sound that stands out to the last."""
    sounds = find_sounds(speech_levels(samples))
    return slice(sounds[0].start, sounds[-1].stop) if sounds else None


def find_sounds(levels: np.ndarray, pause_seconds: float = PAUSE_SECONDS) -> list[slice]:
    """The samples of each stretch of `speech_levels` that stands out from the noise, leaving out clicks."""
    if levels.max(initial=NO_SIGNAL_DB) < SILENT_DB:
        return []
    # Editors and sound servers pad with zeros, which say nothing of the room.
    floor, peak = np.percentile(levels[levels > NO_SIGNAL_DB], [10, 100])
    if peak - floor < STEADY_DB:
        return []
    loud = np.flatnonzero(levels > max(peak - SPEECH_RANGE_DB, floor + max((peak - floor) / 3, STEADY_DB * 2 / 3)))
    sounds = np.split(loud, 1 + np.flatnonzero(np.diff(loud) * WINDOW > pause_seconds * SAMPLE_RATE))
    spoken = [sound for sound in sounds if len(sound) * WINDOW > CLICK_SECONDS * SAMPLE_RATE]
    return [slice(int(sound[0]) * WINDOW, int(sound[-1] + 1) * WINDOW) for sound in spoken]


def speech_levels(samples: Samples, band: slice = SPEECH_BAND) -> np.ndarray:
    """Each window's power in `band`, in dB against a full-scale sine."""
    taper = np.hanning(WINDOW)
    spectra = np.fft.rfft(samples[: len(samples) // WINDOW * WINDOW].reshape(-1, WINDOW) * taper)[:, band]
    return 10 * np.log10(np.square(np.abs(spectra)).sum(1) * 4 / (WINDOW * (taper @ taper)) + 1e-20)
