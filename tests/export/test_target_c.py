"""The c target, compiled for this machine, a bare Cortex-M4 and bare 32-bit RISC-V."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper

from kws import Detector
from kws_export.passes.graphs import float_value
from kws_export.targets import arena, c_library
from support.exports import (
    HOSTILE_NAME,
    KEYWORDS,
    RIVALS,
    STEPS_APART,
    assert_same_events,
    contents,
    demo,
    enrolled,
    events,
    export,
    make,
    parsed,
    random_steps,
    speech,
    triggered,
)
from support.speech import say, to_int16
from support.tools import require_programs

pytestmark = pytest.mark.slow
STRICT = "-O1 -Wall -Wextra -pedantic -Werror"
SENSITIVITY = 0.7  # so that the tiny model hears every clip with room to spare
# demo.c, reading each step's scores and ages in place of audio.
TRIGGER_DEMO = """
#define main unused
#include "demo.c"
#undef main
int main(void) {
    float row[2][KWS_KEYWORDS];
    kws_init(&detector, print, NULL);
    while (fread(row, sizeof row, 1, stdin)) kws_trigger_update(&detector.trigger, row[0], row[1], detector.thresholds);
    kws_trigger_fire(&detector.trigger);
}
"""
# demo.c, reading a file, since a bare machine's standard input never ends.
FILE_DEMO = """
#include <stdio.h>
static FILE *audio;
#undef stdin
#define stdin audio
#define main demo
#include "demo.c"
#undef main
int main(void) { return !(audio = fopen("audio.raw", "rb")) || demo(1, NULL); }
"""


def assert_same(found, detector, samples):
    assert_same_events(found, events(detector, to_int16(samples)), STEPS_APART)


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
    lines = demo(folder, to_int16(speech()))
    assert_same(lines, detector, speech())
    assert lines[0]["keyword"] == HOSTILE_NAME


def test_a_phrase_at_the_very_end_and_digital_silence(tiny):
    folder, detector = tiny
    samples = np.concatenate([np.zeros(16000, np.float32), say("hey computer", pause=0)])
    assert_same(demo(folder, to_int16(samples)), detector, samples)
    assert demo(folder, np.zeros(0)) == []


def test_float_weights_and_a_merged_file(tmp_path):
    require_programs("cc", "make")
    export("smart mirror", "--model", "tiny", "-o", tmp_path / "mirror.onnx")
    options = ["hey computer", tmp_path / "mirror.onnx", "--model", "tiny", "-s", SENSITIVITY, "--float"]
    export(*options, "--target", "c", "-o", tmp_path / "out")
    export(*options, "-o", tmp_path / "float.onnx")
    make(tmp_path / "out", "CFLAGS=-O0")
    assert_same_events(demo(tmp_path / "out", to_int16(speech())), events(Detector(tmp_path / "float.onnx"), speech()))


def test_it_fits_and_runs_on_a_bare_cortex_m4(tiny):
    require_programs("arm-none-eabi-gcc", "qemu-system-arm")
    folder, detector = tiny
    to_int16(speech()).tofile(folder / "audio.raw")
    printed = make(folder, "emulate")
    assert_same(parsed(printed, unit=0.001), detector, speech())
    flash, ram, instructions = (
        int(re.search(rf"(\d+) {what}", printed)[1]) for what in ("bytes of flash", "bytes of RAM", "instructions")
    )
    assert flash <= 220 << 10 and ram <= 32 << 10
    assert instructions < 0.45e6  # counted, so the same on any machine
    symbols = subprocess.run(["arm-none-eabi-nm", folder / "kws_m4.elf"], capture_output=True, text=True).stdout
    assert "kws_process" in symbols and not re.search("malloc|sbrk|fopen", symbols)


def test_it_runs_on_bare_32_bit_risc_v(tiny):
    require_programs("riscv64-unknown-elf-gcc", "qemu-system-riscv32")
    folder, detector = tiny
    to_int16(speech()).tofile(folder / "audio.raw")
    (folder / "file_demo.c").write_text(FILE_DEMO)
    printed = make(folder, "check-riscv", "file_demo-riscv", f"RISCV_CFLAGS={STRICT}")
    assert "matches the reference" in printed
    assert_same(parsed(printed), detector, speech())


def test_a_longer_frame_changes_no_event_however_the_audio_ends(tiny, tmp_path):
    folder, keywords = tiny[0], [enrolled(tmp_path, HOSTILE_NAME, "hey computer"), "smart mirror"]
    export(*keywords, "--model", "tiny", "-s", SENSITIVITY, "--target", "c", "--frame-ms", 280, "-o", tmp_path)
    make(tmp_path, "CFLAGS=-O0")
    samples = to_int16(say("hey computer", "smart mirror", pause=0.3))
    for cut in range(0, 9000, 1500):
        assert demo(tmp_path, samples[: len(samples) - cut]) == demo(folder, samples[: len(samples) - cut]) != []


def test_the_trigger_matches_pythons(tmp_path):
    require_programs("cc")
    export(*RIVALS, "--target", "c", "--model", "tiny", "-s", "hey=0.3", "-o", tmp_path)
    (tmp_path / "trigger_demo.c").write_text(TRIGGER_DEMO)
    sources = ["trigger_demo.c", *c_library.SOURCES]
    subprocess.run(["cc", *sources, "-lm", "-o", "kws_demo"], cwd=tmp_path, check=True)
    detector = Detector(RIVALS, model="tiny", sensitivity={"hey": 0.3})
    assert len(set(detector.rivalry.patience)) > 2 and any(detector.rivalry.ranks)
    for seed in range(5):
        steps = random_steps(seed, 3000, len(RIVALS))
        expected, found = triggered(detector, *steps), demo(tmp_path, np.stack(steps, 1))
        assert_same_events(found, expected)
        assert [event["score"] for event in found] == [round(event.score, 2) for event in expected]


@pytest.mark.parametrize(
    "fault", ["scores[0] = scores[1] = 0", "scores[1] = 0", "float a = scores[0]; scores[0] = scores[1]; scores[1] = a"]
)
def test_check_c_fails_for_a_model_that_is_deaf_or_has_its_keywords_swapped(tiny, tmp_path, fault):
    shutil.copytree(tiny[0], tmp_path, dirs_exist_ok=True)
    right = (tmp_path / "kws_model.c").read_text().rstrip().removesuffix("}")
    (tmp_path / "kws_model.c").write_text(
        f"{right}float *scores = memory->float_space + KWS_SCORES_OFFSET; {fault}; }}"
    )
    make(tmp_path, "kws_check", "CFLAGS=-O0")
    result = subprocess.run([tmp_path / "kws_check"], capture_output=True, text=True)
    assert result.returncode == 1 and "DIFFERS" in result.stdout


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
    folder, before = tiny[0], contents(tiny[0])
    monkeypatch.setattr(c_library, "_prefixed", lambda text, prefix: text.replace("tanhf(", "sinf("))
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
