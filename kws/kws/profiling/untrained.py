"""A model with random weights, which costs what a trained one of its shape would."""

from pathlib import Path
from typing import Any

import torch

from kws_export.from_torch.open_model import open_model
from kws_models.nn.config import ModelConfig
from kws_models.nn.network import Network
from kws_runtime.errors import ModelError

MOST_PARAMETERS = 50_000_000
# No path can afford this, so nothing fires and the trigger stays idle, as it does on nearly every real step.
IMPOSSIBLE_ALLOWANCE = -30.0


def save_untrained(path: Path, **dimensions: Any) -> None:
    """`dimensions` are fields of `ModelConfig`."""
    config = ModelConfig(**dimensions)
    with torch.device("meta"):
        parameters = Network(config).stepped_parameters()
    if parameters > MOST_PARAMETERS:
        raise ModelError(f"That shape has {parameters:,} parameters. Choose one with at most {MOST_PARAMETERS:,}.")
    torch.manual_seed(0)
    network = Network(config).eval()
    network.keyword_encoder.offsets.fill_(IMPOSSIBLE_ALLOWANCE)
    path.write_bytes(open_model(network, steps=0).graph)
