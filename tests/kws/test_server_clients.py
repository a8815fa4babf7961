"""The server as Home Assistant and satellites use it."""

import asyncio

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from wyoming.audio import AudioStart, AudioStop
from wyoming.client import AsyncClient
from wyoming.info import Describe, Info
from wyoming.tts import Synthesize
from wyoming.wake import Detect, Detection

from kws.server.catalogue import Catalogue
from kws.server.limits import ClientError
from kws.server.stream import ClientStream, PcmDecoder, PcmFormat
from support.speech import say, to_int16
from support.wyoming_client import KEYWORDS, chunks, converse, detector, exchange, names, pcm, run

START = AudioStart(16000, 2, 1)


def replies_to(*messages, **options):
    return run(lambda uri: converse(uri, *messages), **options)


def test_home_assistant_describes_then_listens_on_a_new_connection():
    audio = list(chunks(pcm("hey computer", "smart mirror"), size=320, first_timestamp=70_000))

    async def scenario(uri):
        [program] = Info.from_event((await converse(uri, Describe()))[0]).wake
        async with AsyncClient.from_uri(uri) as client:
            for message in (Detect([program.models[1].name]), START, *audio):
                await client.write_event(message.event())
            return program, Detection.from_event(await client.read_event())

    program, detection = run(scenario)
    assert program.installed
    assert [(model.name, model.phrase) for model in program.models] == [(name, name) for name in KEYWORDS]
    direct = detector().clone(only="smart mirror")
    firing = next(chunk for chunk in audio if direct.process(chunk.audio))
    assert (detection.name, detection.timestamp) == ("smart mirror", firing.timestamp)


def test_without_timestamps_a_detection_has_its_own_time_whatever_the_chunks():
    [fired] = detector().clone().process(audio := pcm("hey computer"))
    for size in (320, len(audio)):
        assert [reply.data["timestamp"] for reply in replies_to(*chunks(audio, size))] == [round(fired.time * 1000)]


