"""`kws serve`"""

import asyncio
import socket
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kws.cli.options import build_detector, detector_options, keyword_arguments
from kws.cli.stopping import stoppable
from kws.server.addresses import DEFAULT_URI, Address, parse_uri
from kws.server.journal import start_journal
from kws.server.limits import Limits

if TYPE_CHECKING:
    from kws.server.service import Announcer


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

    Edits to the --keywords-file take effect with no restart.
    """
    address, announce = parse_uri(uri), None
    if zeroconf or zeroconf_name:
        from kws.server.discovery import announced

        announce = partial(announced, name=zeroconf_name or f"kws-{socket.gethostname().partition('.')[0]}"[:63])
    serve(address, Limits(max_connections, idle_timeout), announce, debug, **detector_settings)


def serve(
    address: Address,
    limits: Limits,
    announce: "Announcer | None",
    debug: bool,
    keywords_file: Path | None,
    **detector_settings: Any,
) -> None:
    """Until a signal."""
    with stoppable():
        from kws.server.reloading import KeywordSource
        from kws.server.service import run_until_signal, serving

        source = KeywordSource(partial(build_detector, keywords_file=keywords_file, **detector_settings), keywords_file)
        start_journal(debug)
        asyncio.run(run_until_signal(serving(source, address, limits, announce)))
