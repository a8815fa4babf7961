import contextlib
import io
import itertools
import os
import socket
import threading
import tracemalloc

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kws_runtime.audio.conversion import Converter, RawFormat
from kws_runtime.audio.files import find_audio, read_audio, stream_audio
from kws_runtime.audio.pcm import SAMPLE_TYPES
from kws_runtime.errors import AudioError
from support.reading import piped, read_what_there_is
from support.recordings import FORMS, encode, ffmpeg, sox, with_length
from support.speech import say, to_int16, write_wav


@pytest.fixture(scope="module")
def speech():
    return say("hey computer", "lights off")


@pytest.fixture
def wav(tmp_path, speech):
    return write_wav(tmp_path / "clean.wav", speech)


def assert_sounds_like(samples, original):
    assert abs(len(samples) - len(original)) < 0.1 * 16000
    size = 1 << 18
    products = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(original, size).conj())
    assert abs(products[:1600]).max() / (original @ original) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_sound_from_a_file_and_a_pipe(form, tmp_path, speech):
    path = FORMS[form](tmp_path, speech)
    samples = read_audio(path)
    assert samples.dtype == np.float32
    assert_sounds_like(samples, speech)
    samples, message = read_what_there_is(piped(path.read_bytes()), raw=RawFormat())
    if path.suffix == ".m4a" and message:
        assert "Give the file's name" in message
    else:
        assert message is None
        assert_sounds_like(samples, speech)


def test_wav_is_read_exactly(wav, speech):
    np.testing.assert_array_equal(read_audio(wav) * 32768, to_int16(speech))


def test_a_channel_can_be_picked(tmp_path, speech):
    path = write_wav(tmp_path / "two.wav", np.stack([speech[::-1], speech], axis=1))
    np.testing.assert_allclose(read_audio(path, channel=2), speech, atol=1e-4)
    with pytest.raises(AudioError, match=r"two\.wav has no channel 3, only 2"):
        read_audio(path, channel=3)


@pytest.mark.parametrize("length", [0, 2000, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF])
def test_an_unknown_or_stale_length_loses_nothing(length, wav):
    clean = read_audio(wav)
    wav.write_bytes(with_length(wav.read_bytes(), length))
    for source in (wav, piped(wav.read_bytes())):
        samples, message = read_what_there_is(source)
        assert message is None
        np.testing.assert_array_equal(samples, clean)


def test_metadata_around_the_audio_is_not_heard(wav):
    clean, data = read_audio(wav), wav.read_bytes()
    wav.write_bytes(data[:12] + b"JUNK\3\0\0\0abc\0" + data[12:] + b"LIST\4\0\0\0INFO")
    np.testing.assert_array_equal(read_audio(wav), clean)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(piece=st.integers(1, 500), channels=st.integers(1, 5), encoding=st.sampled_from(["s16le", "s32le", "f32le"]))
def test_raw_audio_may_arrive_in_any_pieces(piece, channels, encoding):
    tone = np.sin(np.arange(300) / 3) / 2
    typed = {"s16le": to_int16(tone), "s32le": (tone * 2**31).astype("<i4"), "f32le": tone.astype("<f4")}[encoding]
    source = piped(np.repeat(typed, channels).tobytes(), piece)
    samples, message = read_what_there_is(source, raw=RawFormat(16000, channels, encoding, is_stated=True))
    assert message is None
    np.testing.assert_allclose(samples, tone, atol=1e-4)


def test_a_live_wav_is_passed_on_before_more_arrives(wav):
    reader, writer = os.pipe()
    os.write(writer, with_length(wav.read_bytes(), 0x80000000)[: 44 + 640])
    giving_up = threading.Timer(30, os.write, [writer, bytes(1 << 16)])
    giving_up.start()
    with os.fdopen(reader, "rb") as pipe:
        assert len(next(stream_audio(pipe))) == 320
    giving_up.cancel()
    os.close(writer)


@pytest.mark.parametrize("name", ["a.wav", "a.aiff", "a.flac", "a.mp3", "a.opus", "a.webm", "a.m4a", "a.aac"])
def test_a_cut_file_gives_its_start_and_says_so(name, tmp_path, speech):
    path = tmp_path / name
    if path.suffix in (".wav", ".aiff"):
        sox(path, speech, "-b 16")
    else:
        encode(path, speech, **({"movflags": "faststart"} if path.suffix == ".m4a" else {}))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    samples, message = read_what_there_is(path)
    assert f"{name} is cut off" in message
    assert 1.9 < len(samples) / 16000 < 4
    assert_sounds_like(samples, speech[: len(samples)])
    with pytest.raises(AudioError, match="cut off"):
        read_audio(path)


