"""Checkpoints: a network's dimensions and weights, and in a run's own, what it needs to resume. They hold no code."""

import io
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from kws_models.nn.config import ModelConfig
from kws_models.nn.network import Network
from kws_runtime.errors import ModelError
from kws_runtime.files import read_bytes, replacing
from kws_runtime.legacy.checkpoints import upgrade_checkpoint

FORMAT_VERSION = 2
CHECKPOINTS = Path(__file__).with_name("checkpoints")


def save_checkpoint(path: Path, network: Network, dtype: torch.dtype = torch.float32, **extra: Any) -> None:
    weights = {name: value.to("cpu", dtype) for name, value in network.state_dict().items()}
    with replacing(path) as scratch:
        torch.save(
            {"format_version": FORMAT_VERSION, "config": asdict(network.config), "weights": weights, **extra}, scratch
        )


def read_checkpoint(name: str | Path) -> tuple[Network, dict[str, Any]]:
    """A bundled checkpoint by name, or any by path: its network, ready to run, and all that the file holds."""
    bundled = sorted(path.stem for path in CHECKPOINTS.glob("*.pt"))
    path = CHECKPOINTS / f"{name}.pt" if name in bundled else Path(name)
    if not path.is_file():
        raise ModelError(f"There is no checkpoint {str(name)!r}. Give a file's path, or one of: {', '.join(bundled)}.")
    if path.suffix.lower() == ".onnx":
        raise ModelError(f"{path} is an exported model. A checkpoint is a model.pt from `kws pretrain`.")
    stored = io.BytesIO(read_bytes(path))
    try:
        contents = torch.load(stored, "cpu", weights_only=True)
        if contents["format_version"] <= FORMAT_VERSION:
            contents = upgrade_checkpoint(contents) if contents["format_version"] == 1 else contents
            network = Network(ModelConfig(**contents["config"]))
            network.load_state_dict(contents["weights"])
            return network.eval(), contents
    except Exception:  # a damaged archive raises almost anything
        raise ModelError(f"{path} is damaged, or is not a kws checkpoint. Copy or train it again.") from None
    raise ModelError(f"{path} has checkpoint format {contents['format_version']}, from a newer kws. Upgrade kws.")


def load_network(name: str | Path) -> Network:
    return read_checkpoint(name)[0]
