"""The onnx and portable targets, and what all targets share: merging and writing."""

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
from kws_export.passes.graphs import shape_of, state_shapes
from kws_export.verify.checking import logits, stepped
from kws_runtime.errors import ModelError
from kws_runtime.model.protobuf import edited
from kws_runtime.model.session import open_session
from kws_runtime.stepper import Stepper, run_whole
from support.exports import (
    HOSTILE_NAME,
    KEYWORDS,
    STEPS_APART,
    assert_same_events,
    contents,
    enrolled,
    events,
    export,
    in_frames,
    speech,
)

DOCS = Path(__file__).parents[2] / "docs" / "export.md"
AUDIO = in_frames(speech(), 640 * 18).ravel()  # whole frames of each length below
# In any one margin, where a wrong sound costs about 1. Float and QDQ round otherwise than the detector does, and even
# with its arithmetic the last bit of a float can tip a rounding.
OTHER_ROUNDING, SAME_ROUNDING = 0.25, 0.05
LOWEST_MARGIN = -1.5  # under this, debts multiply errors and every score is 0


def assert_close(scores, detector, error):
    """Before the sigmoid, at every step."""
    slope = max(each.model.field("slope") for each in detector.keyword_sets)
    expected = detector.clone().scores(AUDIO)
    assert (expected.max(0) > 0.5).sum() >= 2
    assert logits(np.reshape(scores, expected.shape)) == pytest.approx(logits(expected), abs=error * slope)


@pytest.mark.slow
@pytest.mark.parametrize("frame_ms", [40, 360])
@pytest.mark.parametrize(
    ("name", "options", "error"),
    [
        ("a.onnx", [], OTHER_ROUNDING),
        ("a.onnx", ["--int8"], SAME_ROUNDING),
        ("a.ort", [], OTHER_ROUNDING),
        ("a.ort", ["--int8"], OTHER_ROUNDING),
        ("a.onnx", ["--target", "portable"], OTHER_ROUNDING),
        ("a.onnx", ["--target", "portable", "--int8"], OTHER_ROUNDING),
    ],
)
def test_a_file_loads_back_as_a_keyword(tmp_path, name, options, error, frame_ms):
    path, source = tmp_path / name, Detector(KEYWORDS)
    printed = export(*KEYWORDS, "-o", path, "--frame-ms", frame_ms, *options)
    assert_close(Detector(path).scores(AUDIO), source, error)
    assert_same_events([e._asdict() for e in events(Detector(path), AUDIO)], events(source, AUDIO), STEPS_APART)
    assert f"{path.stat().st_size / 1024:,.1f} KB" in printed and f"{16 * frame_ms} samples" in printed
    assert "multiply-adds a second" in printed and "Sigmoid" in printed

    reference, session = json.loads(Path(f"{path}.reference.json").read_text()), open_session(path.read_bytes())
    frames, seeds = np.float32(reference["samples"]), [each["state"] for each in reference["seeded"]]
    outputs = stepped(session, frames)
    assert [outputs[key].tolist() for key in ("scores", "ages")] == [reference["scores"], reference["ages"]]
    assert {key: outputs[key][-1].tolist() for key in reference["final_state"]} == reference["final_state"]
    seeded = stepped(session, frames[[0] * len(seeds)], seeds=seeds)["scores"]
    assert seeded.tolist() == [each["scores"] for each in reference["seeded"]] and seeded.max() > 0.9

    content = path.read_bytes()
    path.write_bytes(content[:200_000] + bytes(4096) + content[204_096:])
    with pytest.raises(ModelError, match="damaged"):
        Detector(path)


@pytest.mark.parametrize("model", ["default", "tiny"])
@pytest.mark.parametrize(("target", "error"), [("onnx", SAME_ROUNDING), ("portable", OTHER_ROUNDING)])
def test_int8_margins_are_the_detectors_at_every_step(tmp_path, model, target, error):
    export(*KEYWORDS, "--model", model, "--target", target, "--int8", "-o", tmp_path / "a.onnx")
    (source,) = Detector(KEYWORDS, model=model).keyword_sets
    (expected,) = run_whole(source.open(["margins"]), AUDIO, ["margins"])
    frames, margins = in_frames(AUDIO, 640), np.zeros_like(expected)
    session = open_session(edited((tmp_path / "a.onnx").read_bytes(), {}, {}, {"margins": [2]}))
    Stepper(session, frames, {"margins": margins.reshape(-1, 2)}).run(len(frames))
    assert expected.max() > 0
    assert margins.clip(LOWEST_MARGIN) == pytest.approx(expected.clip(LOWEST_MARGIN), abs=error)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["onnx", "portable"])
