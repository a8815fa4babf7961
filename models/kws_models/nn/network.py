"""Everything that training learns: the acoustic model, its two heads and the speller."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from kws_models.nn.acoustic import AcousticModel, States
from kws_models.nn.config import ModelConfig
from kws_models.nn.scorer import KeywordEncoder
from kws_models.nn.units import PHONE_HEADS

# In training, a whole unit of cost is this much of a logit.
TRAINING_SLOPE = 5.0


class Outputs(NamedTuple):
    embeddings: Tensor  # (batch, steps, embedding)
    phones: Tensor  # (batch, steps × slots, sum of PHONE_HEADS) logits
    state: States


class Network(nn.Module):
    slope: Tensor

    def __init__(self, shape: ModelConfig) -> None:
        super().__init__()
        self.shape = shape
        self.acoustic = AcousticModel(shape)
        self.embedding = nn.Linear(shape.hidden, shape.embedding)
        self.phone_head = nn.Linear(shape.hidden, shape.slots * sum(PHONE_HEADS))
        self.speller = KeywordEncoder(shape.speller, shape.embedding)
        # A score is the sigmoid of this times the allowance that a path has left. Calibration sets it.
        self.register_buffer("slope", torch.tensor(TRAINING_SLOPE))

    def forward(self, features: Tensor, state: States | None = None) -> Outputs:
        """(batch, windows, MELS) features, from a cold start if there is no `state`."""
        batch = len(features)
        encoding, state = self.acoustic(features, state or self.acoustic.initial_state(batch))
        by_stream = encoding.unflatten(0, (-1, batch)).transpose(0, 1).contiguous()
        return Outputs(self.embedding(by_stream), self.phone_head(by_stream).view(batch, -1, sum(PHONE_HEADS)), state)

    def stepped_parameters(self) -> int:
        """How many parameters run on every frame: the phone head and the speller do not."""
        return sum(weight.numel() for part in (self.acoustic, self.embedding) for weight in part.parameters())
