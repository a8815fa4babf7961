"""Files of earlier releases export to every target, and give the events that they gave then."""

import numpy as np
import pytest

from kws import Detector
from kws_runtime.model.session import open_session
from support import stored
from support.exports import demo, events, export, make
from support.tools import require_programs

SOURCES = ["float.onnx", "int8.onnx", "int8-360ms.onnx", "portable.onnx", "mirror.kws", "open-1.onnx", "open-2.onnx"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return stored.unpack(tmp_path_factory.mktemp("stored"))


def given(folder, name):
    return [*stored.OPEN_KEYWORDS, "--model", folder / name] if name.startswith("open") else [folder / name]


def assert_as_stored(found, name, within):
    expected = stored.EVENTS[name]["0.5"]
    assert [event["keyword"] for event in found] == [keyword for keyword, _, _ in expected]
    assert [event["time"] for event in found] == pytest.approx([time for _, time, _ in expected], abs=within)


def heard(path):
    return [event._asdict() for event in events(Detector(path), stored.speech())]


@pytest.mark.slow
@pytest.mark.parametrize("name", SOURCES)
@pytest.mark.parametrize("options", [["a.onnx"], ["a.ort", "--int8"], ["a.onnx", "--target", "portable", "--int8"]])
def test_a_file_keeps_one_score_a_frame(folder, tmp_path, name, options):
    export(*given(folder, name), "-o", path := tmp_path / options[0], *options[1:])
    assert_as_stored(heard(path), name, within=0.125)
    shapes = {node.name: node.shape for node in open_session(path.read_bytes()).get_outputs()}
    assert shapes["scores"] == [len(Detector(path).keywords)]


@pytest.mark.slow
@pytest.mark.parametrize("name", SOURCES)
def test_c_gives_the_same_events(folder, tmp_path, name):
    require_programs("cc", "make")
    export(*given(folder, name), "--target", "c", "-o", tmp_path)
    make(tmp_path, "CFLAGS=-O0")
    assert_as_stored(demo(tmp_path, stored.speech()), name, within=0.125)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["int8.onnx", "int8-360ms.onnx"])
def test_a_file_merges_with_typed_phrases_and_gives_features(folder, tmp_path, name):
    mixed = ["hey computer", folder / name, "--model", "tiny", "-s", "hey computer=0.7"]
    export(*mixed, "-o", tmp_path / "a.onnx")
    found = heard(tmp_path / "a.onnx")
    assert found.pop(1)["keyword"] == "hey computer"
    assert_as_stored(found, name, within=0.245)
    assert "Log" not in export(*mixed, "--target", "portable", "--features", "-o", tmp_path / "b.onnx")


@pytest.mark.slow
def test_files_merge_and_export_again_if_their_frames_agree(folder, tmp_path):
    files = [folder / "mirror.kws", folder / "int8-360ms.onnx"]
    export(*files, "-o", tmp_path / "a.onnx")
    export(tmp_path / "a.onnx", "--int8", "-o", tmp_path / "b.onnx")
    scores = [Detector(each).scores(stored.speech()) for each in (files, tmp_path / "b.onnx")]
    assert (scores[0].max(0) > 0.9).all() and np.abs(scores[0] - scores[1]).max() < 0.2
    assert "one frame length" in export(files[0], folder / "int8.onnx", "-o", tmp_path / "c.onnx", succeeds=False)
    assert "made from" in export(folder / "int8.ort", "-o", tmp_path / "c.onnx", succeeds=False)
