"""Everything that training learns: the acoustic model, its two heads and the keyword encoder."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from kws_models.nn.acoustic import AcousticModel, States
from kws_models.nn.config import ModelConfig
from kws_models.nn.scorer import KeywordEncoder
from kws_runtime.keywords.tables import Tables, make_tables
from kws_runtime.keywords.tokens import Tokens

# In training, a whole unit of cost is this much of a logit.
TRAINING_SLOPE = 5.0


class Outputs(NamedTuple):
    embeddings: Tensor  # (batch, steps, embedding)
    phones: Tensor  # (batch, steps × slots, all the phone heads) logits
    state: States


class Network(nn.Module):
    slope: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.acoustic = AcousticModel(config)
        self.embedding = nn.Linear(config.hidden, config.embedding)
        self.phone_head = nn.Linear(config.hidden, config.slots * sum(config.phone_heads))
        self.keyword_encoder = KeywordEncoder(len(config.phones), config.keyword_encoder, config.embedding)
        # A score is the sigmoid of this times the allowance that a path has left. Calibration sets it.
        self.register_buffer("slope", torch.tensor(TRAINING_SLOPE))

    def forward(self, features: Tensor, state: States | None = None) -> Outputs:
        """(batch, windows, MELS) features, from a cold start if there is no `state`."""
        batch = len(features)
        encoding, state = self.acoustic(features, state or self.acoustic.initial_state(batch))
        by_stream = encoding.unflatten(0, (-1, batch)).transpose(0, 1).contiguous()
        phones = self.phone_head(by_stream).view(batch, -1, sum(self.config.phone_heads))
        return Outputs(self.embedding(by_stream), phones, state)

    @torch.no_grad()
    def tables(self, keywords: Sequence[Sequence[Tokens]]) -> Tables:
        """As an exported model makes them."""

        def encode(tokens: np.ndarray) -> list[np.ndarray]:
            return [each.numpy() for each in self.keyword_encoder(torch.from_numpy(tokens))]

        return make_tables(keywords, encode, self.keyword_encoder.offsets.tolist(), self.config.word_slack)

    def stepped_parameters(self) -> int:
        """How many parameters run on every step: the phone head and the keyword encoder do not."""
        return sum(weight.numel() for part in (self.acoustic, self.embedding) for weight in part.parameters())
