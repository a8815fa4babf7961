"""`kws serve`"""

import asyncio
import socket
from typing import Any

import click

from kws.cli.options import build_detector, detector_options, keyword_arguments
from kws.cli.stopping import stoppable
from kws.server.addresses import DEFAULT_URI, parse_uri
from kws.server.journal import start_journal
from kws.server.limits import Limits


@click.command()
@keyword_arguments
@detector_options
@click.option(
    "--uri",
    default=DEFAULT_URI,
    show_default=True,
    metavar="URI",
    help="tcp://HOST:PORT or unix://PATH. The host 0.0.0.0 lets in any machine that can reach this one.",
)
@click.option("--zeroconf", is_flag=True, help="Announce the server, so that Home Assistant finds it.")
@click.option("--zeroconf-name", metavar="NAME", help="Announce it under this name.  [default: kws-HOSTNAME]")
@click.option(
    "--max-connections",
    type=click.IntRange(min=1),
    default=Limits().connections,
    show_default=True,
    metavar="NUMBER",
    help="Refuse clients beyond this many.",
)
@click.option(
    "--idle-timeout",
    type=click.IntRange(min=1, max=10**9),
    default=int(Limits().idle_seconds),
    show_default=True,
    metavar="SECONDS",
    help="Close a connection that sends no event for this long.",
)
@click.option("--debug", is_flag=True, help="Log every connection, detection and refusal.")
def command(
    uri: str,
    zeroconf: bool,
    zeroconf_name: str | None,
    max_connections: int,
    idle_timeout: int,
    debug: bool,
    **detector_settings: Any,
) -> None:
    """Detect keywords for Home Assistant and its satellites, over the Wyoming protocol.

    \b
    kws serve "hey computer" "lights off"
    """
    address = parse_uri(uri)
    if zeroconf and not zeroconf_name:
        zeroconf_name = f"kws-{socket.gethostname().partition('.')[0]}"[:63]
    with stoppable():
        from kws.server.service import run_until_signal, serving

        detector = build_detector(**detector_settings)
        start_journal(debug)
        server = serving(detector, address, Limits(max_connections, idle_timeout), zeroconf_name)
        asyncio.run(run_until_signal(server, detector.keywords))
