"""Simulated rooms."""

import numpy as np
import pyroomacoustics
from scipy import signal

from kws_models.frontend import SAMPLE_RATE

# Reflections are traced this far; the tail beyond is noise that decays at the room's rate.
TRACED_SECONDS = 0.06
TRACED_ORDER = 10


def room_response(random: np.random.Generator) -> np.ndarray:
    """The impulse response between two places in a room of a home, starting at the direct sound."""
    size = random.uniform([2.5, 2.5, 2.3], [7, 6, 3.2])
    decay_seconds = random.uniform(0.16, 0.7)
    absorption, _ = pyroomacoustics.inverse_sabine(decay_seconds, size)
    room = pyroomacoustics.ShoeBox(
        size, fs=SAMPLE_RATE, materials=pyroomacoustics.Material(absorption), max_order=TRACED_ORDER
    )
    microphone, across = random.uniform(0.3, size - 0.3, (2, 3))
    talker = microphone + (across - microphone) * random.uniform(0.25, 1) ** 2
    room.add_source(talker)
    room.add_microphone(microphone)
    room.compute_rir()

    magnitude = np.abs(room.rir[0][0])
    direct = max(int(np.argmax(magnitude > magnitude.max() / 3)) - 8, 0)
    early = room.rir[0][0][direct:][: int(TRACED_SECONDS * SAMPLE_RATE)]
    seconds = np.arange(int(0.7 * decay_seconds * SAMPLE_RATE)) / SAMPLE_RATE
    tail = random.normal(0, early[-SAMPLE_RATE // 50 :].std(), len(seconds)) * 1e-3 ** (seconds / decay_seconds)
    response = np.concatenate([early, tail])
    return (response / np.linalg.norm(response)).astype(np.float32)


def reverberate(samples: np.ndarray, response: np.ndarray) -> np.ndarray:
    return signal.fftconvolve(samples, response)[: len(samples)]
