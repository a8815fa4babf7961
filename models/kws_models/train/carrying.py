"""Carrying state from one batch to the next. A model that only ever starts cold drifts once it has run for longer."""

import torch

from kws_models.nn.acoustic import States


def carried(state: States, reset: float) -> States:
    """`state` without its gradients. Each stream starts cold with the chance `reset`."""
    first = next(iter(state.values()))
    kept = torch.rand(len(first), device=first.device) >= reset
    return {name: value.detach() * kept.view(-1, *[1] * (value.dim() - 1)) for name, value in state.items()}
