"""Finding audio files and reading them."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import soxr

from kws_runtime.audio.channels import ChannelMixer, Samples
from kws_runtime.errors import AudioError

SUFFIXES = {".aac", ".aif", ".aiff", ".au", ".caf", ".flac", ".m4a", ".mp3", ".ogg", ".opus", ".wav", ".webm"}
CONTAINERS = "aac,aiff,au,caf,flac,matroska,mov,mp3,ogg,w64,wav"


def find_audio(paths: Iterable[str | Path]) -> list[Path]:
    """`paths`, with each folder replaced by the audio files under it in name order."""
    found = []
    for path in map(Path, paths):
        if not path.is_dir():
            found.append(path)
            continue
        for file in sorted(path.rglob("*")):
            hidden = any(part.startswith(".") for part in file.relative_to(path).parts)
            if file.suffix.lower() in SUFFIXES and not hidden and file.is_file():
                found.append(file)
    return found


def read_audio(path: str | Path, sample_rate: int = 16000) -> Samples:
    """A whole file as one channel at `sample_rate`."""
    import av

    options = {"format_whitelist": CONTAINERS, "protocol_whitelist": "none"}
    try:
        with Path(path).open("rb") as file, av.open(file, "r", options=options, metadata_errors="ignore") as container:
            convert = av.AudioResampler("flt", frame_size=1 << 16)
            frames = [out for frame in container.decode(audio=0) for out in convert.resample(frame)]
            frames += convert.resample(None)
            rate, channels = frames[0].sample_rate, frames[0].layout.nb_channels
    except (OSError, av.FFmpegError, IndexError) as error:
        raise AudioError(f"{path} cannot be read as audio: {error}") from None
    mixer = ChannelMixer(channels, rate)
    samples = np.concatenate([mixer.mix(frame.to_ndarray().reshape(-1, channels)) for frame in frames])
    return samples if rate == sample_rate else soxr.resample(samples, rate, sample_rate)
