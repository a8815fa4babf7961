"""Exporting a network as an open model, the kind that takes typed keywords."""

from pathlib import Path

from kws_export.from_torch.parity import STEPS, check_parity
from kws_export.from_torch.tracing import trace
from kws_export.passes.metadata import serialised
from kws_models.nn.network import Network
from kws_runtime.model.file import Model, parse_model


def open_model(network: Network, steps: int = STEPS) -> Model:
    """The model of `network`, once this many steps of it have matched PyTorch. Its `graph` is the file's bytes."""
    model = parse_model(Path("model.onnx"), serialised(trace(network)))
    if steps:
        check_parity(network, model, steps)
    return model
