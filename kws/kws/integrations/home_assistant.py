"""The Home Assistant add-on's entry: `kws serve` with the add-on's options, announced to the Supervisor."""

import asyncio
import json
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import click

from kws.cli.commands.serve import serve
from kws.server.addresses import Address, Tcp, format_uri, parse_uri
from kws.server.limits import Limits
from kws_runtime.errors import KwsError
from kws_runtime.files import read_text

PATIENCE_SECONDS = 10

log = logging.getLogger("kws.server.supervisor")


@click.command()
@click.option("--options", "options_file", required=True, type=Path, help="The JSON that the Supervisor writes.")
@click.option("--supervisor", required=True, metavar="HOST[:PORT]")
@click.option("--uri", required=True, metavar="tcp://HOST:PORT")
@click.option("--token", envvar="SUPERVISOR_TOKEN", hidden=True)
def main(options_file: Path, supervisor: str, uri: str, token: str | None) -> None:
    """Run the add-on. The Supervisor has checked its options against config.yaml."""
    if not token:
        raise click.ClickException('There is no Supervisor. Outside Home Assistant OS, run: kws serve "hey computer"')
    try:
        options = json.loads(read_text(options_file))
        serve(
            parse_uri(uri),
            Limits(),
            partial(announced, supervisor=supervisor, token=token),
            options["debug_logging"],
            keywords=options["phrases"],
            keywords_file=Path(options["keywords_file"]) if options.get("keywords_file") else None,
            sensitivity=[str(options["sensitivity"])],
            language=options["language"],
        )
    except KwsError as error:
        raise click.ClickException(str(error)) from None


@asynccontextmanager
async def announced(address: Address, supervisor: str, token: str) -> AsyncIterator[None]:
    """Home Assistant reaches an add-on by its host name. The Supervisor withdraws the message on uninstalling."""
    assert isinstance(address, Tcp)
    uri = format_uri(Tcp(socket.gethostname(), address.port))
    try:
        await asyncio.to_thread(_send_discovery, supervisor, token, uri)
    except (OSError, HTTPException) as error:
        log.warning("Discovery failed: %s. Add the Wyoming Protocol integration yourself, with %s.", error, uri)
    yield


def _send_discovery(supervisor: str, token: str, uri: str) -> None:
    # Unlike urllib, this never hands the token to a proxy or follows a redirect with it.
    with closing(HTTPConnection(supervisor, timeout=PATIENCE_SECONDS)) as connection:
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        connection.request("POST", "/discovery", json.dumps({"service": "wyoming", "config": {"uri": uri}}), headers)
        if (reply := connection.getresponse()).status != 200:
            raise HTTPException(f"the Supervisor answered {reply.status} {reply.reason}")


if __name__ == "__main__":
    main()
