"""`kws pretrain` from end to end, short of export."""

from dataclasses import asdict
from pathlib import Path

import torch

from kws_models.checkpoint import load_network, save_checkpoint
from kws_models.corpus.store import Corpus
from kws_models.nn.network import Network
from kws_models.train import processes
from kws_models.train.calibrate import calibrate
from kws_models.train.loop import Run
from kws_models.train.recipe import Recipe


def pretrain(recipe: Recipe, corpus: Corpus, folder: Path, device_name: str) -> Network | None:
    """Train, calibrate and write model.pt. The first process gets the network as that file stores it."""
    torch.set_flush_denormal(True)
    with processes.joined(device_name) as device:
        run = Run(recipe, corpus, folder, device)
        run.train()
        if processes.rank():
            return None
    network = run.network.cpu().eval().half().float()
    if recipe.training.keywords and not recipe.model.bidirectional:
        calibrate(network, corpus, recipe.calibration)
    save_checkpoint(folder / "model.pt", network, torch.float16, recipe=asdict(recipe))
    return load_network(folder / "model.pt")
