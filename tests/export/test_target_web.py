"""The web target in headless Chromium, with a file for a microphone."""

import os
import re
import shutil
import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

from kws import Detector
from kws_export.targets import web_runtime
from kws_export.verify.checking import logits
from support import stored
from support.exports import (
    HOSTILE_NAME,
    RIVALS,
    STEPS_APART,
    assert_same_events,
    contents,
    enrolled,
    events,
    export,
    random_steps,
    speech,
    triggered,
)
from support.speech import say, write_wav
from support.tools import require, require_programs

pytestmark = pytest.mark.slow
CHROMIUM_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *("--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"),
)


@contextmanager
def served(folder, **faults):
    """Yields the address, and a list that grows by each request's first line. `faults` answer for the named files."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            faults.get(self.path[1:], SimpleHTTPRequestHandler.do_GET)(self)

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
    WebDriverWait(browser, 90, 0.1).until(lambda _: condition())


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
    wait_for(browser, lambda: set(texts(browser, "td:nth-child(2)")) == set(detector.keywords))
    browser.save_screenshot(tmp_path / "page.png")
    assert texts(browser, "#status") == ["Listening at 48000 Hz."]
    assert texts(browser, "section h2") == [HOSTILE_NAME, "smart mirror"]
    assert not browser.find_elements("css selector", "body script, b")
    browser.find_element("id", "toggle").click()
    assert texts(browser, "#status") == ["Stopped."]
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []
    own_files = {"/", *(f"/{path.name}" for path in site[3].iterdir())}
    assert requests and all(line.split()[0] == "GET" and line.split()[1] in own_files for line in requests)


def tracked(browser, folder, samples):
    """Each step's scores, and all the detections, when the module is given small chunks without waiting."""
    script = """
        const detector = await (await import("./kws.js")).Detector.load(), [audio] = arguments, calls = [];
        for (let at = 0; at < audio.length; at += 777) calls.push(detector.track(audio.slice(at, at + 777)));
        const last = detector.flush(), steps = (await Promise.all(calls)).flat();
        return [steps.map(({scores}) => [...scores]), [...steps.flatMap(({detections}) => detections), ...await last]];
    """
    with served(folder) as (address, _):
        open_page(browser, address)
        return browser.execute_script(script, samples.tolist())


@pytest.mark.parametrize("frame_ms", [40, 360])
def test_the_module_gives_pythons_scores_and_detections(site, browser, tmp_path, frame_ms):
    export(*RIVALS, "--target", "web", "--frame-ms", frame_ms, "-o", tmp_path)
    samples = np.concatenate([speech(), say("lights on", "lights off", pause=0)])
    scores, found = tracked(browser, tmp_path, samples)
    expected = Detector(RIVALS).scores(samples)
    assert len(expected) - len(scores) < frame_ms / 40
    assert logits(np.array(scores)) == pytest.approx(logits(expected[: len(scores)]), abs=1)
    assert_same_events(found, events(Detector(RIVALS), samples), STEPS_APART)


def test_a_stored_file_gives_its_events(site, browser, tmp_path):
    export(stored.unpack(tmp_path) / "int8-360ms.onnx", "--target", "web", "-o", tmp_path / "site")
    _, found = tracked(browser, tmp_path / "site", stored.speech() / 32768)
    expected = [(keyword, pytest.approx(time)) for keyword, time, _ in stored.EVENTS["int8-360ms.onnx"]["0.5"]]
    assert [(event["keyword"], event["time"]) for event in found] == expected


def test_the_trigger_matches_pythons(site, browser, tmp_path):
    export(*RIVALS, "--target", "web", "--model", "tiny", "-s", "hey=0.3", "-o", tmp_path)
    script = """
        const {Trigger} = await import("./trigger.js"), settings = await (await fetch("model.json")).json();
        const trigger = new Trigger(settings, settings.thresholds), [scores, ages] = arguments;
        return [...scores.flatMap((row, step) => trigger.update(row, ages[step])), ...trigger.fire()];
    """
    with served(tmp_path) as (address, _):
        open_page(browser, address)
        for seed in range(5):
            steps = random_steps(seed, 3000, len(RIVALS))
            expected = triggered(Detector(RIVALS, model="tiny", sensitivity={"hey": 0.3}), *steps)
            assert browser.execute_script(script, *(part.tolist() for part in steps)) == [e._asdict() for e in expected]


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


