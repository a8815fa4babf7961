"""Sound comes at the time that a player shows, and whatever is lost is reported."""

import io
import struct
from functools import cache

import numpy as np
import pytest

from kws_runtime.audio.conversion import RawFormat
from support.reading import piped, read_what_there_is
from support.recordings import ffmpeg, with_length
from support.speech import say, write_wav

SPEECH = say("hey computer", "sentence", "lights off", "sentence", "smart mirror", pause=0.5)
SECONDS = len(SPEECH) / 16000
LAST_PHRASE = SPEECH[-22000:-8000]
VIDEO = "-f lavfi -i color=s=32x32:r=5:d=25"


@pytest.fixture(scope="module")
def make(tmp_path_factory):
    """The bytes of a file that FFmpeg makes from x.wav."""
    folder = write_wav(tmp_path_factory.mktemp("timing") / "x.wav", SPEECH).parent
    return cache(lambda suffix, arguments="-i x.wav": ffmpeg(folder / f"made.{suffix}", arguments).read_bytes())


@pytest.fixture(params=[io.BytesIO, piped], ids=["file", "pipe"])
def read(request):
    return lambda data: read_what_there_is(request.param(data))


def lateness(samples):
    """Seconds by which the last phrase comes later than in SPEECH."""
    size = 1 << 20
    products = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(LAST_PHRASE, size).conj())
    assert products.max() > 0.5 * (LAST_PHRASE @ LAST_PHRASE)
    return (products.argmax() - (len(SPEECH) - 22000)) / 16000


def spoilt(data, start, length=0.1, filler=bytes):
    first, count = int(len(data) * start), int(len(data) * length)
    return (data[:first] + filler(count) + data[first + count :])[: len(data)]


@pytest.mark.parametrize("filler", [bytes, lambda count: np.random.default_rng(0).bytes(count)], ids=["zeros", "noise"])
@pytest.mark.parametrize("start", [0.1, 0.45])
@pytest.mark.parametrize("suffix", ["mp3", "flac", "ogg", "oga", "opus", "webm", "mka", "wv"])
def test_damage_is_reported_and_later_times_hold(suffix, start, filler, make, read):
    samples, message = read(spoilt(make(suffix), start, filler=filler))
    assert "is damaged at" in message
    assert lateness(samples) == pytest.approx(0, abs=0.1)


def test_an_mp3_of_varying_bit_rate_keeps_its_times(make):
    samples, message = read_what_there_is(io.BytesIO(spoilt(make("mp3", "-i x.wav -q:a 4"), 0.45)))
    assert "is damaged at" in message and lateness(samples) == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize(("suffix", "marker", "offset"), [("flac", b"\xff\xf8", 50), ("webm", b"\x1f\x43\xb6\x75", 0)])
def test_a_loss_at_the_very_start_is_not_a_late_start(suffix, marker, offset, make, read):
    data = make(suffix)
    samples, message = read(spoilt(data, (data.index(marker) + offset) / len(data)))
    assert "is damaged at 0.00" in message and lateness(samples) == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize("suffix", ["flac", "ogg", "opus"])
def test_one_wrong_byte_anywhere_moves_nothing(suffix, make):
    for place in np.random.default_rng(0).uniform(0.12, 0.7, 6):
        data = bytearray(make(suffix))
        data[int(place * len(data))] ^= 0x55
        samples, message = read_what_there_is(io.BytesIO(data))
        assert "is damaged at" in message and len(samples) / 16000 == pytest.approx(SECONDS, abs=0.02)


def test_an_absurd_timestamp_is_damage_and_not_days_of_silence(make, read):
    samples, message = read(make("webm", "-i x.wav -af asetpts='PTS+gte(T,4)*400000/TB'"))
    assert "is damaged at 4" in message and len(samples) / 16000 == pytest.approx(SECONDS, abs=0.02)


@pytest.mark.parametrize("suffix", ["mp3", "flac", "opus", "webm"])
def test_reading_goes_on_after_a_long_loss(suffix, make, read):
    data = make(suffix, "-stream_loop 2 -i x.wav -af volume=enable='lt(t,25)':volume=0.2 -b:a 128k")
    samples, message = read(spoilt(data, 0.3, 100_000 / len(data)))
    assert "is damaged at" in message and lateness(samples) == pytest.approx(2 * SECONDS, abs=0.1)


@pytest.mark.parametrize("suffix", ["mp3", "aac", "flac", "ogg", "opus", "webm", "wv"])
def test_a_lost_end_is_reported(suffix, make, read):
    assert "cut off" in read(spoilt(make(suffix), 0.9))[1]


@pytest.mark.parametrize("suffix", ["caf", "w64", "aiff", "au"])
@pytest.mark.parametrize("missing", [0.5, 0.1])
def test_a_cut_is_reported(suffix, missing, make, read):
    data = make(suffix)
    assert read(data)[1] is None
    assert "is cut off after" in read(data[: round(len(data) * (1 - missing))])[1]


