"""Takes: the phrase in each recording, found by its loudness, checked and cut out."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kws_runtime.audio.channels import Samples
from kws_runtime.audio.files import stream_audio
from kws_runtime.audio.speech import SAMPLE_RATE, find_phrase
from kws_runtime.errors import AudioError

LONGEST_RECORDING_SECONDS, LONGEST_PHRASE_SECONDS = 30.0, 4.0
MARGIN_SECONDS = 0.2  # holds the soft ends of a phrase
FULL_SCALE, CLIPPED_SHARE = 0.98, 0.005


@dataclass(frozen=True, eq=False)
class Take:
    label: str  # what messages call it
    samples: Samples

    @property
    def is_clipped(self) -> bool:
        return bool(np.mean(np.abs(self.samples) >= FULL_SCALE) >= CLIPPED_SHARE)


def read_take(path: Path, channel: int | None = None) -> Take:
    blocks, length = [np.zeros(0, np.float32)], 0
    for block in stream_audio(path, SAMPLE_RATE, channel):
        blocks.append(block)
        length += len(block)
        if length > LONGEST_RECORDING_SECONDS * SAMPLE_RATE:
            raise AudioError(f"{path} is too long: over {LONGEST_RECORDING_SECONDS:g} s. Cut it down to the phrase.")
    return cut_take(str(path), np.concatenate(blocks))


def cut_take(label: str, samples: Samples) -> Take:
    """Raises AudioError unless `samples` hold something that could be one phrase."""
    span = find_phrase(samples)
    if span is None:
        raise AudioError(f"{label} is silent, or holds only noise. Record it again, nearer to the microphone.")
    if (seconds := (span.stop - span.start) / SAMPLE_RATE) > LONGEST_PHRASE_SECONDS:
        raise AudioError(
            f"{label} is too long: its sound lasts {seconds:.1f} s, and a phrase may last "
            f"{LONGEST_PHRASE_SECONDS:g}. Say the phrase once in each recording, somewhere quiet."
        )
    margin = round(MARGIN_SECONDS * SAMPLE_RATE)
    return Take(label, samples[max(span.start - margin, 0) : span.stop + margin])
