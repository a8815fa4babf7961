"""`kws serve` as a process: addresses, signals and discovery."""

import asyncio
import configparser
import shlex
import signal
import socket
import tempfile
from pathlib import Path
from unittest import mock

import pytest
import zeroconf
from click.testing import CliRunner
from wyoming.client import AsyncClient
from wyoming.info import Describe
from wyoming.wake import Detect

from kws.cli.commands.serve import command
from kws.cli.main import main
from kws.server.addresses import Tcp, format_uri, parse_uri
from kws.server.discovery import announced
from kws.server.limits import Limits
from kws.server.service import serving
from kws_runtime.errors import KwsError
from support.commands import Running
from support.wyoming_client import converse, hears, names, source


@pytest.fixture
def socket_path():
    # pytest's own folders can be too long for a socket's name.
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "kws.sock")


@pytest.fixture
def responder(monkeypatch):
    """Stands in for the network, so that nothing is multicast."""
    responder, sockets = mock.AsyncMock(), mock.Mock(inet_aton=socket.inet_aton)
    sockets.socket().getsockname.return_value = ("192.0.2.7", 0)
    monkeypatch.setattr("wyoming.zeroconf.AsyncZeroconf", lambda: responder)
    monkeypatch.setattr("wyoming.zeroconf.socket", sockets)
    return responder


async def enter(context):
    async with context:
        pass


@pytest.mark.parametrize(("scheme", "number"), [("tcp", signal.SIGINT), ("unix", signal.SIGTERM)])
def test_serves_until_a_signal_with_a_client_connected(scheme, number, socket_path):
    async def scenario(server, uri):
        for _ in range(3):
            assert names(await converse(uri, Detect(["lights off"]))) == ["unknown-keyword"]
        async with AsyncClient.from_uri(uri) as client:
            assert await hears(client)
            assert server.stop(number) == 0
            assert await client.read_event() is None

    uri = "tcp://127.0.0.1:0" if scheme == "tcp" else f"unix://{socket_path}"
    with Running("serve", "hey computer", "--uri", uri) as server:
        server.wait_for_notice("Serving")
        asyncio.run(scenario(server, server.err[-1].split()[-1]))
    assert sum("no keyword named 'lights off'" in line for line in server.err) in (1, 2)  # 2 if a period ends
    assert not socket_path.exists()


def test_the_default_is_loopback_with_no_announcement():
    options = command.make_context("serve", ["hey computer"]).params
    assert parse_uri(options["uri"]) == ("127.0.0.1", 10400)
    assert not options["zeroconf"]
    assert not options["zeroconf_name"]


@pytest.mark.parametrize("uri", ["tcp://127.0.0.1:1", "tcp://[::1]:10400", "unix:///run/a b.sock", "unix://here.sock"])
def test_uris(uri):
    assert format_uri(parse_uri(uri)) == uri


@pytest.mark.parametrize(
    "uri", ["", "10400", "localhost:1", "tcp://:1", "tcp://a:b", "tcp://a:99999", "tcp://[", "tcp://a..b", "unix://"]
)
def test_bad_uris(uri):
    with pytest.raises(KwsError, match="Use one like"):
        parse_uri(uri)


@pytest.mark.parametrize("scheme", ["tcp", "unix"])
def test_a_running_servers_address_is_not_taken_from_it(scheme, socket_path):
    async def scenario():
        async with serving(source(), Tcp("127.0.0.1", 0) if scheme == "tcp" else socket_path, Limits()) as bound:
            with pytest.raises(KwsError, match="already in use"):
                await enter(serving(source(), bound, Limits()))
            return await converse(format_uri(bound), Describe())

    assert names(asyncio.run(scenario())) == ["info"]


def test_a_socket_left_by_a_crash_is_replaced_and_a_file_is_not(socket_path):
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(socket_path))
    asyncio.run(enter(serving(source(), socket_path, Limits())))
    socket_path.write_text("notes")
    with pytest.raises(KwsError, match="Cannot listen"):
        asyncio.run(enter(serving(source(), socket_path, Limits())))
    assert socket_path.read_text() == "notes"


@pytest.mark.parametrize(("host", "expected"), [("0.0.0.0", "192.0.2.7"), ("192.0.2.9", "192.0.2.9")])
def test_zeroconf_announces_a_reachable_address_and_withdraws_it(responder, host, expected):
    asyncio.run(enter(announced(Tcp(host, 10400), "hall")))
    [service] = responder.async_register_service.await_args.args
    assert (service.name, service.parsed_addresses(), service.port) == ("hall._wyoming._tcp.local.", [expected], 10400)
    responder.async_close.assert_awaited_once()


def test_a_zeroconf_name_that_is_taken(responder):
    responder.async_register_service.side_effect = zeroconf.NonUniqueNameException
    with pytest.raises(KwsError, match="--zeroconf-name"):
        asyncio.run(enter(announced(Tcp("192.0.2.9", 10400), "hall")))


@pytest.mark.parametrize("scheme", ["tcp", "unix"])
def test_zeroconf_refuses_an_address_that_others_cannot_reach(responder, scheme, socket_path):
    uri = "tcp://127.0.0.1:0" if scheme == "tcp" else f"unix://{socket_path}"
    with mock.patch("kws.cli.commands.serve.start_journal"):
        result = CliRunner().invoke(main, ["serve", "--zeroconf", "hey computer", "--uri", uri])
    assert result.exit_code == 1
    assert "other machines can reach" in result.stderr
    assert not responder.mock_calls


def test_the_systemd_unit_gives_valid_options():
    unit = configparser.ConfigParser(strict=False)
    unit.read(Path(__file__).parents[2] / "examples/kws.service")
    _, name, *arguments = shlex.split(unit["Service"]["ExecStart"])
    options = command.make_context(name, arguments).params
    assert (name, options["keywords"]) == ("serve", ("hey computer",))
    assert parse_uri(options["uri"]).host == "127.0.0.1"
