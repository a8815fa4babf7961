"""Brings a stream of any sample type, rate and channel count to one channel of float32."""

from typing import NamedTuple

import numpy as np
import soxr
from numpy.typing import NDArray

from kws_runtime.audio.channels import ChannelMixer, Samples
from kws_runtime.errors import AudioError

MIN_RATE, MAX_RATE = 4000, 384000
MAX_CHANNELS = 64
QUALITY = "MQ"  # of resampling: as flat as soxr's default and a little faster, with errors under 16-bit rounding

Block = tuple[int, NDArray]  # a sample rate, and (samples, channels) of any type


class RawFormat(NamedTuple):
    """How to read audio that has no header."""

    sample_rate: int = 16000
    channels: int = 1
    encoding: str = "s16le"  # an FFmpeg name
    is_stated: bool = False  # by the user, who then expects raw audio


def check_format(sample_rate: int, channels: int) -> None:
    if not MIN_RATE <= sample_rate <= MAX_RATE:
        raise AudioError(f"has a rate of {sample_rate} Hz. Use one from {MIN_RATE} to {MAX_RATE} Hz.")
    if not 1 <= channels <= MAX_CHANNELS:
        raise AudioError(f"has {channels} channels. Use from 1 to {MAX_CHANNELS}.")


class Converter:
    """Errors read on from the source's name: "has no channel 3"."""

    def __init__(self, rate: int, channels: int, new_rate: int, channel: int | None = None) -> None:
        check_format(rate, channels)
        self._mixer = ChannelMixer(channels, rate, channel)
        self._resampler = None if rate == new_rate else soxr.ResampleStream(rate, new_rate, 1, quality=QUALITY)

    @property
    def held_back(self) -> float:
        """Samples that the resampler has taken and not yet given, at the new rate."""
        return self._resampler.delay() if self._resampler else 0.0

    def convert(self, block: NDArray) -> Samples:
        """`block` is (samples, channels). The resampler holds back a few milliseconds."""
        if block.dtype == np.uint8:
            block = (block ^ 0x80).view(np.int8)
        scale = 1.0 if block.dtype.kind == "f" else 2.0 ** (1 - 8 * block.itemsize)
        samples = self._mixer.mix(block, scale)
        return self._resampler.resample_chunk(samples) if self._resampler else samples

    def finish(self) -> Samples:
        nothing = np.zeros(0, np.float32)
        return self._resampler.resample_chunk(nothing, last=True) if self._resampler else nothing
