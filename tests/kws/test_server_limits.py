"""Clients that misbehave are told why and closed, and the others carry on."""

import asyncio
import gc
import json
import logging
from contextlib import AsyncExitStack

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from wyoming.client import AsyncClient
from wyoming.event import Event, async_read_event
from wyoming.info import Describe

from kws.server import journal
from kws.server.catalogue import Catalogue
from kws.server.limits import LARGEST_JSON_BYTES, LARGEST_PAYLOAD_BYTES, ClientError
from kws.server.session import Session
from kws.server.stream import ClientStream
from kws.server.wire import EventReader, encode
from support.wyoming_client import (
    KEYWORDS,
    chunks,
    converse,
    detector,
    exchange,
    hears,
    names,
    pcm,
    raw_connection,
    run,
)


def line(kind, **fields):
    return json.dumps({"type": kind, **fields}).encode() + b"\n"


def chunk(payload=b"\0\0", **changes):
    return encode(Event("audio-chunk", {"rate": 16000, "width": 2, "channels": 1} | changes, payload))


BAD_EVENTS = {
    "cut in the header": (chunk()[:20], "malformed"),
    "cut in the data": (chunk()[:-10], "malformed"),
    "cut in the payload": (chunk()[:-1], "malformed"),
    "endless header": (b"x" * (3 * LARGEST_JSON_BYTES), "too-large"),
    "huge data": (line("detect", data_length=LARGEST_JSON_BYTES + 1), "too-large"),
    "huge promise": (line("audio-chunk", payload_length=10**30), "too-large"),
    "huge payload": (chunk(bytes(LARGEST_PAYLOAD_BYTES + 1)), "too-large"),
    "a browser": (b"GET / HTTP/1.1\r\n\r\n", "malformed"),
    "not UTF-8": (b"\xff\xfe\n", "malformed"),
    "not an object": (b"[]\n", "malformed"),
    "deep nesting": (b"[" * 60_000 + b"\n", "malformed"),
    "no type": (b"{}\n", "malformed"),
    "data as a list": (line("detect", data=[1]), "malformed"),
    "data not JSON": (line("detect", data_length=3) + b"abc", "malformed"),
    "negative length": (line("audio-chunk", payload_length=-5), "malformed"),
    "length as text": (line("audio-chunk", payload_length="5"), "malformed"),
    "names as text": (line("detect", data={"names": "hey computer"}), "malformed"),
    "half a character": (line("ping", data={"text": "\ud800"}), "malformed"),
    "half a character in a name": (line("detect", data={"names": ["\ud800"]}), "unknown-keyword"),
    "no format": (line("audio-chunk"), "malformed"),
    "rate as text": (chunk() + chunk(rate="16000"), "malformed"),
    "zero rate": (chunk(rate=0), "audio-format"),
    "width in bits": (chunk(width=16), "audio-format"),
    "too many channels": (chunk(channels=10**6), "audio-format"),
}


@pytest.mark.parametrize("fault", BAD_EVENTS)
def test_a_bad_event_ends_only_its_own_connection(fault):
    sent, code = BAD_EVENTS[fault]
    speech = list(chunks(pcm("hey computer")))
    middle = len(speech) // 2

    async def scenario(uri):
        async with AsyncClient.from_uri(uri) as good, raw_connection(uri) as (reader, writer):
            heard = await exchange(good, *speech[:middle])
            writer.write(sent)
            if fault.startswith("cut"):
                writer.write_eof()
            assert names([await async_read_event(reader)]) == [code]
            assert await reader.read() == b""
            assert names(heard + await exchange(good, *speech[middle:])) == ["hey computer"]

    run(scenario)


def test_the_largest_chunk_is_heard():
    audio = pcm("hey computer").rjust(LARGEST_PAYLOAD_BYTES, b"\0")
    assert names(run(lambda uri: converse(uri, *chunks(audio, len(audio))))) == ["hey computer"]


@pytest.mark.parametrize(
    "flood",
    [chunk(bytes(LARGEST_PAYLOAD_BYTES), rate=4000, width=1), (chunk() + line("audio-stop")) * 300],
    ids=["minutes in one chunk", "restarts"],
)
def test_a_flood_takes_turns_with_other_clients(flood):
    async def until_pong(reader):
        while (await async_read_event(reader)).type != "pong":
            pass

    async def scenario(uri):
        async with AsyncClient.from_uri(uri) as good, raw_connection(uri) as (reader, writer):
            writer.write(flood + line("ping"))
            flooding, answers = asyncio.create_task(until_pong(reader)), 0
            while not flooding.done():
                answers += len(await exchange(good, Describe()))
            return answers

    with pytest.MonkeyPatch.context() as patch:
        # A clock that ticks when it is read makes a turn a number of steps, whatever the machine's speed.
        ticks = iter(range(10**9))
        patch.setattr("kws.server.connection.monotonic", lambda: next(ticks) * 0.0009)
        assert run(scenario) > 20


