import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from kws_runtime.audio.channels import ChannelMixer

VOICE, NOISE = np.random.default_rng(0).normal(0, 0.1, (2, 16000)).astype(np.float32)


def mix(channels, block_length=640):
    mixer = ChannelMixer(channels.shape[1], 16000)
    starts = range(0, len(channels), block_length)
    return np.concatenate([mixer.mix(channels[start : start + block_length]) for start in starts])


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.sampled_from([0, 1, -1]), min_size=1, max_size=8).filter(any), st.integers(100, 16000))
def test_dead_and_opposite_channels_cost_nothing(gains, block_length):
    mixed = mix(VOICE[:, None] * gains, block_length)
    np.testing.assert_allclose(mixed * np.sign(mixed @ VOICE), VOICE, atol=1e-6)


def test_speech_survives_beside_a_louder_channel():
    mixed = mix(np.stack([3 * NOISE, VOICE], axis=1))
    assert abs(mixed @ VOICE) / (VOICE @ VOICE) > 0.4


def test_an_offset_is_not_taken_for_sound():
    mixed = mix(np.stack([VOICE + 0.4, 0.4 - VOICE], axis=1))
    assert np.isclose(mixed.std(), VOICE.std(), rtol=0.01)


def test_the_first_sound_after_a_pause_is_not_cancelled():
    pause = np.zeros(16000, np.float32)
    voice = np.concatenate([pause, VOICE, pause, VOICE])
    np.testing.assert_allclose(abs(mix(np.stack([voice, -voice], axis=1))), abs(voice), atol=1e-6)
