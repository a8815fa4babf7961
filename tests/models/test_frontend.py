import librosa
import numpy as np
import pytest
import torch

from kws_models.nn import frontend
from kws_models.nn.frontend import FLOOR, HOP, WINDOW, LogMel

SIGNAL = np.random.default_rng(0).normal(0, 0.1, 20 * HOP).astype(np.float32)


def features(signal, pieces=1, **settings):
    front_end = LogMel(**settings)
    state, parts = front_end.initial_state(), []
    for piece in torch.from_numpy(signal).chunk(pieces):
        part, state = front_end(piece, state)
        parts.append(part)
    return torch.cat(parts).numpy()


@pytest.mark.parametrize("hop", [HOP, HOP // 2])
def test_matches_librosa(hop):
    power = librosa.feature.melspectrogram(
        y=np.pad(SIGNAL, (WINDOW - hop, 0)),
        sr=frontend.SAMPLE_RATE,
        n_fft=WINDOW,
        hop_length=hop,
        center=False,
        n_mels=frontend.MELS,
        fmin=frontend.LOW_HZ,
        fmax=frontend.HIGH_HZ,
        htk=True,
        norm=None,
    )
    np.testing.assert_allclose(features(SIGNAL, hop=hop), np.log1p(power.T / FLOOR), atol=1e-4)


def test_pieces_equal_the_whole():
    np.testing.assert_allclose(features(SIGNAL, pieces=10), features(SIGNAL), atol=1e-5)


def test_silence_is_zero_and_a_dc_offset_is_not_heard():
    assert not features(np.zeros_like(SIGNAL)).any()
    np.testing.assert_allclose(features(SIGNAL + np.float32(0.3))[1:], features(SIGNAL)[1:], atol=1e-3)


def test_a_warp_above_one_moves_a_tone_up():
    tone = np.sin(2 * np.pi * 1500 / 16000 * np.arange(len(SIGNAL))).astype(np.float32)
    lower, same, higher = (features(tone, warp=warp)[-1].argmax() for warp in (0.85, 1.0, 1.2))
    assert lower < same < higher