def test_an_m4a_without_its_index_is_explained(tmp_path, speech):
    path = encode(tmp_path / "a.m4a", speech)
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(AudioError, match="without their index"):
        read_audio(path)


def test_reading_goes_on_after_damage(tmp_path, speech):
    path = encode(tmp_path / "a.m4a", speech)
    data = bytearray(path.read_bytes())
    data[3000:4000] = b"\xff" * 1000
    path.write_bytes(data)
    samples, message = read_what_there_is(path)
    assert "is damaged at 0." in message
    assert_sounds_like(samples, speech)


def test_padding_and_tags_inside_an_mp3_are_not_damage(tmp_path, speech):
    path = encode(tmp_path / "a.mp3", speech)
    path.write_bytes(path.read_bytes() * 2 + bytes(9000))
    assert len(read_audio(path)) == pytest.approx(2 * len(speech), rel=0.03)


def test_the_format_may_change_in_mid_file(tmp_path, speech):
    bare = {"write_xing": "0", "id3v2_version": "0"}
    parts = [encode(tmp_path / "a.mp3", speech, *form, **bare).read_bytes() for form in [(44100, "stereo"), (32000,)]]
    (tmp_path / "a.mp3").write_bytes(b"".join(parts))
    assert len(read_audio(tmp_path / "a.mp3")) == pytest.approx(2 * len(speech), rel=0.03)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", "is empty"),
        (b"Dear diary,\n" * 50, "is not audio"),
        (b"RIFF\0\0\0\0WAVEfmt ", "cut off before its audio"),
        (None, "cannot be read: No such file"),
    ],
)
def test_an_unreadable_file_is_named(content, expected, tmp_path):
    path = tmp_path / "bad.wav"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(AudioError, match=rf"bad\.wav .*{expected}"):
        read_audio(path)


def test_nan_and_absurd_rates_are_refused(tmp_path, speech):
    path = sox(tmp_path / "a.wav", speech, "-e float -b 32")
    path.write_bytes(path.read_bytes()[:-4] + np.float32("nan").tobytes())
    with pytest.raises(AudioError, match="NaN"):
        read_audio(path)
    with pytest.raises(AudioError, match="rate of 1 Hz"):
        read_audio(write_wav(path, speech, 1))


@pytest.fixture(scope="module")
def small_files(tmp_path_factory):
    folder, tone = tmp_path_factory.mktemp("small"), np.sin(np.arange(3000, dtype=np.float32) / 9) / 2
    return [FORMS[form](folder, tone).read_bytes() for form in ("wav 24-bit", "flac", "mp3", "opus", "webm", "m4a")]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    index=st.integers(0, 5), damage=st.dictionaries(st.integers(0, 99), st.integers(0, 255)), cut=st.integers(0, 3000)
)
def test_any_damage_gives_finite_audio_or_an_audio_error(small_files, index, damage, cut):
    data = bytearray(small_files[index])
    for place, value in damage.items():
        data[place] = value
    samples, _ = read_what_there_is(io.BytesIO(data[: len(data) - cut]))
    assert np.isfinite(samples).all()


