"""The server's life, from binding to a clean stop."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress

from kws.server.addresses import Address, format_uri, listening
from kws.server.connection import Connection, Pool
from kws.server.limits import Limits
from kws_runtime.detector import Detector

log = logging.getLogger(__name__)


@asynccontextmanager
async def serving(
    detector: Detector, address: Address, limits: Limits, zeroconf_name: str | None = None
) -> AsyncIterator[Address]:
    """Serve within the block, which is given the address as bound."""
    pool = Pool(detector, limits)
    async with AsyncExitStack() as stack:
        stack.callback(pool.close)
        bound = await stack.enter_async_context(listening(address, lambda: Connection(pool)))
        if zeroconf_name:
            from kws.server.discovery import announced

            await stack.enter_async_context(announced(bound, zeroconf_name))
        yield bound


async def run_until_signal(server: AbstractAsyncContextManager[Address], keywords: tuple[str, ...]) -> None:
    stop = asyncio.Event()
    with suppress(NotImplementedError):  # on Windows
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with server as bound:
        log.info("Serving %s on %s", ", ".join(f'"{keyword}"' for keyword in keywords), format_uri(bound))
        await stop.wait()
