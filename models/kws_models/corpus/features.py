"""One recording to its stored features."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import torch

from kws_models.corpus.rooms import draw_room, reverberate
from kws_models.corpus.store import FEATURE_STEP, FRAME_HOP, Recording
from kws_models.nn.frontend import SAMPLE_RATE, LogMel
from kws_runtime.audio.files import read_audio
from kws_runtime.errors import AudioError

WARPS = np.geomspace(0.86, 1.22, 15)
LONGEST_SPEECH_SECONDS = 120
# Every view is scaled so that its loudest 30 ms has this RMS; training then sets levels from there.
LOUDEST_RMS = 0.1
# Short enough for the front end's intermediate arrays to stay in cache.
CHUNK = 200 * FRAME_HOP


@cache
def _front_end(warp: float) -> LogMel:
    return LogMel(FRAME_HOP, warp)


@torch.inference_mode()
def stored_features(samples: np.ndarray, warp: float = 1.0) -> np.ndarray:
    """(frames, MELS) bytes, at the corpus's level."""
    samples = samples[: len(samples) // FRAME_HOP * FRAME_HOP]
    loudest = np.convolve(np.square(samples).reshape(-1, FRAME_HOP).mean(1), np.ones(3) / 3).max() ** 0.5
    front_end = _front_end(warp)
    overlap, parts = front_end.initial_state(), []
    for chunk in torch.from_numpy(samples * np.float32(LOUDEST_RMS / max(loudest, 1e-6))).split(CHUNK):
        features, overlap = front_end(chunk, overlap)
        parts.append(features)
    return (torch.cat(parts) / FEATURE_STEP).round().clamp(0, 255).byte().numpy()


def featurise(recording: Recording, views: int, rooms: Sequence[Path] = ()) -> tuple[Recording, np.ndarray]:
    """The recording with its length filled in, and its (frames, views, MELS) features."""
    samples = read_audio(Path(recording.path))
    if len(samples) < SAMPLE_RATE // 10:
        raise AudioError(f"{recording.path} is shorter than a tenth of a second.")
    if recording.text and len(samples) > LONGEST_SPEECH_SECONDS * SAMPLE_RATE:
        raise AudioError(f"{recording.path} is over {LONGEST_SPEECH_SECONDS} s long. Split it into sentences.")
    random = np.random.default_rng(zlib.crc32(Path(recording.path).name.encode(errors="replace")))
    features = [stored_features(samples)]
    for view in range(1, views):
        heard = samples if view == 1 else reverberate(samples, draw_room(random, rooms))
        if random.random() < 0.12:
            limit = np.abs(heard).max() * random.uniform(0.15, 0.6)
            heard = heard.clip(-limit, limit).astype(np.float32)
        features.append(stored_features(heard, random.choice(WARPS)))
    return replace(recording, frames=len(features[0])), np.stack(features, 1)
