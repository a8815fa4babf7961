"""Exporting a network as an open model, the kind that takes typed keywords."""

from pathlib import Path

import onnx

from kws_export.from_torch.parity import FLOAT, FRAMES, INT8, check_parity
from kws_export.from_torch.tracing import trace
from kws_export.passes.tuning import tune
from kws_models.nn.network import Network
from kws_runtime.files import replacing


def open_model(network: Network, int8: bool = True, frames: int = FRAMES) -> onnx.ModelProto:
    """The graph of `network`, once `frames` steps of it have matched PyTorch."""
    plain = trace(network)
    graphs = {"float": (plain, FLOAT)}
    if int8:
        graphs["int8"] = (tune(plain), INT8)
    check_parity(network, graphs, frames)
    return graphs["int8" if int8 else "float"][0]


def save_model(model: onnx.ModelProto, path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(model.SerializeToString())
