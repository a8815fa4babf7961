"""The real wyoming-satellite between a microphone, `kws serve` and a stand-in for Home Assistant."""

import asyncio
import socket

import pytest
from wyoming.client import AsyncClient
from wyoming.event import Event

from support.commands import Running
from support.environments import install, isolated
from support.pulse import wait_until
from support.wyoming_client import pcm

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def satellite(tmp_path_factory):
    return [install(tmp_path_factory.mktemp("satellite"), "wyoming-satellite"), "-m", "wyoming_satellite"]


def test_a_satellite_wakes_and_follows_a_changed_list(satellite, tmp_path):
    (listed := tmp_path / "keywords.txt").write_text("hey computer\nsmart mirror\n")
    (fed := tmp_path / "microphone.raw").touch()
    with socket.create_server(("127.0.0.1", 0)) as free:
        uri = f"tcp://127.0.0.1:{free.getsockname()[1]}"

    async def wake(assistant, *phrases):
        """Say the phrases to a waiting satellite. It must start a pipeline, and stream the rest of the audio."""
        with fed.open("ab") as microphone:
            microphone.write(pcm(*phrases))
        while (await assistant.read_event()).type != "run-pipeline":
            pass
        with fed.open("ab") as microphone:
            microphone.write(bytes(8192))
        while (await assistant.read_event()).type != "audio-chunk":
            pass

    async def resume(assistant, kind, running):
        count = sum("Waiting for wake word" in line for line in running.err)
        await assistant.write_event(Event(kind, {"text": "what time is it"}))
        wait_until(lambda: sum("Waiting for wake word" in line for line in running.err) > count)

    async def scenario(server, running):
        async with asyncio.timeout(60), AsyncClient.from_uri(uri) as assistant:
            await resume(assistant, "run-satellite", running)
            await wake(assistant, "smart mirror", "hey computer")
            listed.write_text("smart mirror\nlights off\n")
            server.wait_for_notice('"lights off"')
            await resume(assistant, "transcript", running)
            await wake(assistant, "hey computer", "lights off")

    with Running("serve", "--keywords-file", listed, "--uri", "tcp://127.0.0.1:0", "--debug") as server:
        server.wait_for_notice("Serving")
        options = ["--uri", uri, "--name", "hall", "--no-zeroconf", "--debug"]
        options += ["--mic-command", f"tail -c +1 -s 0.05 -f {fed}", "--wake-uri", server.err[-1].split()[-1]]
        options += ["--wake-word-name", "hey_computer", "--wake-word-name", "lights_off"]
        options += ["--detection-command", "sh -c 'cat; echo'"]
        with Running(*options, program=satellite, env=isolated()) as running:
            running.wait_for_notice("Connected to wake service")
            asyncio.run(scenario(server, running))
            wait_until(lambda: len(running.out) == 2)
        assert running.out == ["hey_computer", "lights_off"]
        assert sum(line.endswith(": connected") for line in server.err) == 1
