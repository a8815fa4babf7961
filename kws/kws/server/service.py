"""The server's life, from binding to a clean stop."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress

from kws.server.addresses import Address, format_uri, listening
from kws.server.catalogue import Catalogue
from kws.server.connection import Connection, Pool
from kws.server.limits import Limits
from kws.server.reloading import KeywordSource
from kws_runtime.detector import Detector

Announcer = Callable[[Address], AbstractAsyncContextManager[None]]

log = logging.getLogger(__name__)


@asynccontextmanager
async def serving(
    source: KeywordSource, address: Address, limits: Limits, announce: Announcer | None = None
) -> AsyncIterator[Address]:
    """Serve within the block. It and `announce` are given the address as bound."""

    def offer(detector: Detector) -> None:
        pool.catalogue = Catalogue(detector)
        log.info("Serving %s on %s", ", ".join(f'"{keyword}"' for keyword in detector.keywords), format_uri(bound))

    pool = Pool(Catalogue(source.detector), limits)
    async with AsyncExitStack() as stack:
        stack.callback(pool.close)
        bound = await stack.enter_async_context(listening(address, lambda: Connection(pool)))
        if announce:
            await stack.enter_async_context(announce(bound))
        offer(source.detector)
        stack.callback(asyncio.create_task(source.follow(offer)).cancel)
        yield bound


async def run_until_signal(server: AbstractAsyncContextManager[Address]) -> None:
    stop = asyncio.Event()
    with suppress(NotImplementedError):  # on Windows
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with server:
        await stop.wait()