def answer(content, length=None):
    def send(handler):
        handler.send_response(200)
        handler.send_header("Content-Length", length or len(content))
        handler.send_header("Content-Type", handler.guess_type(handler.path))
        handler.end_headers()
        handler.wfile.write(content)

    return send


@pytest.mark.parametrize(
    ("name", "fault", "cause"),
    [
        ("trigger.js", 404, "trigger.js is missing"),
        ("page.js", 404, "page.js is missing"),
        ("capture.js", 404, "capture.js is missing"),
        ("download.js", 404, "download.js"),
        ("kws.js", 503, "answered 503 for kws.js"),
        ("model.onnx", 503, "answered 503 for model.onnx"),
        ("model.onnx", lambda whole: answer(whole[:-9000]), "model.onnx is damaged"),
        ("model.onnx", lambda whole: answer(whole[:9000] + bytes(4096) + whole[13096:]), "model.onnx is damaged"),
        ("model.json", lambda whole: answer(b"<!doctype html>"), "model.json is damaged"),
        ("onnxruntime.wasm", lambda whole: answer(whole[:9000], len(whole)), "failed while loading onnxruntime.wasm"),
    ],
)
def test_a_failed_load_gives_its_cause(site, browser, name, fault, cause):
    send = fault((site[3] / name).read_bytes()) if callable(fault) else lambda handler: handler.send_error(fault)
    with served(site[3], **{name: send}) as (address, _):
        browser.get(address)
        wait_for(browser, lambda: "Loading" not in texts(browser, "#status")[0])
        assert cause in texts(browser, "#status")[0]
        assert not browser.find_element("id", "progress").is_displayed()
    browser.get_log("browser")


