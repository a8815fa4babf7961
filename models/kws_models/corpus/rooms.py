"""Rooms, simulated or measured."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pyroomacoustics
from scipy import signal

from kws_models.nn.frontend import SAMPLE_RATE
from kws_runtime.audio.files import read_audio

# Reflections are traced this far; the tail beyond is noise that decays at the room's rate.
TRACED_SECONDS = 0.06
TRACED_ORDER = 10
SIMULATED_ROOMS = 400
MEASURED_SHARE = 0.4
DIRECT_SAMPLES = 48


def draw_room(random: np.random.Generator, measured: Sequence[Path]) -> np.ndarray:
    """An impulse response. A weaker direct sound stands for a talker who is further off, or facing away."""
    if measured and random.random() < MEASURED_SHARE:
        response = _measured(measured[int(random.integers(len(measured)))]).copy()
    else:
        response = _simulated(int(random.integers(SIMULATED_ROOMS))).copy()
    response[:DIRECT_SAMPLES] *= min(random.uniform(0.2, 1.5), 1)
    return response


@cache
def _measured(path: Path) -> np.ndarray:
    return _from_direct_sound(read_audio(path))[:SAMPLE_RATE]


@cache
def _simulated(number: int) -> np.ndarray:
    return room_response(np.random.default_rng(number))


def _from_direct_sound(response: np.ndarray) -> np.ndarray:
    magnitude = np.abs(response)
    return response[max(int(np.argmax(magnitude > magnitude.max() / 3)) - 8, 0) :]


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

    early = _from_direct_sound(room.rir[0][0])[: int(TRACED_SECONDS * SAMPLE_RATE)]
    seconds = np.arange(int(0.7 * decay_seconds * SAMPLE_RATE)) / SAMPLE_RATE
    tail = random.normal(0, early[-SAMPLE_RATE // 50 :].std(), len(seconds)) * 1e-3 ** (seconds / decay_seconds)
    response = np.concatenate([early, tail])
    return (response / np.linalg.norm(response)).astype(np.float32)


def reverberate(samples: np.ndarray, response: np.ndarray) -> np.ndarray:
    return signal.oaconvolve(samples, response)[: len(samples)]