def test_a_client_that_never_reads_is_closed(caplog):
    async def scenario(uri):
        async with AsyncClient.from_uri(uri) as good, raw_connection(uri) as (_, writer):
            writer.transport.pause_reading()
            writer.write(line("describe") * 50_000)
            while "unread" not in caplog.text:
                await asyncio.sleep(0.01)
            assert await hears(good)

    run(scenario)


def test_a_full_server_refuses_until_a_place_is_free():
    async def scenario(uri):
        async with AsyncClient.from_uri(uri) as good:
            async with AsyncClient.from_uri(uri) as second:
                await exchange(second)
                assert names(await converse(uri, Describe())) == ["busy"]
            assert await hears(good)
            assert names(await converse(uri, Describe())) == ["info"]

    run(scenario, connections=2, idle_seconds_when_full=1000)


def test_a_crowd_of_refused_clients_is_bounded():
    async def scenario(uri):
        async with AsyncClient.from_uri(uri) as good, AsyncExitStack() as stack:
            await exchange(good)
            for _ in range(50):
                reader, _ = await stack.enter_async_context(raw_connection(uri))
                assert names([await async_read_event(reader)]) == ["busy"]
            assert await hears(good)

    run(scenario, connections=1, idle_seconds_when_full=1000)


def test_on_a_full_server_the_quietest_gives_way():
    async def scenario(uri):
        async with AsyncClient.from_uri(uri) as good, AsyncClient.from_uri(uri) as quiet:
            await exchange(quiet)
            await exchange(good)
            assert names(await converse(uri, Describe())) == ["info"]
            assert names([await quiet.read_event()]) == ["idle"]
            assert await hears(good)

    run(scenario, connections=2, idle_seconds_when_full=0)


@pytest.mark.slow
def test_a_trickle_of_bytes_is_idle_and_whole_events_are_not():
    async def scenario(uri):
        async with AsyncClient.from_uri(uri) as good, raw_connection(uri) as (reader, writer):
            closing = asyncio.create_task(async_read_event(reader))
            while not closing.done():
                writer.write(b" ")
                await exchange(good)
                await asyncio.sleep(0.05)
            assert names([closing.result()]) == ["idle"]
            assert await hears(good)

    run(scenario, idle_seconds=1.5)


def test_streams_are_freed_when_their_clients_go():
    async def scenario(uri):
        for sent in (chunk(), chunk() + b"?\n", chunk() + b"{"):
            async with raw_connection(uri) as (reader, writer):
                writer.write(sent)
                writer.write_eof()
                await reader.read()
        await converse(uri)
        return sum(type(thing) is ClientStream for thing in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        assert run(scenario) == 0
    finally:
        gc.enable()


def test_warnings_are_rationed(monkeypatch):
    def passed(messages):
        return sum(ration.filter(logging.makeLogRecord({"msg": text, "levelno": logging.WARNING})) for text in messages)

    ration = journal.RateLimit()
    monkeypatch.setattr(journal, "monotonic", lambda: 0)
    assert passed(["same"] * 10) == 1
    assert passed(map(str, range(1000))) == journal.MOST_WARNINGS - 1
    monkeypatch.setattr(journal, "monotonic", lambda: journal.PERIOD_SECONDS)
    assert passed(["same"]) == 1


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5) | st.sampled_from([1, 2, 3, 16000, *KEYWORDS]),
    lambda inner: st.lists(inner, max_size=2),
    max_leaves=3,
)
FIELDS = st.sampled_from(["rate", "width", "channels", "timestamp", "names", "context", "text"])
EVENTS = st.builds(
    Event,
    st.sampled_from(["audio-chunk", "audio-start", "audio-stop", "detect", "describe", "ping", "é"]),
    st.builds(
        dict.__or__,
        st.fixed_dictionaries(
            {"rate": st.sampled_from([8000, 16000]), "width": st.integers(1, 4), "channels": st.integers(1, 3)}
        ),
        st.dictionaries(FIELDS, VALUES, max_size=2),
    ),
    st.binary(max_size=40),
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(EVENTS, max_size=6), st.integers(1, 300))
def test_the_reader_gives_back_what_the_library_wrote_however_it_is_split(events, size):
    sent, reader, found = b"".join(encode(event) * 2 for event in events), EventReader(), []
    for start in range(0, len(sent), size):
        reader.feed(sent[start : start + size])
        found += iter(reader.next_event, None)
    assert found == [event for event in events for _ in range(2)]
    assert not reader.is_mid_event


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(EVENTS, max_size=6))
def test_odd_events_are_answered_or_refused_with_a_reason(events):
    replies, catalogue = EventReader(), Catalogue(detector())
    session = Session(catalogue, replies.feed, "test")
    try:
        for event in events:
            session.handle(event, catalogue)
    except ClientError as error:
        assert error.code in ("malformed", "audio-format", "unknown-keyword")
    assert {reply.type for reply in iter(replies.next_event, None)} <= {"info", "pong", "not-detected"}