def test_a_slow_load_shows_its_progress(site, browser):
    whole, released = (site[3] / "onnxruntime.wasm").read_bytes(), threading.Event()

    def stall(handler):
        answer(whole[: len(whole) // 2], len(whole))(handler)
        released.wait(90)
        handler.wfile.write(whole[len(whole) // 2 :])

    with served(site[3], **{"onnxruntime.wasm": stall}) as (address, _):
        browser.get(address)
        progress = browser.find_element("id", "progress")
        wait_for(browser, lambda: 0.4 < progress.get_property("value") < 0.6)
        assert progress.is_displayed() and texts(browser, "#status") == ["Loading the model…"]
        released.set()
        wait_for(browser, lambda: "Ready" in texts(browser, "#status")[0])


def test_a_new_export_is_not_hidden_by_the_cache(site, browser, tmp_path):
    def make_old(seconds):
        # Browsers keep an old file without asking, and a server says that a still older one is "not modified".
        for path in tmp_path.iterdir():
            os.utime(path, (time.time() - seconds,) * 2)

    shutil.copytree(site[3], tmp_path, dirs_exist_ok=True)
    make_old(1e6)
    with served(tmp_path) as (address, requests):
        open_page(browser, address)
        export("lights off", "--target", "web", "-o", tmp_path)
        with (tmp_path / "trigger.js").open("a") as script:
            script.write("document.title = 'newer';")
        make_old(2e6)
        browser.refresh()
        wait_for(browser, lambda: "Ready" in texts(browser, "#status")[0])
        assert (texts(browser, "section h2"), browser.title) == (["lights off"], "newer")
        start_by_hand(browser)
        feed(browser, say("lights off"))
        wait_for(browser, lambda: texts(browser, "td:nth-child(2)") == ["lights off"])
        assert sum("onnxruntime.wasm" in line for line in requests) == 1
    assert "Permission is hereby granted" in (tmp_path / "onnxruntime.LICENSE.txt").read_text()


def start_by_hand(browser):
    """Starts listening with the microphone cut off, so that the page hears only what `feed` gives it."""
    browser.execute_script("""
        MediaStreamAudioSourceNode.prototype.connect = function (node) {
            Object.assign(window, {capture: node, stream: this.mediaStream});
            return {connect() {}};
        };
    """)
    browser.find_element("id", "toggle").click()
    wait_for(browser, lambda: "Listening" in texts(browser, "#status")[0])


def feed(browser, samples):
    script = """
        const [audio] = arguments;
        for (let at = 0; at < audio.length; at += 320) {
            capture.port.onmessage({data: Float32Array.from(audio.slice(at, at + 320))});
        }
    """
    browser.execute_script(script, samples.tolist())


def test_a_keyword_just_before_the_end_is_listed_at_the_clocks_time(site, browser):
    detector, samples = site[2].clone(), say("smart mirror")
    samples = samples[: round(detector.clone().process(samples)[0].time * 16000) - 1]
    assert not detector.process(samples) and detector.flush()
    open_page(browser, site[0])
    endings = {10: "toggle.click()", 20: "stream.getAudioTracks()[0].onended()"}
    for count, (minute, ending) in enumerate(endings.items(), 1):
        browser.execute_script(
            f"Date = class extends Date {{ constructor() {{ super(); this.setMinutes({minute}) }} }}"
        )
        start_by_hand(browser)
        feed(browser, samples)
        browser.execute_script(ending)
        wait_for(browser, lambda count=count: texts(browser, "td:nth-child(2)") == ["smart mirror"] * count)
    assert texts(browser, "th") == ["Time", "Keyword", "Score", "Said, s"]
    start, end = map(float, texts(browser, "td:last-child")[0].split("\u2013"))
    assert 0.8 < start < end - 0.4 < len(samples) / 16000
    assert [re.findall(r"\d+", text)[1] for text in texts(browser, "td:first-child")] == ["20", "10"]

    script = """
        const detector = await (await import("./kws.js")).Detector.load();
        detector.process(arguments[0]);
        return (await detector.flush()).map(({time}) => time);
    """
    assert browser.execute_script(script, samples.tolist()) == [len(samples) / 16000]


def test_the_meter_follows_the_level_and_names_a_muted_microphone(site, browser):
    open_page(browser, site[0])
    start_by_hand(browser)
    meter = browser.find_element("id", "level")
    for samples, decibels, is_muted in [
        (np.full(640, -0.1), -20, False),
        (np.zeros(64000), -70, True),
        (np.full(640, 0.001), -60, False),
    ]:
        feed(browser, samples)
        assert meter.is_displayed() and meter.get_property("value") == pytest.approx(decibels, abs=0.01)
        assert ("muted" in texts(browser, "#silence")[0]) == is_muted


@pytest.mark.parametrize("width", [320, 360, 900])
def test_the_button_keeps_its_place_and_the_keyboards_focus(site, browser, width):
    screen = {"width": width, "height": 640, "deviceScaleFactor": 1, "mobile": width < 500}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    open_page(browser, site[0])
    button = browser.find_element("id", "toggle")
    place = button.rect
    for keys, status in [(Keys.TAB + Keys.ENTER, "Listening"), (Keys.SPACE, "Stopped")]:
        webdriver.ActionChains(browser).send_keys(keys).perform()
        wait_for(browser, lambda status=status: status in texts(browser, "#status")[0])
        assert (browser.switch_to.active_element, button.rect) == (button, place)
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_audio_that_never_starts_gives_a_message_and_frees_the_microphone(site, browser):
    open_page(browser, site[0])
    browser.execute_script("""
        AudioContext.prototype.resume = () => new Promise(() => {});  // as in Firefox with no output
        const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
        navigator.mediaDevices.getUserMedia = async (wishes) => (window.stream = await open(wishes));
    """)
    browser.find_element("id", "toggle").click()
    wait_for(browser, lambda: "did not start" in texts(browser, "#status")[0])
    assert browser.execute_script("return stream.getTracks().map((track) => track.readyState)") == ["ended"]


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
