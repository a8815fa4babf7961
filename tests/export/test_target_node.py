"""The web target as a package, in Node."""

import json
import subprocess

import numpy as np
import pytest

from kws import Detector
from kws_export.targets import web_assembly
from kws_export.verify.checking import logits
from kws_runtime.errors import ModelError
from support import stored
from support.exports import RIVALS, STEPS_APART, assert_same_events, events, export, speech
from support.speech import say, to_int16
from support.tools import require_programs

pytestmark = pytest.mark.slow
# Each frame's scores, and all the detections, from small chunks that are not awaited.
TRACKED = """
    const calls = [];
    for (let at = 0; at < audio.length; at += 777) calls.push(detector.track(audio.slice(at, at + 777)));
    const last = detector.flush(), frames = (await Promise.all(calls)).flat();
    return [frames.map(({scores}) => [...scores]), [...frames.flatMap(({detections}) => detections), ...await last]];
"""


def in_node(folder, body, samples=()):
    """What `body` returns, given `detector` and `audio`."""
    require_programs("node")
    script = f"""
        import {{ json }} from "node:stream/consumers";
        import {{ Detector }} from "kws-detector";
        const [detector, audio] = [await Detector.load(), await json(process.stdin)];
        console.log(JSON.stringify(await (async () => {{ {body} }})()));
    """
    command, audio = ["node", "--input-type=module", "-e", script], json.dumps(np.asarray(samples).tolist())
    return json.loads(subprocess.check_output(command, cwd=folder, input=audio, text=True))


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a package #")
    export(*RIVALS, "--target", "web", "-o", folder)
    return folder


def assert_as_in_python(folder, detector, steps):
    samples = np.concatenate([speech(), to_int16(say("lights on", "lights off", pause=0)) / np.float32(32768)])
    scores, found = in_node(folder, TRACKED, samples)
    expected = detector.clone().scores(samples)[steps - 1 :: steps]
    assert logits(np.array(scores)) == pytest.approx(logits(expected), abs=1)
    assert_same_events(found, events(detector, samples), STEPS_APART)


def test_it_gives_pythons_scores_and_detections(package):
    assert_as_in_python(package, Detector(RIVALS), 1)


def test_so_does_a_long_frame_and_the_old_runtime_option_is_harmless(tmp_path):
    export(*RIVALS, "--target", "web", "--frame-ms", 360, "--web-runtime", "gone", "-o", tmp_path)
    assert_as_in_python(tmp_path, Detector(RIVALS), 9)


def test_a_stored_file_gives_its_events(tmp_path):
    export(stored.unpack(tmp_path) / "int8-360ms.onnx", "--target", "web", "-o", tmp_path / "site")
    _, found = in_node(tmp_path / "site", TRACKED, stored.speech() / 32768)
    expected = [(keyword, pytest.approx(time)) for keyword, time, _ in stored.EVENTS["int8-360ms.onnx"]["0.5"]]
    assert [(event["keyword"], event["time"]) for event in found] == expected


def test_streams_are_apart_and_take_16_bits_thresholds_and_a_reset(package):
    script = """
        const other = await Detector.load(), whole = Int16Array.from(audio, (sample) => sample * 32768);
        other.thresholds[other.keywords.indexOf("smart mirror")] = 1;
        await detector.process(whole.subarray(0, 12345));
        await detector.reset();
        return Promise.all([detector.process(whole), other.process(audio)]);
    """
    found, other = in_node(package, script, speech())
    assert [event["keyword"] for event in found] == ["hey computer", "smart mirror"] and other == found[:1]


def test_loud_audio_clips_and_bad_audio_is_refused(package):
    script = """
        const scores = async (gain) => (await Detector.load()).track(audio.map((x) => Math.sign(x) * gain));
        const bad = [[0, NaN], [0, 3000], Buffer.alloc(4), new ArrayBuffer(4), undefined];
        const errors = await Promise.all(bad.map((samples) => detector.process(samples).catch(({name}) => name)));
        return [await scores(1), await scores(2.1), errors];
    """
    full, louder, errors = in_node(package, script, speech()[:24000])
    assert full == louder and errors == ["RangeError", "RangeError", "TypeError", "TypeError", "TypeError"]


def test_a_call_that_javascript_does_not_provide_fails_the_build(monkeypatch, tmp_path):
    (tmp_path / "imports.h").touch()
    monkeypatch.setattr(web_assembly, "GLUE", tmp_path)
    source = b'float sinf(float); __attribute__((export_name("f"))) float f(float x) { return sinf(x); }'
    with pytest.raises(ModelError, match="undefined symbol: sinf"):
        web_assembly.compiled({"a.c": source})