def test_names_and_playlists_never_open_anything_else(tmp_path, wav, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.wav"
        playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{}\n#EXT-X-ENDLIST\n"
        (tmp_path / "remote.m3u8").write_text(playlist.format(url))
        (tmp_path / "local.m3u8").write_text(playlist.format(wav.name))
        (tmp_path / "list.wav").write_text(f"ffconcat version 1.0\nfile {wav.name}\n")
        for name in (url, f"concat:{wav.name}", "remote.m3u8", "local.m3u8", "list.wav"):
            with pytest.raises(AudioError):
                read_audio(name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    "name", ["http:a.flac", "take %d.jpg", "no suffix", "wrong.mp3", "é 日本.FLAC", "\udcff\n.m3u8"]
)
def test_the_name_does_not_matter(name, tmp_path, speech, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sox(tmp_path / "a.flac", speech, "-b 16").rename(name)
    assert_sounds_like(read_audio(name), speech)


def test_memory_does_not_grow_with_length(tmp_path):
    path = write_wav(tmp_path / "long.wav", np.zeros((48000 * 60, 2), np.float32), 48000)
    next(stream_audio(path))
    tracemalloc.start()
    with contextlib.ExitStack() as stack:
        stack.callback(tracemalloc.stop)
        assert sum(map(len, stream_audio(path))) == 16000 * 60
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 4


def test_folders_are_expanded_in_name_order(tmp_path):
    for name in ("b.WAV", "a/z.mp3", "a/._z.mp3", ".git/x.wav", "notes.txt", "c.wav/d.flac"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/loop").symlink_to(tmp_path)
    found = find_audio([tmp_path, tmp_path / "notes.txt"])
    assert [str(path.relative_to(tmp_path)) for path in found] == ["a/z.mp3", "b.WAV", "c.wav/d.flac", "notes.txt"]


def test_no_recording_in_a_folder_is_passed_over_in_silence(tmp_path, speech):
    write_wav(tmp_path / "x.wav", speech)
    readable = [ffmpeg(tmp_path / f"x.{suffix}", "-i x.wav") for suffix in ("mp2", "wmv")]
    unreadable = ffmpeg(tmp_path / "x.avi", "-i x.wav")
    assert {*readable, unreadable} < set(find_audio([tmp_path]))
    assert all(len(read_audio(path)) == pytest.approx(len(speech), rel=0.05) for path in readable)
    with pytest.raises(AudioError, match="not audio that can be read"):
        read_audio(unreadable)


def test_folders_that_link_to_each_other_are_listed_once(tmp_path):
    for one, other in itertools.permutations("abcdefg", 2):
        (tmp_path / one).mkdir(exist_ok=True)
        (tmp_path / one / f"to-{other}").symlink_to(tmp_path / other)
    (tmp_path / "d/x.wav").touch()
    assert len(find_audio([tmp_path])) == len(find_audio(sorted(tmp_path.iterdir()))) == 1


def test_a_folder_that_cannot_be_read_is_one_error(tmp_path, monkeypatch):
    for name in ("locked", "z"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.wav").touch()
    (tmp_path / "self").symlink_to("self")

    def scandir(path, real=os.scandir):  # root may read any folder
        if path.name == "locked":
            raise PermissionError(13, "Permission denied")
        return real(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        errors = []
        assert find_audio([tmp_path], errors.append) == [tmp_path / "z/a.wav"]
        assert [str(error).split()[0] for error in errors] == [str(tmp_path / "locked"), str(tmp_path / "self")]
        with pytest.raises(AudioError, match="locked cannot be read: Permission denied"):
            find_audio([tmp_path])


@pytest.mark.parametrize("first", [-1025, -1281, -3329, -3585, -1537, -7169])
@pytest.mark.parametrize("is_steady", [False, True])
def test_raw_audio_may_start_like_an_mp3_frame(first, is_steady, speech):
    raw = np.full(20_000, first, "<i2") if is_steady else np.append([first, 0x90], to_int16(speech)).astype("<i2")
    samples, message = read_what_there_is(piped(raw.tobytes()), raw=RawFormat())
    assert message is None
    np.testing.assert_array_equal(samples * 32768, raw)


@pytest.mark.parametrize("encoding", SAMPLE_TYPES)
def test_raw_samples_have_the_values_that_ffmpeg_gives(encoding):
    random = np.random.default_rng(0)
    data = (
        random.uniform(-1, 1, 600).astype(SAMPLE_TYPES[encoding]).tobytes() if "f" in encoding else random.bytes(4800)
    )
    codec = av.CodecContext.create(f"pcm_{encoding}", "r")
    codec.sample_rate, codec.layout = 16000, "mono"
    expected = Converter(16000, 1, 16000).convert(codec.decode(av.Packet(data))[0].to_ndarray().T)
    samples, _ = read_what_there_is(piped(data), raw=RawFormat(encoding=encoding, is_stated=True))
    np.testing.assert_array_equal(samples, expected)


@pytest.mark.parametrize("name", ["a.opus", "a.webm"])
def test_a_pipe_that_claims_to_seek_is_still_a_pipe(name, tmp_path, speech):
    class WindowsPipe(io.FileIO):
        def seekable(self):
            return True

        def seek(self, *_):
            return 0

        tell = seek

    reader, writer = os.pipe()
    os.write(writer, encode(tmp_path / name, speech[:48000]).read_bytes())
    os.close(writer)
    with io.BufferedReader(WindowsPipe(reader)) as pipe:
        blocks = list(stream_audio(pipe))
    assert sum(map(len, blocks)) == pytest.approx(48000, abs=400) and max(map(len, blocks)) < 8000


@pytest.mark.parametrize("name", ["a.flac", "a.mp3", "a.opus", "a.m4a", "a.webm", "a.wav"])
def test_a_tag_may_be_in_latin_1(name, wav, speech):
    path = ffmpeg(wav.with_name(name), f"-i {wav.name} -metadata title=Caf\udce9 -metadata:s comment=\udcfc\udcdf")
    assert b"Caf\xe9" in path.read_bytes()
    assert_sounds_like(read_audio(path), speech)
