"""The loop that fine-tunes a network and its keywords' chains."""

from collections import deque

import numpy as np
import torch
from torch import Tensor
from tqdm import trange

from kws_models.corpus.store import PHONE
from kws_models.nn.acoustic import States
from kws_models.precision import fast_arithmetic
from kws_models.train.augment import Augmenter
from kws_models.train.carrying import carried
from kws_models.train.finetune.examples import WRONG, Example, Examples
from kws_models.train.finetune.inventory import numbers_among
from kws_models.train.finetune.keyword_model import KeywordModel
from kws_models.train.finetune.negatives import Negatives
from kws_models.train.finetune.recordings import Recordings
from kws_models.train.keyword_loss import peak_losses
from kws_models.train.optimiser import Optimiser
from kws_models.train.phone_loss import phone_losses
from kws_models.train.recipe import Training

# Crops of each kind in a batch.
LOOKALIKES, ORDINARY, HARD, SAID, NEAR_MISSES = 12, 14, 8, 16, 14
OWN_RECORDINGS, OWN_NEGATIVES = range(4, 25), 6
LEARNING_RATE, COOLDOWN = 0.0006, 0.8
FALSE_WEIGHT = 2.0
CLEAN_EVERY = 5
# Real speech that comes this close to firing is kept, and heard again in other noise.
HARD_MARGIN, MOST_HARD = -0.4, 1500
MINING_ROUNDS = 10


class Trainer:
    def __init__(
        self, model: KeywordModel, examples: Examples, augment: Augmenter, recordings: Recordings, negatives: Negatives
    ) -> None:
        self._model, self._examples, self._augment = model, examples, augment
        self._recordings, self._negatives = recordings, negatives
        self._random = np.random.default_rng(0)
        self._hard = deque(examples.lookalikes(self._random, HARD), MOST_HARD)
        self._own_phones = numbers_among(model.network.config.phones)

    def train(self, updates: int) -> None:
        model, acoustic = self._model, self._model.network.acoustic
        # The layers nearest the audio could learn to hear seams, which real voices lack.
        for layer in (acoustic.convolutions, acoustic.projection, acoustic.before):
            layer.requires_grad_(False)
        model.forget_calibration()
        torch.manual_seed(0)
        optimiser, state = Optimiser(model, LEARNING_RATE, weight_decay=0, clip=1), None
        for update in trange(updates, desc="training", unit="step"):
            if self._negatives.seconds and update % (updates // MINING_ROUNDS + 1) == 0:
                self._negatives.mine(self._random, model.eval())
            model.train()
            state = self._learn(state)
            optimiser.step(update, updates, COOLDOWN)
        model.eval()

    def _learn(self, state: States | None) -> States:
        network, aligned, own = self._model.network, self._from_corpus(), self._from_user()
        batch = aligned + own
        power = np.stack([example.power for example in batch])
        features = self._augment(power, self._random)
        # Some audio of every kind, and more of the user's, is heard as it was recorded, at another level.
        from_corpus = range(self._random.integers(CLEAN_EVERY), len(aligned), CLEAN_EVERY)
        for row in (*from_corpus, *range(len(aligned), len(batch), 3)):
            features[row] = torch.from_numpy(power[row] * np.exp(self._random.uniform(-5, 2))).log1p()
        alignments = np.stack([example.alignment for example in aligned])
        alignments[..., PHONE] = self._own_phones[alignments[..., PHONE]]
        with fast_arithmetic(features.device):
            outputs = network(features, state)
            phones = phone_losses(outputs.phones[: len(aligned)], alignments, network.config)
            margins = self._model.margins(outputs.embeddings)
            loss = phrase_loss(margins, batch, network.config.delay_frames)
        sum(phones.values(), loss).backward()
        for example, peaks in zip(batch[: LOOKALIKES + ORDINARY], margins.detach().amax(2).numpy(), strict=False):
            if (peaks[example.wrongness >= WRONG] > HARD_MARGIN).any():
                self._hard.append(example)
        # Each crop goes on from one of any kind, so that state is no cue.
        order = self._random.permutation(len(batch))
        return carried({name: value[order] for name, value in outputs.state.items()}, Training.state_reset)

    def _from_corpus(self) -> list[Example]:
        random, examples = self._random, self._examples
        need = np.cbrt(1 / (self._recordings.counts + 10))  # splices stand in for the recordings that a phrase lacks
        return [
            *examples.lookalikes(random, LOOKALIKES),
            *examples.ordinary(random, ORDINARY),
            *(self._hard[index] for index in random.integers(len(self._hard), size=HARD)),
            *(examples.said(random, phrase) for phrase in random.choice(len(need), SAID, p=need / need.sum())),
            *(examples.near_miss(random, phrase) for phrase in random.integers(len(need), size=NEAR_MISSES)),
        ]

    def _from_user(self) -> list[Example]:
        takes = len(self._recordings) and min(max(len(self._recordings) // 8, OWN_RECORDINGS[0]), OWN_RECORDINGS[-1])
        sources = [self._recordings] * takes + [self._negatives] * (OWN_NEGATIVES if self._negatives.seconds else 0)
        return [source.draw(self._random, self._examples) for source in sources]


def phrase_loss(margins: Tensor, batch: list[Example], delay: int) -> Tensor:
    """The keyword loss for (batch, phrases, steps) margins."""
    said = torch.tensor([example.phrase for example in batch])[:, None] == torch.arange(margins.shape[1])
    ends = torch.where(said, torch.tensor([example.end for example in batch])[:, None], -1)
    weights = torch.from_numpy(np.stack([example.wrongness for example in batch]))
    # However alike two of the phrases are, each is wrong for the other.
    weights = torch.where(said | (said.any(1, keepdim=True) & (weights > 0)), 1, weights)
    missed, fired = peak_losses(margins, ends, weights, delay)
    return missed + FALSE_WEIGHT * fired
