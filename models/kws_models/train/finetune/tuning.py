"""Fine-tuning a network and its phrases' chains."""

from collections import deque

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import trange

from kws_models.nn.acoustic import States
from kws_models.nn.network import TRAINING_SLOPE
from kws_models.precision import fast_arithmetic
from kws_models.train.augment import Augmenter
from kws_models.train.finetune.examples import FRAMES_A_STEP, WRONG, Example, Examples
from kws_models.train.finetune.negatives import Negatives
from kws_models.train.finetune.recordings import Recordings
from kws_models.train.finetune.specialist import Specialist
from kws_models.train.keyword_loss import FALLEN, LATEST_PEAK, WORST_MISS
from kws_models.train.optimiser import Optimiser
from kws_models.train.phone_loss import phone_losses
from kws_runtime.keywords.tables import START

# Crops of each kind in a batch.
LOOKALIKES, ORDINARY, HARD, SAID, NEAR_MISSES = 12, 14, 8, 16, 14
OWN_RECORDINGS, OWN_NEGATIVES = range(4, 25), 6
LEARNING_RATE, COOLDOWN = 0.0006, 0.8
FALSE_WEIGHT = 2.0
CLEAN_EVERY = 5
STATE_RESET = 0.1
# Real speech that comes this close to firing is kept, and heard again in other noise.
HARD_MARGIN, MOST_HARD = -0.4, 1500
MINING_ROUNDS = 10


class Tuner:
    def __init__(
        self,
        specialist: Specialist,
        examples: Examples,
        augment: Augmenter,
        recordings: Recordings,
        negatives: Negatives,
    ) -> None:
        self._specialist, self._examples, self._augment = specialist, examples, augment
        self._recordings, self._negatives = recordings, negatives
        self._random = np.random.default_rng(0)
        self._hard = deque(examples.lookalikes(self._random, HARD), MOST_HARD)

    def tune(self, steps: int) -> None:
        specialist, acoustic = self._specialist, self._specialist.network.acoustic
        # The layers nearest the audio could learn to hear seams, which real voices lack.
        for layer in (acoustic.convolutions, acoustic.projection, acoustic.before):
            layer.requires_grad_(False)
        specialist.move_thresholds(-specialist.calibration_shift)
        optimiser, state = Optimiser(specialist, LEARNING_RATE, weight_decay=0, clip=1), None
        for step in trange(steps, desc="training", unit="step"):
            if self._negatives.seconds and step % (steps // MINING_ROUNDS + 1) == 0:
                self._negatives.mine(self._random, specialist.eval())
            specialist.train()
            state = self._carried(self._learn(state))
            optimiser.step(step, steps, COOLDOWN)
        specialist.eval()

    def _learn(self, state: States | None) -> States:
        network, aligned, own = self._specialist.network, self._from_corpus(), self._from_user()
        batch, delay = aligned + own, network.config.delay_frames
        power = np.stack([example.power for example in batch])
        features = self._augment(power, self._random)
        # Some audio of every kind, and more of the user's, is heard as it was recorded, at another level.
        from_corpus = range(self._random.integers(CLEAN_EVERY), len(aligned), CLEAN_EVERY)
        for row in (*from_corpus, *range(len(aligned), len(batch), 3)):
            features[row] = torch.from_numpy(power[row] * np.exp(self._random.uniform(-5, 2))).log1p()
        with fast_arithmetic(features.device):
            outputs = network(features, state)
            alignments = np.stack([example.alignment for example in aligned])
            phones = phone_losses(outputs.phones[: len(aligned)], alignments, delay)
            loss, wrong = phrase_loss(self._specialist.margins(outputs.embeddings), batch, delay)
        sum(phones.values(), loss).backward()
        self._hard.extend(batch[row] for row in np.flatnonzero(wrong[: LOOKALIKES + ORDINARY] > HARD_MARGIN))
        return outputs.state

    def _from_corpus(self) -> list[Example]:
        random, examples = self._random, self._examples
        need = np.cbrt(1 / (self._recordings.counts + 10))  # splices stand in for the recordings that a phrase lacks
        return [
            *examples.lookalikes(random, LOOKALIKES),
            *examples.ordinary(random, ORDINARY),
            *(self._hard[index] for index in random.integers(len(self._hard), size=HARD)),
            *(examples.said(random, phrase) for phrase in random.choice(len(need), SAID, p=need / need.sum())),
            *(
                examples.near_miss(random, phrase)
                for phrase in random.integers(len(examples.spellings), size=NEAR_MISSES)
            ),
        ]

    def _from_user(self) -> list[Example]:
        takes = len(self._recordings) and min(max(len(self._recordings) // 8, OWN_RECORDINGS[0]), OWN_RECORDINGS[-1])
        sources = [self._recordings] * takes + [self._negatives] * (OWN_NEGATIVES if self._negatives.seconds else 0)
        return [source.draw(self._random, self._examples) for source in sources]

    def _carried(self, state: States) -> States:
        """Each crop goes on from some crop's state, of any kind so that state is no cue, or starts cold."""
        size = len(next(iter(state.values())))
        order, kept = self._random.permutation(size), torch.from_numpy(self._random.random(size) >= STATE_RESET)
        return {name: value.detach()[order] * kept.view(-1, *[1] * (value.dim() - 1)) for name, value in state.items()}


def phrase_loss(margins: Tensor, batch: list[Example], delay: int) -> tuple[Tensor, np.ndarray]:
    """A phrase must peak soon after it ends and then fall, and never peak where it is not said.

    Also returns each crop's highest margin where none should be.
    """
    said = torch.tensor([example.phrase for example in batch])[:, None] == torch.arange(margins.shape[1])
    ends = torch.tensor([example.end for example in batch])[:, None, None]
    since_end = torch.arange(1, margins.shape[2] + 1) * FRAMES_A_STEP - ends
    right = margins.masked_fill((since_end < 0) | (since_end > delay + LATEST_PEAK), -START).amax(2)
    wrong = margins.masked_fill(said[..., None] & (since_end <= delay + FALLEN), -START).amax(2)

    weights = torch.from_numpy(np.stack([example.wrongness for example in batch]))
    # However alike two of the phrases are, each is wrong for the other.
    weights = torch.where(said | (said.any(1, keepdim=True) & (weights > 0)), 1, weights)
    missed = functional.softplus(-TRAINING_SLOPE * right[said]).clamp(max=WORST_MISS)
    fired = functional.softplus(TRAINING_SLOPE * wrong) * weights
    loss = (missed.sum() + FALSE_WEIGHT * fired.sum()) / said.sum()
    return loss, wrong.detach().masked_fill(weights < WRONG, -START).amax(1).numpy()
