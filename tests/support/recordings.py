"""Makes one utterance in each of the forms that people's recordings take."""

import subprocess

import av
import numpy as np
import soxr

from support.speech import SAMPLE_RATE, to_int16, write_wav
from support.tools import require_programs

CODECS = {".flac": "flac", ".mp3": "libmp3lame", ".opus": "libopus", ".webm": "libopus", ".m4a": "aac", ".aac": "aac"}


def encode(path, samples, rate=48000, layout="mono", **muxer_options):
    """Compress 16 kHz `samples` as the suffix of `path` says."""
    with av.open(str(path), "w", container_options=muxer_options) as container:
        stream = container.add_stream(CODECS[path.suffix], rate, layout=layout)
        if path.suffix == ".mp3":
            stream.codec_context.bit_rate = 64000  # at the default, PyAV 19's encoder fails as it flushes some stereo
        data = np.repeat(to_int16(soxr.resample(samples, SAMPLE_RATE, rate)), av.AudioLayout(layout).nb_channels)
        frame = av.AudioFrame.from_ndarray(data[None], "s16", layout)
        frame.sample_rate, frame.pts = rate, 0
        container.mux(stream.encode(frame) + stream.encode(None))
    return path


def ffmpeg(path, arguments):
    require_programs("ffmpeg")
    subprocess.run(["ffmpeg", "-v", "error", "-y", *arguments.split(), path.name], cwd=path.parent, check=True)
    return path


def sox(path, samples, options=""):
    require_programs("sox")
    raw = ["-t", "f32", "-r", str(SAMPLE_RATE), "-c", "1", "-"]
    subprocess.run(["sox", "-R", "-V1", *raw, *options.split(), path], input=samples.tobytes(), check=True)
    return path


def with_length(wav, length):
    """The bytes of a plain WAV file, with `length` in place of the true one."""
    return (
        b"RIFF"
        + min(length + 36, 2**32 - 1).to_bytes(4, "little")
        + wav[8:40]
        + length.to_bytes(4, "little")
        + wav[44:]
    )


def _by_sox(name, options=""):
    return lambda folder, samples: sox(folder / name, samples, options)


def _encoded(name, *arguments, **options):
    return lambda folder, samples: encode(folder / name, samples, *arguments, **options)


def _with_gains(*gains):
    def make(folder, samples):
        hiss = np.random.default_rng(1).normal(0, 1e-4, (len(samples), len(gains)))
        return write_wav(folder / "channels.wav", samples[:, None] * gains + hiss)

    return make


# Each takes a folder and 16 kHz samples, and returns a file that sounds the same.
FORMS = {
    **{f"wav {bits}-bit": _by_sox("a.wav", f"-b {bits}") for bits in (8, 16, 24, 32)},
    **{f"wav {bits}-bit float": _by_sox("a.wav", f"-e float -b {bits}") for bits in (32, 64)},
    **{f"wav {law}": _by_sox("a.wav", f"-e {law} -r 8000") for law in ("mu-law", "a-law")},
    **{f"wav {rate} Hz": _by_sox("a.wav", f"-b 16 -r {rate}") for rate in (8000, 11025, 22050, 44100, 48000, 96000)},
    **{f"wav {count} channels": _by_sox("a.wav", f"-b 16 -c {count}") for count in (2, 3, 8, 13, 32)},
    "wav adpcm": _by_sox("a.wav", "-e ima-adpcm"),
    "left only": _with_gains(1, 0),
    "right only": _with_gains(0, 1),
    "opposite phase": _with_gains(1, -1),
    "one of six": _with_gains(0, 0, 0, 0, 1, 0),
    "array with dead and opposite channels": _with_gains(0, 1, -1, 1, -1, 0),
    "aiff": _by_sox("a.aiff", "-b 16"),
    "vorbis": _by_sox("a.ogg", "-r 44100 -c 2"),
    "flac": _by_sox("a.flac", "-b 16"),
    "flac 24-bit 8 channels": _by_sox("a.flac", "-b 24 -c 8 -r 48000"),
    "mp3": _encoded("a.mp3", 44100, "stereo"),
    "mp3 without tags": _encoded("a.mp3", 22050, write_xing="0", id3v2_version="0"),
    "opus": _encoded("a.opus"),
    "webm": _encoded("a.webm"),
    "webm from a browser": _encoded("a.webm", live="1"),
    "m4a": _encoded("a.m4a", 44100, "stereo"),
    "m4a 7.1": _encoded("a.m4a", 48000, "7.1"),
    "aac": _encoded("a.aac"),
}
