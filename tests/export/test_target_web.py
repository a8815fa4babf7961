"""The web target in headless Chromium, with a file for a microphone."""

import os
import shutil
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

from kws import Detector
from kws_export.targets import web_runtime
from kws_runtime.trigger import Trigger
from support.exports import HOSTILE_NAME, contents, enrolled, export, jumpy_scores, speech
from support.speech import say, write_wav
from support.tools import require, require_programs

CHROMIUM_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *("--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"),
)


@contextmanager
def served(folder):
    """Yields the address, and a list that grows by each request's first line."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.requestline)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    is_at_hand = {"KWS_WEB_RUNTIME", "CI"} & os.environ.keys() or web_runtime.cached_archive().is_file()
    require(is_at_hand, "onnxruntime-web: run `kws export --target web` once, or set KWS_WEB_RUNTIME")
    folder = tmp_path_factory.mktemp("web")
    keywords = [enrolled(folder, HOSTILE_NAME, "hey computer"), "smart mirror"]
    export(*keywords, "--target", "web", "-o", folder / "site")
    with served(folder / "site") as (address, requests):
        yield address, requests, Detector(keywords), folder / "site"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    require_programs("chromium", "chromedriver")
    samples = say("hey computer", "smart mirror", sample_rate=48000)
    microphone = write_wav(tmp_path_factory.mktemp("microphone") / "speech.wav", samples, 48000)
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in (*CHROMIUM_FLAGS, *as_root, f"--use-file-for-fake-audio-capture={microphone}"):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        driver.set_script_timeout(120)
        yield driver


def texts(browser, selector):
    return [element.get_attribute("textContent") for element in browser.find_elements("css selector", selector)]


def wait_for(browser, condition):
    WebDriverWait(browser, 90).until(lambda _: condition())


def open_page(browser, address):
    browser.get(address)
    wait_for(browser, lambda: "Ready" in texts(browser, "#status")[0])


def test_the_page_hears_a_microphone_at_48_khz_and_sends_nothing(site, browser, tmp_path):
    address, requests, detector, _ = site
    requests.clear()
    open_page(browser, address)
    # A context takes the speakers' rate. This gives it the usual one on a machine that has none.
    browser.execute_script("AudioContext = class extends AudioContext { constructor() { super({sampleRate: 48000}) } }")
    browser.find_element("id", "toggle").click()
    wait_for(browser, lambda: set(texts(browser, "li span:nth-child(2)")) == set(detector.keywords))
    browser.save_screenshot(tmp_path / "page.png")
    assert texts(browser, "#status") == ["Listening at 48000 Hz."]
    assert texts(browser, "section h2") == [HOSTILE_NAME, "smart mirror"]
    assert not browser.find_elements("css selector", "body script, b")
    browser.find_element("id", "toggle").click()
    assert texts(browser, "#status") == ["Stopped."]
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []
    own_files = {"/", *(f"/{path.name}" for path in site[3].iterdir())}
    assert requests and all(line.split()[0] == "GET" and line.split()[1] in own_files for line in requests)


def test_the_module_gives_pythons_scores_and_detections(site, browser):
    address, _, detector, _ = site
    open_page(browser, address)
    script = """
        const detector = await (await import("./kws.js")).Detector.load(), [audio] = arguments, calls = [];
        for (let at = 0; at < audio.length; at += 777) calls.push(detector.track(audio.slice(at, at + 777)));
        return (await Promise.all(calls)).flat().map(({scores, detection}) => [[...scores], detection]);
    """
    frames = browser.execute_script(script, speech().tolist())
    scores, detections = detector.clone().track(speech())
    assert np.array([row for row, _ in frames]) == pytest.approx(scores, abs=0.05)
    assert [(found["keyword"], found["time"]) for _, found in frames if found] == [d[:2] for d in detections] != []


def test_the_trigger_matches_pythons(site, browser):
    address, _, detector, _ = site
    open_page(browser, address)
    script = """
        const {Trigger} = await import("./trigger.js");
        const trigger = new Trigger(await (await fetch("model.json")).json(), [0.5, 0.7]);
        return arguments[0].map((scores) => trigger.update(scores));
    """
    scores, trigger = (
        jumpy_scores(1, 5000, 2),
        Trigger(detector.keywords, np.float32([0.5, 0.7]), detector.frame_seconds),
    )
    expected = [trigger.update(frame, row) for frame, row in enumerate(scores, 1)]
    assert browser.execute_script(script, scores.tolist()) == [event and event._asdict() for event in expected]
    assert sum(map(bool, expected)) > 100


@pytest.mark.parametrize("rate", [16000, 44100, 48000])
def test_resampling_keeps_speech_and_removes_what_would_alias(site, browser, rate):
    open_page(browser, site[0])
    script = """
        const [rate, frequency] = arguments, samples = [];
        const context = new OfflineAudioContext(1, rate, rate);
        await context.audioWorklet.addModule("capture.js");
        const capture = new AudioWorkletNode(context, "capture", {processorOptions: {wantedRate: 16000}});
        const buffer = context.createBuffer(1, rate, rate);
        buffer.getChannelData(0).forEach((_, at, wave) => wave[at] = Math.sin(2 * Math.PI * frequency * at / rate));
        const tone = new AudioBufferSourceNode(context, {buffer});
        tone.connect(capture).connect(context.destination);
        tone.start();
        context.startRendering();
        await new Promise((done) => capture.port.onmessage = ({data}) => samples.push(...data) >= 9600 && done());
        return samples.slice(1600, 9600);
    """
    for frequency in (440, 7000):
        amplitudes = abs(np.fft.rfft(browser.execute_script(script, rate, frequency))) / 4000
        assert amplitudes[frequency // 2] == pytest.approx(1, abs=0.02)
        assert np.delete(amplitudes, frequency // 2).max() < 0.01
    if rate > 16000:
        assert np.abs(browser.execute_script(script, rate, 9000)).max() < 0.01


def test_a_blocked_microphone_and_a_page_opened_as_a_file_say_what_to_do(site, browser):
    open_page(browser, site[0])
    browser.execute_script(
        "navigator.mediaDevices.getUserMedia = () => Promise.reject(new DOMException('', 'NotAllowedError'))"
    )
    browser.find_element("id", "toggle").click()
    wait_for(browser, lambda: "Allow it" in texts(browser, "#status")[0])
    browser.get((site[3] / "index.html").as_uri())
    assert "needs a web server" in texts(browser, "#status")[0]
    browser.get_log("browser")


def test_a_wrong_download_or_folder_is_refused(tmp_path, monkeypatch):
    archive = tmp_path / "registry" / "onnxruntime-web" / "-" / web_runtime.ARCHIVE
    archive.parent.mkdir(parents=True)
    archive.write_bytes(b"something else")
    monkeypatch.setattr(web_runtime, "cached_archive", lambda: tmp_path / "cache" / web_runtime.ARCHIVE)
    monkeypatch.delenv("KWS_WEB_RUNTIME", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    options, before = ["hey computer", "--target", "web", "-o", tmp_path / "site"], contents(tmp_path)
    with served(tmp_path / "registry") as (address, _):
        monkeypatch.setenv("NPM_CONFIG_REGISTRY", address)
        assert "checksum" in export(*options, succeeds=False)
    assert "has no dist" in export(*options, "--web-runtime", tmp_path, succeeds=False)
    assert contents(tmp_path) == before
