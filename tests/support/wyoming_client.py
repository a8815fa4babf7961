"""A server in the test's own event loop, and what Wyoming clients send to it."""

import asyncio
from contextlib import asynccontextmanager
from functools import cache

from wyoming.audio import AudioChunk, AudioStop
from wyoming.client import AsyncClient
from wyoming.ping import Ping

from kws.server.addresses import Tcp, format_uri
from kws.server.limits import Limits
from kws.server.reloading import KeywordSource
from kws.server.service import serving
from kws_runtime.detector import Detector
from support.speech import say, to_int16

KEYWORDS = ("hey computer", "smart mirror")


@cache
def detector(keywords=KEYWORDS):
    return Detector(keywords)


def source(keywords=KEYWORDS):
    return KeywordSource(lambda: detector(keywords))


@cache
def pcm(*names):
    return to_int16(say(*names)).tobytes()


def run(scenario, keywords=KEYWORDS, **limits):
    """Run `await scenario(uri)` against a server on a free loopback port. Nothing may go unhandled in it."""
    unhandled, offered = [], keywords if isinstance(keywords, KeywordSource) else source(keywords)

    async def main():
        asyncio.get_running_loop().set_exception_handler(lambda _, context: unhandled.append(context))
        async with asyncio.timeout(120), serving(offered, Tcp("127.0.0.1", 0), Limits(**limits)) as bound:
            return await scenario(format_uri(bound))

    result = asyncio.run(main())
    assert unhandled == []
    return result


def chunks(audio, size=2048, rate=16000, width=2, channels=1, first_timestamp=None):
    for start in range(0, len(audio), size):
        milliseconds = start * 1000 // (rate * width * channels)
        timestamp = None if first_timestamp is None else first_timestamp + milliseconds
        yield AudioChunk(rate, width, channels, audio[start : start + size], timestamp)


async def exchange(client, *messages):
    """Send `messages`, and return the replies to them: all that comes before the answer to a ping, or the end."""
    for message in (*messages, Ping("end")):
        await client.write_event(message.event())
    replies = []
    while (event := await client.read_event()) and event.type != "pong":
        replies.append(event)
    return replies


async def converse(uri, *messages):
    async with AsyncClient.from_uri(uri) as client:
        return await exchange(client, *messages)


async def hears(client, phrase="hey computer"):
    return names(await exchange(client, *chunks(pcm(phrase)), AudioStop())) == [phrase]


def names(replies):
    """A detection's name, an error's code, or else the type."""
    return [event.data.get("name") or event.data.get("code") or event.type for event in replies]


@asynccontextmanager
async def raw_connection(uri):
    reader, writer = await asyncio.open_connection("127.0.0.1", int(uri.rpartition(":")[2]))
    try:
        yield reader, writer
    finally:
        writer.transport.abort()
