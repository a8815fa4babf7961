"""From PyTorch to an open model, and from each kind of cell to plain operators."""

import numpy as np
import onnx
import pytest
import torch

import kws
from kws_export.exporting import export
from kws_export.from_torch.open_model import open_model
from kws_export.from_torch.parity import check_parity
from kws_export.passes.arithmetic import FLOAT_LINEAR, with_arithmetic
from kws_export.passes.freezing import freeze
from kws_export.passes.unrolling import unroll
from kws_export.verify.checking import stepped
from kws_export.verify.probe import probe_frames
from kws_models.checkpoint import load_network
from kws_models.nn.cells import CELLS
from kws_models.nn.config import ModelConfig
from kws_models.nn.network import Network
from kws_runtime.model.file import BUNDLED, load_model
from kws_runtime.model.session import open_session
from support.speech import say

SMALL = {"hidden": 64, "feed_forward": 0, "keyword_encoder": 8}


@pytest.mark.slow
@pytest.mark.parametrize("cell", CELLS)
def test_each_cell_runs_in_the_detector_and_unrolls(cell, tmp_path):
    torch.manual_seed(0)
    network = Network(ModelConfig(cell, layers=2, **SMALL))
    network.slope.fill_(0.5)  # so that an untrained model's scores do not round to zero
    for name, parameter in network.named_parameters():
        if "cell" in name and name.endswith("bias"):
            parameter.data.normal_()
    (tmp_path / "model.onnx").write_bytes(open_model(network, steps=100).graph)
    detector = kws.Detector(["hello", "good morning"], model=tmp_path / "model.onnx")
    scores = detector.scores(say("sentence"))
    assert scores.shape[1] == 2 and np.isfinite(scores).all() and scores.std(0).all()

    closed = freeze(*detector.keyword_sets, steps=3)
    graphs = with_arithmetic(closed, "float"), unroll(closed, "float", FLOAT_LINEAR)
    expected, found = (stepped(open_session(g.SerializeToString()), probe_frames(20, 1920)) for g in graphs)
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-4, atol=1e-3)
    export(detector, tmp_path / "qdq.onnx", "portable", int8=True)


@pytest.mark.parametrize(
    ("part", "factor", "name"), [("acoustic.projection", -1, "encoding"), ("embedding", 0.5, "margins")]
)
def test_a_graph_that_differs_from_pytorch_is_refused(part, factor, name):
    network = load_network("tiny")
    network.get_submodule(part).weight.data *= factor
    with pytest.raises(kws.ModelError, match=f"{name} differ from PyTorch"):
        check_parity(network, load_model("tiny"), steps=300)


def test_a_bidirectional_model_is_refused_with_the_reason():
    with pytest.raises(kws.ModelError, match="has not heard yet"):
        open_model(load_network("aligner"))


@pytest.mark.parametrize("name", ["default", "tiny"])
def test_the_bundled_model_is_the_bundled_checkpoint(name):
    check_parity(load_network(name), load_model(name), steps=500)


@pytest.mark.parametrize("path", sorted(BUNDLED.glob("*.onnx")), ids=lambda path: path.stem)
def test_bundled_models_hold_no_paths(path):
    assert b".py" not in onnx.printer.to_text(onnx.load(path).graph).encode()
    assert b"site-packages" not in path.read_bytes()
