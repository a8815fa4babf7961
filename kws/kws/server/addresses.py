"""Where the server listens: a tcp:// or unix:// URI."""

import asyncio
import errno
import os
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from kws_runtime.errors import KwsError

DEFAULT_PORT = 10400
DEFAULT_URI = f"tcp://127.0.0.1:{DEFAULT_PORT}"


class Tcp(NamedTuple):
    host: str
    port: int


Address = Tcp | Path


def parse_uri(uri: str) -> Address:
    scheme, _, place = uri.partition("://")
    if scheme == "unix" and place:
        return Path(place)
    try:
        parts = urlsplit(uri)
        # An empty host would mean every interface, which has to be asked for.
        if parts.scheme == "tcp" and parts.hostname and parts.path in ("", "/"):
            return Tcp(parts.hostname.encode("idna").decode(), DEFAULT_PORT if parts.port is None else parts.port)
    except ValueError:
        pass
    raise KwsError(f"{uri!r} is not an address to listen on. Use one like {DEFAULT_URI} or unix:///run/kws/kws.sock.")


def format_uri(address: Address) -> str:
    if isinstance(address, Path):
        return f"unix://{address}"
    return f"tcp://[{address.host}]:{address.port}" if ":" in address.host else f"tcp://{address.host}:{address.port}"


@asynccontextmanager
async def listening(address: Address, connect: Callable[[], asyncio.BaseProtocol]) -> AsyncIterator[Address]:
    """Accept connections within the block. Gives the address as bound: numeric, and with port 0 filled in."""
    try:
        server = await _bind(address, connect)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror or str(error)
        raise KwsError(f"Cannot listen on {format_uri(address)}: {reason}. Choose another --uri.") from None
    try:
        yield address if isinstance(address, Path) else Tcp(*server.sockets[0].getsockname()[:2])
    finally:
        server.close()
        if isinstance(address, Path):
            address.unlink(missing_ok=True)


async def _bind(address: Address, connect: Callable[[], asyncio.BaseProtocol]) -> asyncio.Server:
    loop = asyncio.get_running_loop()
    if isinstance(address, Tcp):
        return await loop.create_server(connect, *address)
    # asyncio replaces any socket at the path: right after a crash, wrong while its server still runs.
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        if address.is_socket() and probe.connect_ex(str(address)) != errno.ECONNREFUSED:
            raise OSError(errno.EADDRINUSE, "")
    return await loop.create_unix_server(connect, address)
