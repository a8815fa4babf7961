"""A made-up signal for checking graphs."""

import numpy as np


def probe_signal(samples: int) -> np.ndarray:
    """Buzzes and hisses that change pitch, colour and level several times a second, with spells of silence."""
    random, piece = np.random.default_rng(0), 2048
    pieces = -(-samples // piece)
    buzz = np.cumsum(random.uniform(0.005, 0.02, pieces).repeat(piece)) % 1 - 0.5
    source = buzz.reshape(pieces, piece) + random.normal(size=(pieces, piece)) * random.uniform(0.02, 0.3, (pieces, 1))
    colour = np.exp(random.normal(0, 1.2, (pieces, 41))).repeat(25, 1)
    level = 10 ** random.uniform(-3, -0.8, (pieces, 1)) * (random.random((pieces, 1)) > 0.1)
    return (np.fft.irfft(np.fft.rfft(source) * colour) * level).clip(-1, 1).astype(np.float32).ravel()[:samples]


def probe_frames(frames: int, frame_length: int) -> np.ndarray:
    """The signal as (frames, frame_length), rounded so that 16-bit samples hold it exactly."""
    whole = np.rint(probe_signal(frames * frame_length) * 32768).clip(-32768, 32767)
    return (whole / 32768).astype(np.float32).reshape(frames, frame_length)
