"""The Home Assistant add-on: its files, and the image's command against a Supervisor on loopback."""

import asyncio
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from unittest import mock

import pytest
import yaml
from click.testing import CliRunner
from wyoming.audio import AudioStop
from wyoming.info import Describe, Info

from kws import Detector
from kws.integrations import home_assistant
from kws.server.addresses import parse_uri
from support.commands import Running
from support.wyoming_client import chunks, converse, names, pcm

ROOT = Path(__file__).parents[2]
CONFIG = yaml.safe_load((ROOT / "config.yaml").read_text())
DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
COMMAND = json.loads(re.search(r"^CMD (.*)", DOCKERFILE, re.MULTILINE)[1])
TOKEN = "made-up"


class Supervisor(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.send_error(401)
        if self.path != "/discovery" or message["service"] not in CONFIG["discovery"]:
            return self.send_error(403)
        # Home Assistant connects as soon as it is told.
        [reply] = asyncio.run(converse(f"tcp://127.0.0.1:{parse_uri(message['config']['uri']).port}", Describe()))
        self.server.discovered.append((message["config"]["uri"], Info.from_event(reply)))
        self.send_response(200)
        self.end_headers()


@pytest.fixture
def supervisor():
    with HTTPServer(("127.0.0.1", 0), Supervisor) as server:
        server.discovered = []
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def arguments(supervisor, tmp_path):
    def arguments(**options):
        """The image's own, with each place replaced by one of the test's."""
        (path := tmp_path / "options.json").write_text(json.dumps(CONFIG["options"] | options))
        places = {"--options": str(path), "--supervisor": f"127.0.0.1:{supervisor.server_port}"}
        places["--uri"] = "tcp://127.0.0.1:0"
        return [word for flag in COMMAND[3::2] for word in (flag, places[flag])]

    return arguments


def start(arguments, token=TOKEN):
    return Running(*arguments, program=[sys.executable, *COMMAND[1:3]], env=os.environ | {"SUPERVISOR_TOKEN": token})


def heard_by(add_on):
    add_on.wait_for_notice("Serving")
    return names(asyncio.run(converse(add_on.err[-1].split()[-1], *chunks(pcm("hey computer")), AudioStop())))


def test_with_its_default_options_it_is_discovered_hears_and_stops(supervisor, arguments):
    with start(arguments()) as add_on:
        assert heard_by(add_on) == ["hey computer"]
        assert add_on.stop(signal.SIGTERM) == 0
    [(uri, info)] = supervisor.discovered
    assert uri == f"tcp://{socket.gethostname()}:{parse_uri(add_on.err[-1].split()[-1]).port}"
    assert [model.name for model in info.wake[0].models] == ["hey computer"]


def test_phrases_are_text_and_each_has_its_language(supervisor, arguments, tmp_path):
    (listed := tmp_path / "keywords.txt").write_text("de:guten Morgen\n")
    with start(arguments(phrases=["--hola casa", "en:smart mirror"], language="es", keywords_file=str(listed))) as app:
        app.wait_for_notice("Serving")
    assert [model.languages for model in supervisor.discovered[0][1].wake[0].models] == [["es"], ["en"], ["de"]]


def test_the_sensitivity_reaches_the_detector(arguments):
    with mock.patch("kws.server.service.serving") as serving, mock.patch("kws.cli.commands.serve.start_journal"):
        serving.return_value.__aenter__.side_effect = KeyboardInterrupt
        CliRunner().invoke(home_assistant.main, arguments(sensitivity=0.8), env={"SUPERVISOR_TOKEN": TOKEN})
    assert (
        serving.call_args.args[0].detector.thresholds.tolist()
        == Detector("hey computer", sensitivity=0.8).thresholds.tolist()
    )


def test_it_serves_when_discovery_is_refused(supervisor, arguments):
    with start(arguments(), token="stale") as add_on:
        assert heard_by(add_on) == ["hey computer"]
    assert "401" in add_on.err[-2] and "stale" not in "".join(add_on.err) and not supervisor.discovered


@pytest.mark.parametrize(
    ("options", "token", "reason"),
    [
        ({"phrases": []}, TOKEN, "at least one keyword"),
        ({"language": "xx"}, TOKEN, "not a language"),
        ({"keywords_file": "no-such-list.txt"}, TOKEN, "cannot be read"),
        ({}, "", "no Supervisor"),
    ],
)
def test_a_bad_start_is_explained_and_not_announced(supervisor, arguments, options, token, reason):
    result = CliRunner().invoke(home_assistant.main, arguments(**options), env={"SUPERVISOR_TOKEN": token})
    assert result.exit_code and reason in result.stderr and not supervisor.discovered


def test_its_files_agree_with_each_other_and_with_the_project():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    assert CONFIG["version"] == project["project"]["version"]
    texts = yaml.safe_load((ROOT / "translations/en.yaml").read_text())
    assert texts["configuration"].keys() == CONFIG["schema"].keys() >= CONFIG["options"].keys()
    assert list(CONFIG["ports"].items()) == [(f"{parse_uri(COMMAND[-1]).port}/tcp", None)]  # not published
    copied = {name for line in re.findall(r"^COPY (.*)", DOCKERFILE, re.MULTILINE) for name in line.split()[:-1]}
    needed = [*project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"], *project["project"]["license-files"]]
    assert copied == {Path(name).parts[0] for name in ("pyproject.toml", project["project"]["readme"], *needed)}


def test_the_supervisor_would_find_no_other_add_on():
    """It takes any file of these names for one."""
    names = [f":(glob)**/config.{suffix}" for suffix in ("yaml", "yml", "json")]
    assert subprocess.check_output(["git", "ls-files", *names], cwd=ROOT, text=True).split() == ["config.yaml"]
