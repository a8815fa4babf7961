import numpy as np
import pytest

from kws_runtime.audio.health import CLIPPING, MUTED, HealthCheck
from support.exports import in_frames
from support.speech import say, to_int16


@pytest.fixture(params=[640, 5760])
def notices(request):
    def of(samples):
        health, blocks = HealthCheck(16000), in_frames(to_int16(samples), request.param)
        return list(filter(None, (health.check(block[:, None], block / np.float32(32768)) for block in blocks)))

    return of


@pytest.mark.parametrize("offset", [0, 0.1, -1])
def test_a_muted_microphone_is_pointed_out_once(notices, offset):
    assert notices(np.full(16000 * 20, offset)) == [MUTED]


def test_clipping_is_pointed_out_once(notices):
    assert notices(say("hey computer", "sentence") * 12) == [CLIPPING]


def test_a_quiet_room_loud_speech_and_a_knock_are_healthy(notices):
    samples = say("sentence", pause=8) * 1.9
    samples[1000:1200] = 1
    assert notices(samples) == []
