"""Giving a trained network more phones."""

from dataclasses import replace

import torch

from kws_models.nn.network import Network
from kws_models.nn.units import half_units
from kws_runtime.keywords.tokens import FIRST_PHONE
from kws_runtime.phones import Phones, index_among


def with_phones(network: Network, phones: Phones) -> Network:
    """A copy with these phones. One that `network` lacks begins as a copy of its nearest English phone."""
    config, weights = network.config, network.state_dict()
    nearest = [index_among(config.phones, phone) for phone in phones]
    units, named = [0, *(unit for index in nearest for unit in half_units(index))], [0, *(1 + i for i in nearest)]
    for name in ("phone_head.weight", "phone_head.bias"):
        heads = weights[name].unflatten(0, (config.slots, -1)).split(config.phone_heads, 1)
        kept = [head[:, rows] for head, rows in zip(heads, (units, named, named, named), strict=True)]
        weights[name] = torch.cat(kept, 1).flatten(0, 1)
    tokens = [*range(FIRST_PHONE), *(FIRST_PHONE + index for index in nearest)]
    weights["keyword_encoder.tokens.weight"] = weights["keyword_encoder.tokens.weight"][tokens]
    widened = Network(replace(config, phones=phones))
    widened.load_state_dict(weights)
    return widened.train(network.training)
