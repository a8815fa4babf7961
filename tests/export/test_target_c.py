"""The c target, compiled for this machine and for a bare Cortex-M4."""

import ctypes
import re
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper

from kws import Detector
from kws_export.passes.graphs import float_value
from kws_export.targets import arena, c_library
from kws_runtime.trigger import Trigger
from support.exports import HOSTILE_NAME, KEYWORDS, contents, enrolled, export, jumpy_scores, speech
from support.speech import say, to_int16
from support.tools import require_programs

STRICT = "-O1 -Wall -Wextra -pedantic -Werror"
SENSITIVITY = 0.7  # so that the tiny model hears every clip with room to spare


def make(folder, *arguments):
    result = subprocess.run(["make", "-s", *arguments], cwd=folder, capture_output=True, encoding="utf-8", timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def demo(folder, samples):
    printed = subprocess.run([folder / "kws_demo"], input=to_int16(samples).tobytes(), capture_output=True, check=True)
    return [line.split("\t") for line in printed.stdout.decode().splitlines()]


def assert_same(lines, detector, samples, unit=1):
    expected = detector.process(to_int16(samples)) + detector.flush()
    assert expected and [keyword for _, keyword, _ in lines] == [detection.keyword for detection in expected]
    assert [float(time) * unit for time, _, _ in lines] == pytest.approx([d.time for d in expected], abs=0.006)
    assert [float(score) * unit for _, _, score in lines] == pytest.approx([d.score for d in expected], abs=0.05)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """An export of the tiny model with a hostile name, and the detector that it should match."""
    require_programs("cc", "make")
    folder = tmp_path_factory.mktemp("c")
    keywords = [enrolled(folder, HOSTILE_NAME, "hey computer"), "smart mirror"]
    printed = export(*keywords, "--model", "tiny", "-s", SENSITIVITY, "--target", "c", "-o", folder / "out")
    assert "matches the reference" in printed
    make(folder / "out", f"CFLAGS={STRICT} -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all")
    return folder / "out", Detector(keywords, model="tiny", sensitivity=SENSITIVITY)


def test_the_demo_gives_pythons_detections_with_names_intact(tiny):
    folder, detector = tiny
    lines = demo(folder, speech())
    assert_same(lines, detector, speech())
    assert lines[0][1] == HOSTILE_NAME


def test_a_phrase_at_the_very_end_and_digital_silence(tiny):
    folder, detector = tiny
    samples = np.concatenate([np.zeros(16000, np.float32), say("hey computer", pause=0)])
    assert_same(demo(folder, samples), detector, samples)
    assert demo(folder, np.zeros(0)) == []


def test_float_weights_and_a_merged_file(tmp_path):
    require_programs("cc", "make")
    export("smart mirror", "--model", "tiny", "-o", tmp_path / "mirror.onnx")
    options = ["hey computer", tmp_path / "mirror.onnx", "--model", "tiny", "-s", SENSITIVITY, "--float"]
    export(*options, "--target", "c", "-o", tmp_path / "out")
    export(*options, "-o", tmp_path / "float.onnx")
    make(tmp_path / "out", "CFLAGS=-O0")
    assert_same(demo(tmp_path / "out", speech()), Detector(tmp_path / "float.onnx"), speech())


def test_it_fits_and_runs_on_a_bare_cortex_m4(tiny):
    require_programs("arm-none-eabi-gcc", "qemu-system-arm")
    folder, detector = tiny
    to_int16(speech()).tofile(folder / "audio.raw")
    printed = make(folder, "emulate")
    assert_same([line.split("\t") for line in printed.splitlines() if "\t" in line], detector, speech(), unit=0.001)
    flash, ram, instructions = (
        int(re.search(rf"(\d+) {what}", printed)[1]) for what in ("bytes of flash", "bytes of RAM", "instructions")
    )
    assert flash <= 256 << 10 and ram <= 48 << 10
    assert instructions * 0.04 / detector.frame_seconds < 1e6  # counted, so the same on any machine
    symbols = subprocess.run(["arm-none-eabi-nm", folder / "kws_m4.elf"], capture_output=True, text=True).stdout
    assert "kws_process" in symbols and not re.search("malloc|sbrk|fopen", symbols)


@pytest.mark.parametrize("model", ["default", "tiny"])
def test_the_trigger_matches_pythons(model, tmp_path):
    require_programs("cc")
    folder, detector = tmp_path, Detector(KEYWORDS, model=model)
    export(*KEYWORDS, "--target", "c", "--model", model, "-o", folder)
    subprocess.run(["cc", "-shared", "-fPIC", "kws_trigger.c", "-o", "trigger.so"], cwd=folder, check=True)
    update = ctypes.CDLL(str(folder / "trigger.so")).kws_trigger_update
    update.restype = ctypes.c_bool

    class Found(ctypes.Structure):
        _fields_ = (("keyword", ctypes.c_int), ("sample", ctypes.c_uint64), ("score", ctypes.c_float))

    thresholds, state, found, events = np.float32([0.5, 0.7]), ctypes.create_string_buffer(256), Found(), 0
    trigger = Trigger([0, 1], thresholds, detector.frame_seconds)
    for frame, scores in enumerate(jumpy_scores(0, 5000, 2), 1):
        expected = trigger.update(frame, scores)
        assert update(state, scores.ctypes, thresholds.ctypes, ctypes.byref(found)) == bool(expected)
        if expected:
            assert (found.keyword, found.sample / 16000, found.score) == pytest.approx(tuple(expected))
            events += 1
    assert events > 100


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["Relu", "Gather"]), st.integers(0, 99), st.integers(1, 4)), min_size=1))
def test_no_tensor_is_overwritten_before_its_last_use(steps):
    sizes, nodes = {"samples": 3}, []
    for index, (operator, source, size) in enumerate(steps):
        nodes.append(helper.make_node(operator, [list(sizes)[source % len(sizes)]], [f"t{index}"]))
        sizes[f"t{index}"] = size
    values = {name: float_value(name, [size]) for name, size in sizes.items()}
    outputs = list(sizes)[1::3]
    blocks = arena.plan(helper.make_graph(nodes, "g", [values["samples"]], [values[n] for n in outputs]), values)
    cells = {name: range(block.offset, block.offset + sizes[name]) for name, block in blocks.items()}
    memory = dict.fromkeys(cells["samples"], "samples")
    for node in nodes:
        (source,), (result,) = node.input, node.output
        assert all(memory[cell] == source for cell in cells[source])
        is_in_place = node.op_type == "Relu" and cells[source] == cells[result]
        assert is_in_place or not set(cells[source]) & set(cells[result])
        memory |= dict.fromkeys(cells[result], result)
    assert all(memory[cell] == name for name in outputs for cell in cells[name])


def test_wrong_c_is_caught_and_the_folder_is_untouched(tiny, monkeypatch):
    folder, generated = tiny[0], c_library._generated
    before = contents(folder)
    monkeypatch.setattr(c_library, "_generated", lambda graph: generated(graph).replace("tanhf(", "sinf("))
    assert "DIFFERS" in export(*KEYWORDS, "--model", "tiny", "--target", "c", "-o", folder, succeeds=False)
    assert contents(folder) == before


def test_an_earlier_export_is_replaced_but_not_someone_elses_makefile(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")  # with no compiler, too
    options = ["--model", "tiny", "--target", "c", "-o", tmp_path]
    (tmp_path / "Makefile").write_text("mine")
    assert "would be lost" in export("lights off", *options, succeeds=False)
    assert contents(tmp_path) == {tmp_path / "Makefile": b"mine"}
    (tmp_path / "Makefile").rename(tmp_path / "notes.txt")
    assert "no `cc`" in export("lights off", *options)
    export("hey computer", *options)
    assert '"hey computer"' in (tmp_path / "kws_model.c").read_text()
    assert (tmp_path / "notes.txt").read_text() == "mine"
