"""Short spoken clips for tests.

They were synthesised once with Piper's en_US-john-medium voice (public domain), slowed by 15 to 20%,
and stored at 16 kHz with a peak of −6 dB. "sentence" holds none of the phrases: it says
"The weather was rather warm for the middle of November."
"""

import wave
from pathlib import Path

import numpy as np

from kws_runtime.audio.files import read_audio

SAMPLE_RATE = 16000
PHRASES = ("hey computer", "hey zorblat", "lights off", "lights on", "smart mirror")


def clip_path(name):
    return Path(__file__).with_name(name.replace(" ", "-") + ".flac")


def say(*names, pause=1.0, sample_rate=SAMPLE_RATE):
    """The named clips as float32, with `pause` seconds around each, over a faint noise floor."""
    gap = np.zeros(round(pause * sample_rate), np.float32)
    parts = [gap]
    for name in names:
        parts += [read_audio(clip_path(name), sample_rate), gap]
    samples = np.concatenate(parts)
    return samples + np.random.default_rng(0).normal(0, 3e-4, len(samples)).astype(np.float32)


def to_int16(samples):
    return np.clip(np.rint(samples * 32768), -32768, 32767).astype("<i2")


def write_wav(path, samples, sample_rate=SAMPLE_RATE):
    """Write float `samples`, (n,) or (n, channels), as 16-bit WAV and return `path`."""
    with wave.open(str(path), "wb") as wav:
        wav.setparams((1 if samples.ndim == 1 else samples.shape[1], 2, sample_rate, 0, "NONE", ""))
        wav.writeframes(to_int16(samples).tobytes())
    return path


def echo_of(played, delay=1600):
    """What a microphone hears of it: late, and through a small room."""
    room = np.random.default_rng(1).normal(0, 0.03, 400) * np.exp(-np.arange(400) / 100)
    room[0] = 0.7
    return np.pad(np.convolve(played, room), (delay, 0))[: len(played)].astype(np.float32)


def talk_over(name):
    """What is heard and what is played, when the named clip is said softly at the end of some seconds of playback."""
    sentence = say("sentence", pause=0)
    played = np.concatenate([sentence, sentence[::-1], sentence, sentence[::-1], sentence])
    spoken = say(name, pause=0.6) / 6
    return echo_of(played) + np.pad(spoken, (len(played) - len(spoken), 0)), played