@pytest.mark.parametrize("suffixes", ["wav wav wav", "wav flac", "wav mp3", "opus opus", "ogg opus", "webm webm"])
def test_joined_files_are_all_read(suffixes, make, read):
    samples, message = read(b"".join(map(make, suffixes.split())))
    assert message is None and len(samples) / 16000 == pytest.approx(len(suffixes.split()) * SECONDS, abs=0.05)


@pytest.mark.parametrize("length", [None, 0, 2**32 - 1])
def test_joined_wavs_may_differ_in_format_and_carry_tags(length, tmp_path, make, read):
    first = write_wav(tmp_path / "a.wav", SPEECH).read_bytes()
    first = first + b"LIST\5\0\0\0INFOx\0" if length is None else with_length(first, length)
    samples, message = read(first + make("wav", "-i x.wav -ar 44100 -ac 2 -c:a pcm_s24le -rf64 always"))
    assert message is None and len(samples) == pytest.approx(2 * len(SPEECH), abs=1)


@pytest.mark.parametrize("suffix", ["aiff", "caf", "w64", "m4a", "wv"])
def test_joined_files_that_cannot_be_read_are_reported(suffix, make):
    samples, message = read_what_there_is(io.BytesIO(make(suffix) * 2))
    assert "another file joined on" in message and lateness(samples) == 0


@pytest.mark.parametrize("suffix", ["wav", "flac", "webm", "opus", "mp3"])
def test_a_cut_is_reported_though_another_file_is_joined_on(suffix, make, read):
    data = make(suffix)
    assert read(data[: len(data) // 2 | 1] + data)[1]


def test_an_rf64_with_a_stale_length_is_all_read(make, read):
    data = bytearray(make("wav", "-i x.wav -rf64 always"))
    struct.pack_into("<QQQ", data, 20, 32100, 32000, 16000)
    samples, message = read(data)
    assert message is None and len(samples) == len(SPEECH)


def test_an_aiff_with_a_stale_length_is_reported(make, read):
    data = bytearray(make("aiff"))
    struct.pack_into(">I", data, data.index(b"SSND") + 4, 32008)
    assert "after 1.00 s" in read(data)[1]


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "webm", "ogv"])
def test_audio_that_starts_late_in_a_video_is_late(suffix, make, read):
    samples, message = read(make(suffix, f"{VIDEO} -itsoffset 5 -i x.wav -movflags faststart"))
    assert message is None and lateness(samples) == pytest.approx(5, abs=0.02)


@pytest.mark.parametrize(("suffix", "options"), [("wmv", ""), ("mp4", "-movflags frag_keyframe+delay_moov")])
def test_a_late_start_is_not_damage_but_a_cut_still_is(suffix, options, make):
    data = make(suffix, f"{VIDEO} -itsoffset 5 -i x.wav {options}")
    samples, message = read_what_there_is(io.BytesIO(data))
    assert message is None and lateness(samples) == pytest.approx(5, abs=0.05)
    assert "cut off" in read_what_there_is(io.BytesIO(data[: len(data) * 7 // 10]))[1]


@pytest.mark.parametrize("suffix", ["webm", "opus", "m4a"])
def test_a_dropout_is_silence_and_no_damage(suffix, make, read):
    samples, message = read(make(suffix, "-i x.wav -af asetpts='PTS+gte(T,4)*4/TB' -movflags faststart"))
    assert message is None and lateness(samples) == pytest.approx(4, abs=0.02)


@pytest.mark.parametrize("suffix", ["webm", "opus"])
def test_a_clock_that_starts_late_is_counted_from_its_start(suffix, make, read):
    samples, message = read(make(suffix, "-i x.wav -output_ts_offset 100"))
    assert message is None and lateness(samples) == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_the_default_track_is_read(suffix, make, read):
    tracks = "-f lavfi -i anullsrc=d=3 -i x.wav -map 0 -map 1 -disposition:a:0 0 -disposition:a:1 default"
    samples, message = read(make(suffix, f"{tracks} -movflags faststart"))
    assert message is None and lateness(samples) == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize("suffix", ["mp3", "aac"])
def test_a_broadcast_joined_in_the_middle_of_a_frame_is_not_taken_for_raw_audio(suffix, make):
    samples, _ = read_what_there_is(piped(make(suffix, "-i x.wav -b:a 64k")[1001:]), raw=RawFormat())
    assert lateness(samples) == pytest.approx(0, abs=0.25)


@pytest.mark.parametrize("suffix", ["ts", "flv"])
def test_a_piped_container_that_cannot_be_read_is_not_taken_for_raw_audio(suffix, make):
    samples, message = read_what_there_is(piped(make(suffix, "-i x.wav -c:a aac")), raw=RawFormat())
    assert "not audio that can be read" in message and not len(samples)


@pytest.mark.parametrize("rate", [8000, 22050, 44100])
@pytest.mark.parametrize("suffix", ["mp3", "aac"])
def test_bare_frames_are_not_taken_for_raw_audio(suffix, rate, make):
    data = make(suffix, f"-i x.wav -ar {rate} -write_xing 0 -id3v2_version 0")
    samples, message = read_what_there_is(piped(data), raw=RawFormat())
    assert message is None and 0 <= lateness(samples) < 0.15