def test_the_frame_changes_no_score_and_no_event(tmp_path, target):
    results = []
    for frame_ms in range(40, 361, 40):
        export(*KEYWORDS, "--model", "tiny", "--target", target, "--frame-ms", frame_ms, "-o", tmp_path / "a.onnx")
        outputs = stepped(open_session((tmp_path / "a.onnx").read_bytes()), in_frames(AUDIO, 16 * frame_ms))
        scores, ages = (outputs[name].ravel()[: 2 * (len(AUDIO) // 640 - 9)] for name in ("scores", "ages"))
        results.append((scores, ages, events(Detector(tmp_path / "a.onnx", sensitivity=0.7), speech())))
        assert scores == pytest.approx(results[0][0], abs=1e-3) and (ages == results[0][1]).all()
        assert_same_events([event._asdict() for event in results[-1][2]], results[0][2])


def test_the_documented_lines_give_the_detectors_scores(tmp_path, monkeypatch):
    code = re.search(r"```python\n(.*?)```", DOCS.read_text(encoding="utf-8"), re.DOTALL)[1]
    assert len(list(filter(None, code.splitlines()))) <= 10 and "kws" not in code
    export(*KEYWORDS, "--int8", "-o", tmp_path / "wake.onnx")
    (AUDIO * 32768).astype("<i2").tofile(tmp_path / "audio.raw")
    monkeypatch.chdir(tmp_path)
    printed = []
    exec(code, {"print": printed.append})
    assert_close(printed, Detector(KEYWORDS), SAME_ROUNDING)


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--int8"]])
def test_tract_gives_the_detectors_scores(tmp_path, options):
    export(*KEYWORDS, "--target", "portable", "--frame-ms", 120, "-o", tmp_path / "a.onnx", *options)
    model = onnx.load(tmp_path / "a.onnx")
    assert [(opset.domain, opset.version <= 18) for opset in model.opset_import] == [("", True)]
    assert not model.functions
    assert not {node.op_type for node in model.graph.node} & {"GRU", "STFT", "Scan", "Loop", "If", "Shape", "Range"}
    assert all(0 not in shape_of(value) for value in (*model.graph.input, *model.graph.output, *model.graph.value_info))

    runnable = tract.onnx().load(str(tmp_path / "a.onnx")).into_model().into_runnable()
    state, scores = {name: np.zeros(shape, np.float32) for name, shape in state_shapes(model).items()}, []
    for frame in in_frames(AUDIO, 1920):
        results = zip(model.graph.output, runnable.run([frame, *state.values()]), strict=True)
        outputs = {value.name: result.to_numpy() for value, result in results}
        state = {name: outputs[f"next_{name}"] for name in state}
        scores.append(outputs["scores"])
    assert_close(scores, Detector(KEYWORDS), OTHER_ROUNDING)


def test_an_ort_file_lists_its_operators(tmp_path):
    export(*KEYWORDS, "--int8", "-o", tmp_path / "a.ort")
    lines = (tmp_path / "a.ort.required_operators.config").read_text().splitlines()
    assert all(re.fullmatch(r"[a-z.]+;\d+;[\w,]+", line) for line in lines)
    assert "MatMulIntegerToFloat" in "".join(lines)


@pytest.mark.parametrize("options", [["a.ort"], ["a.onnx", "--target", "portable", "--int8"]])
def test_what_cannot_be_converted_again_is_refused(tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    export("lights off", "--model", "tiny", "-o", *options)
    assert "made from" in export(options[0], "-o", "b.onnx", succeeds=False)


@pytest.mark.parametrize("options", [[], ["--int8", "--frame-ms", 80]])
def test_the_written_parameters_are_enough_to_make_features(tmp_path, options):
    export(*KEYWORDS, "--target", "portable", "--features", "-o", tmp_path / "a.onnx", *options)
    written = json.loads((tmp_path / "a.onnx.features.json").read_text())
    window, hop, filters = np.array(written["window"]), written["hop"], np.array(written["filters"])
    x = np.concatenate([np.zeros(len(window) - hop), AUDIO])
    starts = range(0, len(AUDIO), hop)
    rows = [np.log(1 + filters @ abs(np.fft.rfft(window * x[at : at + len(window)])) ** 2) for at in starts]
    features = np.float32(rows).reshape(-1, written["windows_a_frame"], len(filters))
    scores = stepped(open_session((tmp_path / "a.onnx").read_bytes()), features)["scores"]
    assert_close(scores, Detector(KEYWORDS), OTHER_ROUNDING)
    with pytest.raises(ModelError, match="--features"):
        Detector(tmp_path / "a.onnx")


@pytest.mark.parametrize("arithmetic", ["--float", "--int8"])
def test_files_and_phrases_of_one_encoder_join_in_order_and_keep_their_stages(tmp_path, arithmetic):
    export("smart mirror", arithmetic, "--frame-ms", 360, "-o", tmp_path / "one.onnx", "-s", "0.7")
    mixed = ["lights off", tmp_path / "one.onnx", enrolled(tmp_path, HOSTILE_NAME, "hey computer")]
    printed = export(*mixed, "--int8", "-o", tmp_path / "all.onnx", "-s", "lights off=0.2")
    merged = Detector(tmp_path / "all.onnx")
    assert merged.keywords == ("lights off", "smart mirror", HOSTILE_NAME)
    assert merged.thresholds == pytest.approx([0.8, 0.3, 0.5])
    assert_close(merged.scores(AUDIO), Detector(["lights off", "smart mirror", mixed[2]]), SAME_ROUNDING)
    assert "Scan (1)" in " ".join(printed.split()) and "640 samples" in printed
    assert len(Detector([tmp_path / "all.onnx", "lights on"]).keyword_sets) == 1


@pytest.mark.slow
def test_other_encoders_run_side_by_side_on_one_front_end_and_export_again(tmp_path):
    export("smart mirror", "--model", "tiny", "--int8", "-o", tmp_path / "tiny.onnx")
    mixed = ["hey computer", tmp_path / "tiny.onnx", "lights off"]
    assert "Log (1)" in " ".join(export(*mixed, "--int8", "--frame-ms", 120, "-o", tmp_path / "two.onnx").split())
    assert_close(Detector(tmp_path / "two.onnx").scores(AUDIO), Detector(mixed), SAME_ROUNDING)
    export("lights on", tmp_path / "two.onnx", "--target", "portable", "-o", tmp_path / "three.onnx")
    assert_close(Detector(tmp_path / "three.onnx").scores(AUDIO), Detector(["lights on", *mixed]), OTHER_ROUNDING)
    printed = export(tmp_path / "three.onnx", "--target", "portable", "--features", "--int8", "-o", tmp_path / "f.onnx")
    assert "float, as its source is" in printed and "Log" not in printed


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
        *((["hello there", "-o", "b.onnx", "--frame-ms", ms], "multiple of 40") for ms in (0, -40, 100, 400)),
        (["hello there", "a.onnx", "-o", "a.onnx"], "would be lost"),
        (["hello there", "a.onnx", "--frame-ms", 80, "-o", "b.onnx"], "a.onnx takes 640 and --frame-ms takes 1280"),
        (["missing.onnx", "-o", "a.onnx"], "no keyword file"),
        (["-o", "a.onnx"], "at least one keyword"),
    ],
)
def test_bad_requests_are_refused(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    export("lights off", "--model", "tiny", "--target", "portable", "-o", "a.onnx")
    before = contents(tmp_path)
    assert message in export(*arguments, succeeds=False)
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_exporting_needs_no_torch(tmp_path):
    code = (
        "import sys; sys.modules.update(torch=None, librosa=None, kws_models=None);"
        "import kws_export.targets.c_library, kws_export.targets.web_page, kws.cli.main; kws.cli.main.main()"
    )
    options = ["export", "hey computer", "--target", "portable", "--int8", "--features", "--frame-ms", "200"]
    options += ["-o", tmp_path / "a.onnx"]
    result = subprocess.run([sys.executable, "-c", code, *options], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