@pytest.mark.parametrize(("rate", "channels"), [(16000, 1), (16000, 2), (48000, 2)])
def test_small_chunks_are_heard_without_delay(rate, channels):
    audio = to_int16(say("hey computer", sample_rate=rate)).repeat(channels).tobytes()
    [live] = replies_to(*chunks(audio, rate // 50 * channels, rate, 2, channels, first_timestamp=0))
    [whole] = replies_to(*chunks(audio, len(audio), rate, 2, channels))
    assert -10 <= live.data["timestamp"] - whole.data["timestamp"] <= 40


def test_a_nap_ends_before_the_detector_needs_audio():
    stream, naps = ClientStream(detector().clone(), PcmFormat(16000, 2, 1)), set()
    for chunk in chunks(pcm("hey computer"), 320):
        stream.add((16000, 2, 1), chunk.audio)
        assert stream.slack_seconds < stream.detector.samples_until_frame / 16000
        naps.add(stream.slack_seconds)
    assert min(naps) == 0 and max(naps) > 0.1


def test_a_satellite_asks_again_and_again_on_one_connection():
    audio = to_int16(say("hey computer", "smart mirror", sample_rate=48000)).repeat(2).tobytes()

    async def scenario(uri):
        async with AsyncClient.from_uri(uri) as client:
            for asked in (["hey computer"], ["smart mirror"], None, ["hey computer"], []):
                messages = Detect(asked), AudioStart(48000, 2, 2), Describe(), *chunks(audio, 4096, 48000, 2, 2)
                assert names(await exchange(client, *messages)) == ["info", *(asked or KEYWORDS)]

    run(scenario)


def encode_samples(samples, width):
    whole = np.rint(samples.astype(np.float64) * 2 ** (8 * width - 1)).astype("<i4") + (128 if width == 1 else 0)
    return whole.reshape(-1, 1).view(np.uint8)[:, :width].tobytes()


@pytest.mark.parametrize(
    ("rate", "width", "gains"),
    [
        (22050, 2, [1]),
        (44100, 3, [1, -1]),
        (48000, 4, [0, 1]),
        (16000, 2, [0, 1, 1, 1, 1, 0]),
        (96000, 3, [1]),
    ],
)
def test_any_format_in_chunks_that_split_samples(rate, width, gains):
    audio = encode_samples(np.outer(say("hey computer", sample_rate=rate), gains), width)
    assert names(replies_to(*chunks(audio, 2047, rate, width, len(gains)), AudioStop())) == ["hey computer"]


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_each_width_is_decoded_to_within_its_last_bit(width):
    samples = np.linspace(-0.99, 0.99, 1000)
    decoded = PcmDecoder(PcmFormat(16000, width, 2), 16000).decode(encode_samples(samples.repeat(2), width))
    np.testing.assert_allclose(decoded, samples, atol=2.0 ** (-8 * width) + 1e-7)


def test_the_format_may_change_in_mid_phrase():
    low, high = to_int16(say("hey computer")), to_int16(say("hey computer", sample_rate=48000))
    cut = len(low) // 2
    messages = *chunks(low[:cut].tobytes()), *chunks(high[3 * cut :].tobytes(), rate=48000)
    assert names(replies_to(*messages)) == ["hey computer"]


def test_not_detected_follows_audio_stop_only_if_nothing_fired():
    silent, spoken = (START, *chunks(pcm("sentence")), AudioStop()), (START, *chunks(pcm("smart mirror")), AudioStop())
    replies = replies_to(Detect(context={"room": "hall"}), *silent, *spoken, AudioStop())
    assert names(replies) == ["not-detected", "smart mirror", "not-detected"]
    assert all(event.data["context"] == {"room": "hall"} for event in replies)


def test_audio_stop_finds_a_phrase_at_the_very_end():
    audio = pcm("hey computer")[:-32000]
    [reply] = replies_to(*chunks(audio), AudioStop())
    assert reply.data["name"] == "hey computer"
    assert 1000 < reply.data["timestamp"] <= round(len(audio) / 32)


def test_audio_start_forgets_the_earlier_stream():
    audio = pcm("hey computer")
    first, second = replies_to(START, *chunks(audio), START, *chunks(audio))
    assert first == second


def test_each_connection_has_its_own_state():
    async def scenario(uri):
        async with AsyncClient.from_uri(uri) as one, AsyncClient.from_uri(uri) as other:
            heard = {one: [], other: []}
            for pair in zip(*(chunks(pcm(name), 8000) for name in KEYWORDS), strict=False):
                for client, chunk in zip(heard, pair, strict=True):
                    heard[client] += names(await exchange(client, chunk))
            return list(heard.values())

    assert run(scenario) == [[name] for name in KEYWORDS]


def test_a_keyword_not_asked_for_does_not_suppress_one_that_is():
    twins, audio = ("hey computer", "Hey computer!"), list(chunks(pcm("hey computer")))
    assert len(replies_to(*audio, keywords=twins)) == 1
    for name in twins:
        assert names(replies_to(Detect([name]), *audio, keywords=twins)) == [name]


@pytest.mark.parametrize("name", ["hey_computer", "hey_computer_v0.1", "Hey Computer"])
def test_a_detection_has_the_name_that_was_asked_for(name):
    assert names(replies_to(Detect([name]), *chunks(pcm(*KEYWORDS)))) == [name]


def test_an_unknown_name_is_logged_and_the_others_are_served(caplog):
    replies = replies_to(Detect(["lights off", "hey_computer", "alexa"]), *chunks(pcm(*KEYWORDS)))
    assert names(replies) == ["hey_computer"]
    assert "no keyword named 'lights off' or 'alexa'" in caplog.text


def test_only_unknown_names_are_an_error_and_nothing_fires():
    [reply] = replies_to(Detect(["lights off"]), *chunks(pcm("hey computer")))
    assert reply.data["code"] == "unknown-keyword"
    assert all(name in reply.data["text"] for name in ("lights off", *KEYWORDS))


def test_a_loose_name_must_fit_only_one_keyword():
    catalogue = Catalogue(detector(("okay robot", "lights on", "Lights on")))
    assert catalogue.choose(["ok_robot", "Lights on"]) == {"okay robot": "ok_robot", "Lights on": "Lights on"}
    with pytest.raises(ClientError, match="'lights on', 'Lights on'"):
        catalogue.choose(["lights_on"])


def test_each_keyword_has_its_language_and_is_found_without_its_prefix():
    messages = Describe(), Detect(["hey_computer"]), *chunks(pcm("hey computer"))
    info, *heard = replies_to(*messages, keywords=("en-GB:hey computer", "es:hola casa", "smart mirror"))
    assert [(model.name, model.phrase, model.languages) for model in Info.from_event(info).wake[0].models] == [
        ("en-GB:hey computer", "hey computer", ["en-GB"]),
        ("es:hola casa", "hola casa", ["es"]),
        ("smart mirror", "smart mirror", ["en"]),
    ]
    assert names(heard) == ["hey_computer"]


def test_other_events_are_ignored():
    assert names(replies_to(Synthesize("hello"), Describe())) == ["info"]


def test_many_clients_at_once():
    async def scenario(uri):
        return await asyncio.gather(*(converse(uri, *chunks(pcm(name), 9600)) for name in KEYWORDS * 15))

    assert [names(replies) for replies in run(scenario)] == [[name] for name in KEYWORDS * 15]


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(101, 200_000))
def test_any_chunk_size_gives_the_detectors_own_events(size):
    audio = pcm(*KEYWORDS)[:-32000]
    stream, found = ClientStream(detector().clone(), PcmFormat(16000, 2, 1)), []
    for chunk in chunks(audio, size):
        found += stream.add((16000, 2, 1), chunk.audio)
        while stream.is_behind:
            found += stream.listen()
    found += stream.finish()
    direct = detector().clone()
    expected = direct.process(audio) + direct.flush()
    assert [event.keyword for event in found] == list(KEYWORDS)
    np.testing.assert_allclose([event[1:] for event in found], [event[1:] for event in expected], atol=1e-5)
