"""Export's own check, given graphs that are wrong."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import helper

from kws import Detector
from kws_export import exporting
from kws_export.passes.graphs import constants_of, rebuilt
from kws_export.passes.metadata import serialised
from kws_runtime.g2p import pronounce
from kws_runtime.keywords.set import Keyword, KeywordSet
from kws_runtime.model.file import load_model
from support.exports import KEYWORDS, contents, export

TARGETS = [
    ["-o", "a.onnx"],
    ["-o", "a.ort", "--int8"],
    ["-o", "a.onnx", "--target", "portable", "--int8", "--features"],
]


def with_result(name, operator, constant):
    def break_graph(model):
        nodes = list(model.graph.node)
        (place,) = (index for index, node in enumerate(nodes) if node.output == [name])
        nodes[place].output[0] = "right"
        nodes.insert(place + 1, helper.make_node(operator, ["right", "fault"], [name]))
        return rebuilt(model, nodes, constants_of(model.graph) | {"fault": constant})

    return break_graph


def with_table(name, change):
    def break_graph(model):
        constants = constants_of(model.graph)
        return rebuilt(model, model.graph.node, constants | {name: change(constants[name])})

    return break_graph


FAULTS = {
    "scores stuck at zero": with_result("scores", "Mul", np.float32(0)),
    "one keyword deaf": with_result("scores", "Mul", np.float32([1, 0])),
    "scores halved": with_result("scores", "Mul", np.float32(0.5)),
    "scores that are not numbers": with_result("scores", "Mul", np.float32("nan")),
    "scores swapped": with_result("scores", "Gather", np.int64([1, 0])),
    "ages stuck at zero": with_result("ages", "Mul", np.float32(0)),
    "ends swapped": with_table("ends", lambda ends: ends[::-1]),
    "cutoffs out of reach": with_table("cutoffs", lambda cutoffs: cutoffs + 1),
    "no allowance": with_table("credits", np.zeros_like),
    "the weights of other sounds": with_table("weights", lambda weights: np.roll(weights, 1, 1)),
    "nothing heard": with_result("embedding", "Mul", np.float32(0)),
}


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS, ids=["onnx", "ort", "qdq"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_graph_is_caught_and_nothing_is_written(tmp_path, monkeypatch, fault, target):
    monkeypatch.chdir(tmp_path)
    closed_graph = exporting.closed_graph
    monkeypatch.setattr(exporting, "closed_graph", lambda *given: FAULTS[fault](closed_graph(*given)))
    assert "differs from the detector's" in export(*KEYWORDS, "--model", "tiny", *target, succeeds=False)
    assert not contents(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_any_two_of_many_keywords_cannot_be_swapped(tmp_path, monkeypatch, seed):
    keywords = [f"{verb} {number}" for verb in ("open", "close", "lights") for number in range(10)]
    order, pair = np.arange(len(keywords)), np.random.default_rng(seed).choice(len(keywords), 2, replace=False)
    order[pair] = pair[::-1]
    closed_graph, swap = exporting.closed_graph, with_result("scores", "Gather", order)
    monkeypatch.setattr(exporting, "closed_graph", lambda *given: swap(closed_graph(*given)))
    assert "`scores` differs" in export(*keywords, "--model", "tiny", "-o", tmp_path / "a.onnx", succeeds=False)


def test_a_source_that_is_deaf_is_refused(tmp_path):
    export(*KEYWORDS, "--model", "tiny", "-o", tmp_path / "a.onnx")
    (tmp_path / "a.onnx").write_bytes(serialised(FAULTS["one keyword deaf"](onnx.load(tmp_path / "a.onnx"))))
    assert "'smart mirror' can never fire" in export(tmp_path / "a.onnx", "-o", tmp_path / "b.onnx", succeeds=False)


def test_long_phrases_whose_debts_multiply_rounding_still_pass(tmp_path):
    words = np.random.default_rng(0).choice(["a", "the", "hey", "on", "off", "no", "light", "open", "garden"], (30, 6))
    model = load_model("tiny")
    strict = replace(model, metadata=model.metadata | {"word_slack": "0.2"})
    ways = {Keyword(phrase): pronounce(phrase) for phrase in map(" ".join, words)}
    detector = Detector(KeywordSet.from_pronunciations(strict, ways))
    assert "Checked" in exporting.export(detector, tmp_path / "a.onnx", "portable", int8=True, frame_ms=360)
