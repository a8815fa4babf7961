"""The server follows its keywords file."""

import asyncio
import logging
import os
from functools import partial
from pathlib import Path

import pytest
from wyoming.client import AsyncClient
from wyoming.info import Describe, Info
from wyoming.wake import Detect

from kws.cli.options import build_detector
from kws.server import reloading
from support.commands import Running
from support.wyoming_client import chunks, converse, detector, exchange, hears, names, pcm, run

LISTED = "hey computer\nsmart mirror\n"


@pytest.fixture
def path(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(reloading, "POLL_SECONDS", 0.01)
    caplog.set_level(logging.INFO)
    (path := tmp_path / "keywords.txt").write_text(LISTED)
    return path


@pytest.fixture
def source(path):
    return reloading.KeywordSource(partial(build_detector, [], path), path)


@pytest.fixture
def edit(path, caplog):
    async def edit(text):
        """Write the file, or remove it, and return what the server logs about that."""
        caplog.clear()
        path.unlink() if text is None else path.write_bytes(text.encode(errors="surrogateescape"))
        while not caplog.messages:
            await asyncio.sleep(0.01)
        return caplog.messages[0]

    return edit


async def offered(uri):
    return [model.name for model in Info.from_event((await converse(uri, Describe()))[0]).wake[0].models]


@pytest.mark.parametrize("asked", [None, ["hey_computer", "lights_off"]])
def test_a_client_in_mid_phrase_gets_the_new_list_and_loses_nothing(source, edit, asked):
    audio = pcm("hey computer", "smart mirror", "lights off", "lights on")
    expected = detector(("hey computer", "lights off", "lights on")).clone().process(audio)
    cut = round((expected[0].start + expected[0].end) * 8000) * 2

    async def scenario(uri):
        async with AsyncClient.from_uri(uri) as client:
            assert await exchange(client, Detect(asked), *chunks(audio[:cut])) == []
            assert '"lights off"' in await edit("lights off\nlights on\nhey computer\n")
            assert await offered(uri) == ["lights off", "lights on", "hey computer"]
            return await exchange(client, *chunks(audio[cut:]))

    replies = run(scenario, source)
    assert names(replies)[:2] == (asked or ["hey computer", "lights off"])
    assert set(names(replies)[2:]) <= set(asked) if asked else names(replies)[2:] == ["lights on"]
    assert replies[0].data["timestamp"] == round(expected[0].time * 1000)


def test_a_changed_sensitivity_is_taken_up(source, edit):
    before = source.detector.thresholds
    run(lambda _: edit("hey computer, 0.9\nsmart mirror\n"), source)
    assert source.detector.thresholds[0] < before[0] and source.detector.thresholds[1] == before[1]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "lists no keywords"),
        (LISTED[:-4], "cut short"),
        ('lights off\n"yes, ple', "quote"),
        ("lights off, 7\n", "line 1"),
        ("lights off\nmissing.kws\n", "no keyword file"),
        ("caf\udcc3", "not UTF-8"),
        (None, "cannot be read"),
    ],
)
def test_a_bad_edit_is_logged_and_the_old_list_stays_until_a_good_one(source, edit, text, reason):
    async def scenario(uri):
        async with AsyncClient.from_uri(uri) as client:
            message = await edit(text)
            assert reason in message and "stay as they were" in message
            assert await hears(client, "smart mirror")
            await edit("hey computer")  # a last line may lack its end
            assert await offered(uri) == ["hey computer"]

    run(scenario, source)


def test_a_list_that_changes_while_it_loads_is_never_served(path, edit):
    def load():
        loaded = build_detector([], path)
        if loaded.keywords == ("lights",):
            path.write_text("lights off\n")
        return loaded

    assert '"lights off"' in run(lambda _: edit("lights"), reloading.KeywordSource(load, path))


def test_a_client_whose_only_keyword_goes_is_told(source, edit):
    async def scenario(uri):
        async with AsyncClient.from_uri(uri) as left, AsyncClient.from_uri(uri) as moving:
            for client in (left, moving):
                await exchange(client, Detect(["smart mirror"]), *chunks(bytes(4000)))
            await edit("hey computer\n")
            assert names(await exchange(left, *chunks(bytes(2000)))) == ["unknown-keyword"]
            await exchange(moving, Detect(["hey computer"]))
            assert await hears(moving)

    run(scenario, source)


def test_a_keyword_removed_just_as_it_ends_does_not_fire(source, edit):
    audio = pcm("smart mirror")
    cut = round(source.detector.clone().process(audio)[0].time * 16000) * 2

    async def scenario(uri):
        async with AsyncClient.from_uri(uri) as client:
            assert await exchange(client, *chunks(audio[: cut - 2])) == []
            await edit("hey computer\n")
            return await exchange(client, *chunks(audio[cut - 2 :]))

    assert run(scenario, source) == []


def test_a_list_may_come_through_a_pipe():
    reading, writing = os.pipe()
    os.write(writing, LISTED.encode())
    os.close(writing)
    path = Path(f"/dev/fd/{reading}")
    source = reloading.KeywordSource(partial(build_detector, [], path), path)
    os.close(reading)
    assert run(offered, source) == LISTED.splitlines()


@pytest.mark.slow
def test_the_command_follows_a_replaced_file_and_keeps_its_arguments(path):
    with Running("serve", "lights on", "--keywords-file", path, "--uri", "tcp://127.0.0.1:0") as server:
        server.wait_for_notice("Serving")
        (new := path.with_name("new.txt")).write_text("lights off\n")
        new.replace(path)
        server.wait_for_notice('"lights off"')
        assert asyncio.run(offered(server.err[-1].split()[-1])) == ["lights on", "lights off"]
        assert server.stop() == 0
