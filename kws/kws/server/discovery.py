"""Announces the server over zeroconf, for Home Assistant to find."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from ipaddress import ip_address

import zeroconf
from wyoming.zeroconf import HomeAssistantZeroconf

from kws.server.addresses import Address, Tcp
from kws_runtime.errors import KwsError


@asynccontextmanager
async def announced(address: Address, name: str) -> AsyncIterator[None]:
    """`address` is the bound one. The announcement is withdrawn after the block."""
    if not isinstance(address, Tcp) or (host := ip_address(address.host)).is_loopback or host.version != 4:
        raise KwsError("--zeroconf needs an IPv4 address that other machines can reach. Add --uri tcp://0.0.0.0:10400.")
    try:
        # Without a host, the library finds this machine's address on the local network.
        service = HomeAssistantZeroconf(address.port, name, None if host.is_unspecified else address.host)
    except OSError as error:
        raise KwsError(f"Zeroconf cannot start: {error.strerror}. Check that the network is up.") from None
    try:
        await _register(service)
        yield
    finally:
        await service._aiozc.async_close()  # the library has no call of its own for this


async def _register(service: HomeAssistantZeroconf) -> None:
    try:
        await service.register_server()
    except (zeroconf.NonUniqueNameException, zeroconf.BadTypeInNameException):
        raise KwsError(f"The name {service.name!r} is taken or not allowed. Give another --zeroconf-name.") from None
