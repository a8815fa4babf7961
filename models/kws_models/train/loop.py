"""The training loop. A step's randomness comes from its number, so a resumed run equals an unbroken one."""

import json
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from kws_models.checkpoint import load_network, read_checkpoint, save_checkpoint
from kws_models.corpus.store import Corpus
from kws_models.nn.acoustic import States
from kws_models.nn.config import ModelConfig
from kws_models.nn.network import Network
from kws_models.nn.widening import with_phones
from kws_models.precision import fast_arithmetic
from kws_models.train import processes
from kws_models.train.batches import Batch, Batches
from kws_models.train.carrying import carried
from kws_models.train.keyword_loss import keyword_losses
from kws_models.train.optimiser import Optimiser
from kws_models.train.phone_loss import distillation_loss, phone_losses
from kws_models.train.recipe import Data, Recipe
from kws_runtime.errors import KwsError, ModelError
from kws_runtime.legacy.checkpoints import FORMAT_1_MODEL

VALIDATION_BATCHES = 12


class Run:
    """A recipe's training on a corpus, kept in `folder` as last.pt and log.jsonl."""

    def __init__(self, recipe: Recipe, corpus: Corpus, folder: Path, device: torch.device) -> None:
        self.recipe, self.folder, self.device = recipe, folder, device
        saved: Any = processes.from_first(self._saved() if processes.rank() == 0 else None)
        if saved:
            self.recipe = recipe = replace(recipe, model=ModelConfig(**saved["config"]))
        settings = recipe.training
        self._training = Batches(corpus, recipe.data, held_out=False)
        # The same for every recipe, so that their losses can be compared.
        self._validation = Batches(corpus, Data(), held_out=True)
        self._teacher = (
            with_phones(load_network(settings.teacher), recipe.model.phones).to(device) if settings.teacher else None
        )
        torch.manual_seed(settings.seed)
        self.network = Network(recipe.model).to(device)
        self._optimiser = Optimiser(self.network, settings.learning_rate, settings.weight_decay, settings.gradient_clip)
        self.step = 0
        if saved:
            self.network.load_state_dict(saved["weights"])
            self._optimiser.load_state_dict(saved["optimiser"])
            self.step = saved["step"]
        elif settings.start_from:
            self._start_from(settings.start_from)

    def train(self) -> None:
        settings, is_first = self.recipe.training, processes.rank() == 0
        with tqdm(desc="training", total=settings.steps, initial=self.step, unit="step", disable=not is_first) as bar:
            while self.step < settings.steps:
                first, started = self.step, time.process_time()
                state = self.network.train().acoustic.initial_state(settings.batch)
                while self.step < min(first + settings.save_every, settings.steps):
                    state = self._learn(state)
                    bar.update()
                if is_first:
                    audio_seconds = (self.step - first) * settings.batch * settings.crop_seconds
                    speed = round(audio_seconds / (time.process_time() - started))
                    losses = self.validate()
                    self._save({"step": self.step, "audio_seconds_a_cpu_second": speed, **losses})
                    bar.set_postfix(validation=losses["total"])

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        """Mean losses on held-out speakers."""
        random, rounds = np.random.default_rng(0), []
        self.network.eval()
        for _ in range(VALIDATION_BATCHES):
            losses, _ = self._losses(self._validation, self._validation.draw(random, 48, 3.2), None, random)
            rounds.append(losses | {"total": torch.stack([*losses.values()]).sum()})
        return {name: round(float(np.mean([float(losses[name]) for losses in rounds])), 4) for name in rounds[0]}

    def _learn(self, state: States) -> States:
        settings = self.recipe.training
        random = np.random.default_rng([settings.seed, processes.rank(), self.step])
        torch.manual_seed(int(random.integers(2**32)))
        batch = self._training.draw(random, settings.batch, settings.crop_seconds)
        losses, state = self._losses(self._training, batch, state, random)
        torch.stack([*losses.values()]).sum().backward()
        processes.average_gradients(self._optimiser.parameters)
        self._optimiser.step(self.step, settings.steps, settings.cooldown)
        self.step += 1
        return carried(state, settings.state_reset)

    def _losses(
        self, source: Batches, batch: Batch, state: States | None, random: np.random.Generator
    ) -> tuple[dict[str, Tensor], States]:
        settings, network, delay = self.recipe.training, self.network, self.recipe.model.delay_frames
        features = batch.features.to(self.device)
        with fast_arithmetic(self.device):
            outputs = network(features, state)
            losses = phone_losses(outputs.phones, batch.alignments, network.config)
            if self._teacher and network.training:
                losses["unit"] = losses["unit"].lerp(
                    distillation_loss(outputs.phones, delay, self._teacher, features), settings.distillation
                )
            if settings.keywords:
                guidance = max(1 - self.step / max(settings.guided_steps, 1), 0) * network.training
                trials = source.trials(random, batch, delay)
                keyword = keyword_losses(network, outputs.embeddings, trials, batch.alignments, guidance)
                losses |= {name: settings.keywords * loss for name, loss in keyword.items()}
        return losses, outputs.state

    def _start_from(self, checkpoint: str) -> None:
        try:
            self.network.load_state_dict(with_phones(load_network(checkpoint), self.recipe.model.phones).state_dict())
            self.network.keyword_encoder.offsets.zero_()
        except ModelError as error:
            raise KwsError(f"Run the recipe's earlier stage first, or set training.start_from. {error}") from None
        except RuntimeError:
            raise KwsError(f"{checkpoint} has other layers than the recipe's [model]. Make the two agree.") from None

    def _saved(self) -> dict[str, Any] | None:
        path = self.folder / "last.pt"
        if not path.exists():
            return None
        network, saved = read_checkpoint(path)
        # A run that began in format 1 goes on as it began.
        models = self.recipe.model, replace(self.recipe.model, **FORMAT_1_MODEL)
        if network.config not in models or "optimiser" not in saved:
            raise KwsError(f"{self.folder} holds a run of another model. Choose another folder with --output.")
        return saved

    def _save(self, entry: dict[str, float]) -> None:
        extra = {"recipe": asdict(self.recipe), "step": self.step, "optimiser": self._optimiser.state_dict()}
        save_checkpoint(self.folder / "last.pt", self.network, **extra)  # type: ignore[arg-type]
        with (self.folder / "log.jsonl").open("a") as log:
            log.write(json.dumps(entry) + "\n")
