import numpy as np
import onnx
import pytest
import torch
from kws_export.passes.tuning import tune, untune

import kws
from kws_export.from_torch.open_model import open_model, save_model
from kws_export.from_torch.parity import FLOAT, INT8, check_parity
from kws_export.from_torch.tracing import trace
from kws_export.passes.merging import closed_graph
from kws_export.passes.unrolling import unroll
from kws_export.verify.probe import probe_frames
from kws_export.verify.running import run
from kws_models.checkpoint import load_network
from kws_models.nn.cells import CELLS
from kws_models.nn.config import ModelConfig
from kws_models.nn.network import Network
from kws_runtime.model.file import BUNDLED
from support.speech import say

SMALL = {"hidden": 64, "feed_forward": 0, "speller": 8}


@pytest.mark.parametrize("cell", CELLS)
def test_each_cell_exports_and_runs_in_the_detector(cell, tmp_path):
    torch.manual_seed(0)
    network = Network(ModelConfig(cell, layers=2, **SMALL))
    network.slope.fill_(0.5)  # so that an untrained model's scores do not round to zero
    save_model(open_model(network, frames=100), tmp_path / "model.onnx")
    scores = kws.Detector(["hello", "good morning"], model=tmp_path / "model.onnx").scores(say("sentence"))
    assert scores.shape[1] == 2 and np.isfinite(scores).all() and scores.std(0).all()


@pytest.mark.parametrize(("layers", "frame_ms"), [(1, 360), (2, 120)])
def test_an_unrolled_gru_gives_what_the_operator_does(layers, frame_ms, tmp_path):
    torch.manual_seed(0)
    network = Network(ModelConfig(layers=layers, frame_ms=frame_ms, **SMALL))
    for name, parameter in network.named_parameters():
        if "cell" in name and name.endswith("bias"):
            parameter.data.normal_()
    save_model(open_model(network, frames=20), tmp_path / "model.onnx")
    native = closed_graph(kws.Detector("hello", model=tmp_path / "model.onnx"))
    graphs = native, unroll(native)
    assert [[node.op_type for node in graph.graph.node].count("GRU") for graph in graphs] == [layers, 0]
    expected, found = (run(graph.SerializeToString(), probe_frames(20, 16 * frame_ms)) for graph in graphs)
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, atol=1e-4)


def test_a_graph_that_differs_from_pytorch_is_refused():
    network = Network(ModelConfig(**SMALL))
    graph = trace(network)
    network.acoustic.layers[0].cell.of_state[0].weight.data *= 1.2
    with pytest.raises(kws.ModelError, match="differ from PyTorch"):
        check_parity(network, {"float": (graph, FLOAT)}, frames=50)


def test_an_int8_graph_with_a_wrong_scorer_is_refused():
    network = load_network("default")
    network.embedding.weight.data *= 0.7
    with pytest.raises(kws.ModelError, match="scores differ from PyTorch"):
        check_parity(network, {"int8": (onnx.load(BUNDLED / "default.onnx"), INT8)}, frames=100)


def test_a_bidirectional_model_is_refused_with_the_reason():
    with pytest.raises(kws.ModelError, match="has not heard yet"):
        open_model(load_network("aligner"))


@pytest.mark.parametrize("name", ["default", "tiny"])
def test_the_bundled_model_is_the_bundled_checkpoint(name):
    check_parity(load_network(name), {"bundled": (onnx.load(BUNDLED / f"{name}.onnx"), INT8)}, frames=300)


def test_untuning_leaves_standard_operators_and_can_be_undone():
    bundled = onnx.load(BUNDLED / "default.onnx")
    plain = untune(bundled)
    onnx.checker.check_model(plain, full_check=True)
    assert not any(node.domain for node in plain.graph.node)
    int8 = [
        {t.name: t.raw_data for t in m.graph.initializer if t.name.endswith(".int8")} for m in (bundled, tune(plain))
    ]
    assert int8[0] and int8[0] == int8[1]


@pytest.mark.parametrize("path", sorted(BUNDLED.glob("*.onnx")), ids=lambda path: path.stem)
def test_bundled_models_hold_no_paths(path):
    assert b".py" not in onnx.printer.to_text(onnx.load(path).graph).encode()
    assert b"site-packages" not in path.read_bytes()
