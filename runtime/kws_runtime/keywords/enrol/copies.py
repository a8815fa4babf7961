"""Copies of takes, as they might sound on another day, and what an open model makes of them."""

from collections.abc import Sequence

import numpy as np
import soxr

from kws_runtime.audio.channels import Samples
from kws_runtime.audio.speech import find_phrase
from kws_runtime.keywords.enrol.takes import Take
from kws_runtime.keywords.set import KeywordSet
from kws_runtime.keywords.tokens import tokenise
from kws_runtime.model.file import Model
from kws_runtime.stepper import run_whole
from kws_runtime.steps import SAMPLE_RATE, STEP_LENGTH

HISS = 0.002  # of a take's peak: no microphone gives pure zeros
LEAD, TAIL = 6 * STEP_LENGTH, 6 * STEP_LENGTH
NOISE_DB = 4.0, 18.0  # below the speech, at their loudest
ECHO_SAMPLES = 400, 1400  # in which a room's echo falls to 1/e
ECHO_SHARE, UNSTEADY_SHARE, RUN_ON_SHARE = 0.35, 0.5, 0.3


def clean_copies(takes: Sequence[Take], speeds: Sequence[float] = (1.0,)) -> list[Samples]:
    """Each take at each speed, between pauses, in whole steps."""
    copies, random = [], np.random.default_rng(0)
    for take in takes:
        for speed in speeds:
            samples = soxr.resample(take.samples, SAMPLE_RATE * speed, SAMPLE_RATE)
            copy = np.pad(samples, (LEAD, TAIL + -len(samples) % STEP_LENGTH))
            copies.append((copy + random.normal(0, HISS * np.abs(copy).max(), len(copy))).astype(np.float32))
    return copies


def roughened(copy: Samples, random: np.random.Generator) -> Samples:
    """In noise of a random colour, and perhaps in a room or between other words. The phrase keeps its place."""
    count, size, sound = len(copy), 1 << (len(copy) + SAMPLE_RATE // 2).bit_length(), copy.copy()
    if span := find_phrase(copy):
        babble = np.resize(copy[span][::-1], count)
        for around in (slice(span.start), slice(span.stop, None)):
            sound[around] += (random.random() < RUN_ON_SHARE) * babble[around]
    if random.random() < ECHO_SHARE:
        echo = random.normal(size=SAMPLE_RATE // 2) * np.exp(
            -np.arange(SAMPLE_RATE // 2) / random.uniform(*ECHO_SAMPLES)
        )
        echo *= random.uniform(0.3, 1.2) / np.linalg.norm(echo)
        sound += np.fft.irfft(np.fft.rfft(sound, size) * np.fft.rfft(echo, size))[:count]
    spectrum = np.fft.rfft(random.normal(size=size))
    colour = _gains(np.linspace(0, 1, len(spectrum)) ** 0.5, random.normal(-3.0 * np.arange(8), 7))
    noise = np.fft.irfft(spectrum * colour)[:count]
    if random.random() < UNSTEADY_SHARE:
        noise *= _gains(np.linspace(0, 1, count), random.normal(0, 6, 10 * count // SAMPLE_RATE))
    speech_level, noise_level = (np.linalg.norm(each.reshape(-1, STEP_LENGTH), axis=1).max() for each in (sound, noise))
    return (sound + noise * speech_level / noise_level / 10 ** (random.uniform(*NOISE_DB) / 20)).astype(np.float32)


def _gains(places: np.ndarray, decibels: np.ndarray) -> np.ndarray:
    """At `places` from 0 to 1, along which `decibels` lie evenly."""
    return 10 ** (np.interp(places, np.linspace(0, 1, len(decibels)), decibels) / 20)


class Encoder:
    """An open model's acoustic part."""

    def __init__(self, model: Model) -> None:
        any_tables = model.tables([[tokenise((), model.phones)]])
        self._session = KeywordSet(model, (), any_tables).open(["encoding", "embedding"])
        self._recogniser = model.side_graph("recogniser")

    def embeddings(self, copy: Samples) -> np.ndarray:
        """(steps, width): what the keyword recurrence reads."""
        return run_whole(self._session, copy, ["embedding"])[0]

    def posteriors(self, copy: Samples) -> np.ndarray:
        """(steps, 1 + phones) probabilities, with CTC's blank first."""
        (encoding,) = run_whole(self._session, copy, ["encoding"])
        return np.exp(self._recogniser.run(None, {"encoding": encoding})[0], dtype=np.float64)
