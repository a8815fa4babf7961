"""Where the speech in a clean recording ends, judged from its energy."""

import numpy as np

WINDOW_SECONDS = 0.01
SPEECH_RANGE_DB = 30  # speech is what lies within this of the loudest window
NOISE_MARGIN_DB = 6
LONGEST_PAUSE_SECONDS = 0.3  # a sound after a longer pause is a click or a breath


def speech_end(samples: np.ndarray, sample_rate: int) -> float | None:
    """Seconds from the start, or None if the recording is too noisy to tell."""
    width = round(WINDOW_SECONDS * sample_rate)
    windows = samples[: len(samples) // width * width].reshape(-1, width)
    if not len(windows):
        return None
    levels = 10 * np.log10(windows.var(axis=1) + 1e-12)
    quietest_speech = levels.max() - SPEECH_RANGE_DB
    if np.percentile(levels, 10) > quietest_speech - NOISE_MARGIN_DB:
        return None
    loud = np.flatnonzero(levels > quietest_speech)
    runs = np.split(loud, np.flatnonzero(np.diff(loud) * WINDOW_SECONDS > LONGEST_PAUSE_SECONDS) + 1)
    return float(max(runs, key=len)[-1] + 1) * WINDOW_SECONDS
