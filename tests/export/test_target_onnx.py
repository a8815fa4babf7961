"""The onnx and portable targets, and what all targets share: merging, checking and writing."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import tract

from kws import Detector
from kws_export import exporting
from kws_export.passes.graphs import constants_of, rebuilt, shape_of, state_shapes
from kws_export.targets import onnx_file
from kws_export.verify.running import run
from kws_runtime.errors import ModelError
from support.exports import HOSTILE_NAME, KEYWORDS, contents, enrolled, export, in_frames, speech
from support.speech import write_wav

DOCS = Path(__file__).parents[2] / "docs" / "export.md"
# The detector rounds the inputs of its products to eight bits. A float graph does not, and QDQ rounds them otherwise.
FLOAT_ERROR, QDQ_ERROR = 0.08, 0.3
# Even with the same arithmetic, the last bit of a float can tip that rounding.
INT8_ERROR = 0.03


@pytest.fixture(scope="module")
def expected():
    scores = Detector(KEYWORDS).scores(speech())
    assert (scores.max(0) > 0.5).all()
    return scores


def heard(keywords):
    detector = Detector(keywords)
    return [detection.keyword for detection in detector.process(speech()) + detector.flush()]


@pytest.mark.parametrize(
    ("name", "options", "error"),
    [
        ("a.onnx", [], FLOAT_ERROR),
        ("a.onnx", ["--int8"], INT8_ERROR),
        ("a.ort", ["--int8"], INT8_ERROR),
        ("a.onnx", ["--target", "portable"], FLOAT_ERROR),
        ("a.onnx", ["--target", "portable", "--int8"], QDQ_ERROR),
    ],
)
def test_a_file_loads_back_as_a_keyword(tmp_path, expected, name, options, error):
    printed = export(*KEYWORDS, "-o", tmp_path / name, *options)
    assert Detector(tmp_path / name).scores(speech()) == pytest.approx(expected, abs=error)
    assert heard(tmp_path / name) == KEYWORDS
    assert f"{(tmp_path / name).stat().st_size / 1024:,.1f} KB" in printed
    assert f"{Detector(tmp_path / name).steppers[0].state_bytes:,} bytes" in printed
    assert "multiply-adds a second" in printed and "Sigmoid" in printed

    reference = json.loads((tmp_path / f"{name}.reference.json").read_text())
    outputs = run((tmp_path / name).read_bytes(), np.float32(reference["samples"]))
    assert outputs["scores"].tolist() == reference["scores"]
    assert {key: outputs[f"next_{key}"][-1].tolist() for key in reference["final_state"]} == reference["final_state"]


def test_the_documented_lines_give_the_detectors_scores(tmp_path, monkeypatch, expected):
    code = re.search(r"```python\n(.*?)```", DOCS.read_text(encoding="utf-8"), re.DOTALL)[1]
    assert len(list(filter(None, code.splitlines()))) <= 10 and "kws" not in code
    export(*KEYWORDS, "--int8", "-o", tmp_path / "wake.onnx")
    (speech() * 32768).astype("<i2").tofile(tmp_path / "audio.raw")
    monkeypatch.chdir(tmp_path)
    printed = []
    exec(code, {"print": printed.append})
    assert np.array(printed) == pytest.approx(expected, abs=INT8_ERROR)


@pytest.mark.parametrize(("options", "error"), [([], FLOAT_ERROR), (["--int8"], QDQ_ERROR)])
def test_tract_gives_the_detectors_scores(tmp_path, expected, options, error):
    export(*KEYWORDS, "--target", "portable", "-o", tmp_path / "a.onnx", *options)
    model = onnx.load(tmp_path / "a.onnx")
    assert [(opset.domain, opset.version <= 18) for opset in model.opset_import] == [("", True)]
    assert not {node.op_type for node in model.graph.node} & {"GRU", "LSTM", "STFT", "DFT", "Loop", "If"}
    assert all(min(shape_of(value)) > 0 for value in (*model.graph.input, *model.graph.output))

    runnable = tract.onnx().load(str(tmp_path / "a.onnx")).into_model().into_runnable()
    state, scores = [np.zeros(shape, np.float32) for shape in state_shapes(model).values()], []
    for frame in in_frames(speech(), Detector(KEYWORDS).frame_length):
        score, *state = (value.to_numpy() for value in runnable.run([frame, *state]))
        scores.append(score)
    assert np.array(scores) == pytest.approx(expected, abs=error)
    # The flanks of a peak are steep, and so differ most. It is the peak that decides an event.
    assert np.max(scores, 0) == pytest.approx(expected.max(0), abs=0.05)


def test_an_ort_file_lists_its_operators(tmp_path):
    export(*KEYWORDS, "--int8", "-o", tmp_path / "a.ort")
    lines = (tmp_path / "a.ort.required_operators.config").read_text().splitlines()
    assert all(re.fullmatch(r"[a-z.]+;\d+;[\w,]+", line) for line in lines)
    assert "DynamicQuantizeMatMul" in "".join(lines)
    assert "made from" in export(tmp_path / "a.ort", "-o", tmp_path / "b.onnx", succeeds=False)


@pytest.mark.parametrize(("options", "error"), [([], FLOAT_ERROR), (["--int8"], QDQ_ERROR)])
def test_the_written_parameters_are_enough_to_make_features(tmp_path, expected, options, error):
    export(*KEYWORDS, "--target", "portable", "--features", "-o", tmp_path / "a.onnx", *options)
    written = json.loads((tmp_path / "a.onnx.features.json").read_text())
    window, hop, filters = np.array(written["window"]), written["hop"], np.array(written["filters"])
    x = np.concatenate([np.zeros(len(window) - hop), speech()])
    starts = range(0, len(expected) * written["windows_a_frame"] * hop, hop)
    rows = [np.log(1 + filters @ abs(np.fft.rfft(window * x[at : at + len(window)])) ** 2) for at in starts]
    features = np.float32(rows).reshape(len(expected), -1, len(filters))
    assert run((tmp_path / "a.onnx").read_bytes(), features)["scores"] == pytest.approx(expected, abs=error)
    with pytest.raises(ModelError, match="--features"):
        Detector(tmp_path / "a.onnx")


def test_calibration_audio_sets_ranges_and_is_not_stored(tmp_path):
    (tmp_path / "audio").mkdir()
    options = [*KEYWORDS, "--target", "portable", "--int8", "-o"]
    assert "no audio" in export(*options, tmp_path / "a.onnx", "--calibration", tmp_path / "audio", succeeds=False)
    write_wav(tmp_path / "audio" / "room.wav", speech())
    export(*options, tmp_path / "a.onnx", "--calibration", tmp_path / "audio")
    export(*options, tmp_path / "b.onnx")
    assert (tmp_path / "a.onnx").read_bytes() != (tmp_path / "b.onnx").read_bytes()
    assert heard(tmp_path / "a.onnx") == KEYWORDS
    a, b = (json.loads((tmp_path / f"{name}.onnx.reference.json").read_text())["samples"] for name in "ab")
    assert a == b


def test_files_and_phrases_merge_in_order_and_share_their_encoder(tmp_path):
    export("smart mirror", "--int8", "-o", tmp_path / "one.onnx", "-s", "0.7")
    mixed = ["lights off", tmp_path / "one.onnx", enrolled(tmp_path, HOSTILE_NAME, "hey computer")]
    export(*mixed, "--int8", "-o", tmp_path / "all.onnx", "-s", "lights off=0.2")
    merged, apart = Detector(tmp_path / "all.onnx"), Detector(mixed, sensitivity={"lights off": 0.2})
    assert merged.keywords == ("lights off", "smart mirror", HOSTILE_NAME)
    assert merged.thresholds == pytest.approx([0.8, 0.3, 0.5])
    assert merged.scores(speech()) == pytest.approx(apart.scores(speech()), abs=INT8_ERROR)
    assert (tmp_path / "all.onnx").stat().st_size < 1.1 * (tmp_path / "one.onnx").stat().st_size


def test_a_merged_file_still_shares_its_encoder_when_merged_again(tmp_path):
    export("hey computer", "-o", tmp_path / "one.onnx")
    export(tmp_path / "one.onnx", "lights off", "-o", tmp_path / "two.onnx")
    assert "GRU (1)" in export(tmp_path / "two.onnx", "smart mirror", "-o", tmp_path / "three.onnx")
    assert heard(tmp_path / "three.onnx") == KEYWORDS


def test_state_of_one_shape_stays_apart_where_the_models_differ(tmp_path):
    export("hey computer", "-o", tmp_path / "a.onnx")
    export("smart mirror", "-o", tmp_path / "b.onnx")
    onnx.save(with_scaled_convolution(onnx.load(tmp_path / "b.onnx"), 0.7), tmp_path / "b.onnx")
    files = [tmp_path / "a.onnx", tmp_path / "b.onnx"]
    export(*files, "-o", tmp_path / "both.onnx")
    assert Detector(tmp_path / "both.onnx").scores(speech()) == pytest.approx(
        Detector(files).scores(speech()), abs=1e-4
    )
    export(*files, "--target", "portable", "--features", "--int8", "-o", tmp_path / "features.onnx")


def with_scaled_convolution(model, factor):
    constants = constants_of(model)
    name = next(node.input[1] for node in model.graph.node if node.op_type == "Conv")
    return rebuilt(model, model.graph.node, constants | {name: constants[name] * np.float32(factor)})


def test_a_wrong_graph_is_caught_and_the_output_is_untouched(tmp_path, monkeypatch):
    export("lights off", "-o", tmp_path / "a.onnx")
    before = contents(tmp_path)
    monkeypatch.setattr(onnx_file, "tune", lambda model: with_scaled_convolution(model, -1))
    assert "differs from the detector's" in export(*KEYWORDS, "--int8", "-o", tmp_path / "a.onnx", succeeds=False)
    assert contents(tmp_path) == before


def test_a_full_disk_leaves_the_output_untouched(tmp_path, monkeypatch):
    export("lights off", "-o", tmp_path / "a.onnx")
    before, replacing = contents(tmp_path), exporting.replacing

    def full_at_the_second_file(path):
        if path.suffix == ".json":
            raise OSError(28, "No space left on device")
        return replacing(path)

    monkeypatch.setattr(exporting, "replacing", full_at_the_second_file)
    assert "No space" in export(*KEYWORDS, "-o", tmp_path / "a.onnx", succeeds=False)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["hello there", "-o", "a.txt"], ".onnx or .ort"),
        (["hello there", "-o", "a.ort", "--target", "portable"], "ends in .onnx,"),
        (["hello there", "-o", "a.onnx", "--target", "c"], "is a file"),
        (["hello there", "-o", "a.onnx", "--features"], "--target portable"),
        (["hello there", "-o", "a.onnx", "--calibration", "."], "--int8"),
        (["hello there", "-o", "a.onnx", "--web-runtime", "."], "--target web"),
        (["hello there", "a.onnx", "-o", "a.onnx"], "would be lost"),
        (["hello there", "a.onnx", "--model", "tiny", "-o", "b.onnx"], "one frame length"),
        (["missing.onnx", "-o", "a.onnx"], "no keyword file"),
        (["-o", "a.onnx"], "at least one keyword"),
    ],
)
def test_bad_requests_are_refused(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    export("lights off", "-o", "a.onnx")
    before = contents(tmp_path)
    assert message in export(*arguments, succeeds=False)
    assert contents(tmp_path) == before


def test_exporting_needs_no_torch(tmp_path):
    code = (
        "import sys; sys.modules.update(torch=None, librosa=None, kws_models=None);"
        "import kws_export.targets.c_library, kws_export.targets.web_page, kws.cli.main; kws.cli.main.main()"
    )
    options = ["export", "hey computer", "--target", "portable", "--int8", "--features", "-o", tmp_path / "a.onnx"]
    result = subprocess.run([sys.executable, "-c", code, *options], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
