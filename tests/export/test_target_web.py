"""The web target's page and package in headless browsers, with a recording for a microphone."""

import json
import os
import re
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

from kws import Detector
from support.exports import HOSTILE_NAME, enrolled, export
from support.pulse import VirtualMicrophone, wait_until
from support.speech import say, write_wav
from support.tools import require_programs
from support.web import served

pytestmark = pytest.mark.slow
CHROMIUM_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *("--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"),
)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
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
    loaded = {line.split()[1][1:] or "index.html" for line in requests}
    assert "model.wasm" in loaded and sum((site[3] / name).stat().st_size for name in loaded) < 2e6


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
        ("microphone.js", 404, "microphone.js is missing"),
        ("page.js", 404, "page.js is missing"),
        ("capture.js", 404, "capture.js is missing"),
        ("download.js", 404, "download.js"),
        ("kws.js", 503, "answered 503 for kws.js"),
        ("model.wasm", 503, "answered 503 for model.wasm"),
        ("model.wasm", lambda whole: answer(whole[:-9000]), "model.wasm is damaged"),
        ("model.wasm", lambda whole: answer(whole[:9000] + bytes(4096) + whole[13096:]), "model.wasm is damaged"),
        ("model.json", lambda whole: answer(b"<!doctype html>"), "model.json is damaged"),
        ("model.wasm", lambda whole: answer(whole[:9000], len(whole)), "failed while loading model.wasm"),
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
    whole, released = (site[3] / "model.wasm").read_bytes(), threading.Event()

    def stall(handler):
        answer(whole[: len(whole) // 2], len(whole))(handler)
        released.wait(90)
        handler.wfile.write(whole[len(whole) // 2 :])

    with served(site[3], **{"model.wasm": stall}) as (address, _):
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
        open_page(browser, address)
        assert sum("model.wasm" in line for line in requests) == 1
        export("lights off", "--model", "tiny", "-s", 0.7, "--target", "web", "-o", tmp_path)
        with (tmp_path / "kws.js").open("a") as script:
            script.write("document.title = 'newer';")
        make_old(2e6)
        browser.refresh()
        wait_for(browser, lambda: "Ready" in texts(browser, "#status")[0])
        assert (texts(browser, "section h2"), browser.title) == (["lights off"], "newer")
        start_by_hand(browser)
        feed(browser, say("lights off"))
        wait_for(browser, lambda: texts(browser, "td:nth-child(2)") == ["lights off"])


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


def npm(folder, *arguments):
    result = subprocess.run(["npm", *map(str, arguments)], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture(scope="module")
def project(site, tmp_path_factory):
    """A Vite project in TypeScript, with a copy of the package installed as from a registry."""
    require_programs("npm")
    folder = shutil.copytree(Path(__file__).with_name("vite"), tmp_path_factory.mktemp("vite"), dirs_exist_ok=True)
    npm(folder, "install", "--no-audit", "--no-fund", "--install-links", "--ignore-scripts", site[3])
    return folder


def test_the_types_accept_a_program_and_refuse_a_wrong_call(project):
    npm(project, "run", "check")


def assert_it_hears(browser, address):
    browser.get(address)
    wait_for(browser, lambda: texts(browser, "button") != ["Loading"])
    assert texts(browser, "button") == ["Start"]
    browser.find_element("css selector", "button").click()
    wait_for(browser, lambda: "smart mirror" in texts(browser, "output")[0])


def test_a_vite_build_hears_the_microphone(project, browser):
    npm(project, "run", "build")
    with served(project / "dist") as (address, _):
        assert_it_hears(browser, address)


def test_vites_development_server_does_too(project, browser):
    script = """
        import { createServer } from "vite";
        const server = await createServer({logLevel: "error", server: {host: "127.0.0.1", port: 0}});
        console.log((await server.listen()).resolvedUrls.local[0]);
    """
    command = ["node", "--input-type=module", "-e", script]
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert_it_hears(browser, server.stdout.readline().strip())
        finally:
            browser.get("about:blank")
            server.terminate()


# With no names resolved, Firefox can reach only the test's server.
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "media.navigator.permission.disabled": True,
    "media.autoplay.default": 0,
}
# Debian has no driver for Firefox, so the page presses its own button and tells the server what it shows.
REPORTER = b"""
    toggle.click();
    const shown = () => [status, ...document.querySelectorAll("td:nth-child(2)")].map((part) => part.textContent);
    setInterval(() => fetch("shown", {headers: {Shown: encodeURIComponent(JSON.stringify(shown()))}}), 300);
"""


def test_firefox_hears_a_microphone_on_the_page(site, tmp_path):
    require_programs("firefox-esr")
    shown = []

    def note(handler):
        shown[:] = json.loads(unquote(handler.headers["Shown"]))
        answer(b"noted")(handler)

    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in FIREFOX_PREFERENCES.items())
    (tmp_path / "user.js").write_text("".join(lines))
    page = {"page.js": answer((site[3] / "page.js").read_bytes() + REPORTER), "shown": note}
    with VirtualMicrophone() as microphone, served(site[3], **page) as (address, _):
        command = ["firefox-esr", "--headless", "--no-remote", "--profile", tmp_path, address]
        with subprocess.Popen(command, env=microphone.env, start_new_session=True) as firefox:
            try:
                wait_until(lambda: shown and "Opening" not in shown[0], 240)
                assert "Listening" in shown[0]
                # A busy machine drops audio, so the phrases are repeated until both have been heard.
                for _ in range(10):
                    microphone.play(say("hey computer", "smart mirror"))
                    if set(shown[1:]) == set(site[2].keywords):
                        break
                assert set(shown[1:]) == set(site[2].keywords)
            finally:
                os.killpg(firefox.pid, signal.SIGKILL)
