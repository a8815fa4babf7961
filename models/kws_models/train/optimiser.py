"""Muon for the weight matrices and AdamW for the rest, on one schedule."""

from typing import Any

import torch
from torch import nn

from kws_models.train.muon import Muon
from kws_runtime.errors import KwsError

WARM_UP_STEPS = 40
# Muon suits maps between hidden layers, not look-up tables or outputs.
NOT_FOR_MUON = ("head", "tokens", "allowances")


class Optimiser:
    def __init__(self, module: nn.Module, learning_rate: float, weight_decay: float, clip: float) -> None:
        self._learning_rate, self._clip = learning_rate, clip
        self.parameters = [weight for weight in module.parameters() if weight.requires_grad]
        groups: dict[bool, list[nn.Parameter]] = {True: [], False: []}
        for name, weight in module.named_parameters():
            if weight.requires_grad:
                groups[weight.dim() == 2 and not any(word in name for word in NOT_FOR_MUON)].append(weight)
        self._optimisers = [
            Muon(groups[True], weight_decay=weight_decay),
            torch.optim.AdamW(groups[False], weight_decay=weight_decay / 5, betas=(0.9, 0.98), fused=True),
        ]

    def step(self, done: int, steps: int, cooldown: float) -> None:
        """Apply and clear the gradients of step `done` (from 0) of `steps`."""
        if not nn.utils.clip_grad_norm_(self.parameters, self._clip).isfinite():
            raise KwsError(f"Training diverged at step {done}. Run it again with a lower learning rate.")
        rate = self._learning_rate * min((done + 1) / WARM_UP_STEPS, 1, (steps - done) / (steps * cooldown))
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
            optimiser.zero_grad()

    def state_dict(self) -> list[dict[str, Any]]:
        return [optimiser.state_dict() for optimiser in self._optimisers]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for optimiser, state in zip(self._optimisers, states, strict=True):
            optimiser.load_state_dict(state)
