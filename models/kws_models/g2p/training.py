"""Training the letter-to-sound network on aligned words."""

from collections import Counter, defaultdict

import torch
from torch import Tensor
from tqdm import tqdm

from kws_models.g2p.alignment import Aligned
from kws_models.g2p.network import G2pNetwork
from kws_runtime.g2p.en.letter_to_sound import LETTERS
from kws_runtime.phones import Phones

_BATCH_LETTERS = 2000
_RARE_SOUND_SHARE = 2e-5  # rarer sounds are mostly abbreviations and slips of the alignment
_LEARNING_RATE = 7e-3


def train(words: list[Aligned], epochs: int, width: int = 192, seed: int = 0) -> G2pNetwork:
    torch.manual_seed(seed)
    sounds = _common_sounds(words)
    groups = _group_by_length(words, sounds)
    batches = [batch for _ in range(epochs) for batch in _shuffled_batches(groups)]
    network = G2pNetwork(sounds, width)
    optimisers = _optimisers(network)
    for step, batch in enumerate(progress := tqdm(batches, "Training", mininterval=5)):
        letters, targets = batch.long().permute(1, 2, 0)
        with torch.autocast("cpu", torch.bfloat16):
            logits = network(letters, targets)
        loss = torch.nn.functional.cross_entropy(logits.float().flatten(0, 1), targets.flatten(), reduction="sum")
        (loss / _BATCH_LETTERS).backward()
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min((step + 1) / 20, 1 - step / len(batches))
            optimiser.step()
            optimiser.zero_grad()
        progress.set_postfix(loss=loss.item() / targets.numel(), refresh=False)
    return network.eval()


def _common_sounds(words: list[Aligned]) -> list[Phones]:
    counts = Counter(sound for _, sounds in words for sound in sounds)
    least = _RARE_SOUND_SHARE * counts.total()
    return sorted(sound for sound, count in counts.items() if count >= least)


def _group_by_length(words: list[Aligned], sounds: list[Phones]) -> list[Tensor]:
    """A tensor of (words, letter or sound, letters) for each length, so that no batch needs padding."""
    numbers = {sound: number for number, sound in enumerate(sounds)}
    groups = defaultdict(list)
    for word, word_sounds in words:
        if all(sound in numbers for sound in word_sounds):
            groups[len(word)].append([list(map(LETTERS.index, word)), [numbers[sound] for sound in word_sounds]])
    return [torch.tensor(group, dtype=torch.int16) for group in groups.values()]


def _shuffled_batches(groups: list[Tensor]) -> list[Tensor]:
    batches = [
        batch for group in groups for batch in group[torch.randperm(len(group))].split(_BATCH_LETTERS // group.shape[2])
    ]
    return [batches[index] for index in torch.randperm(len(batches))]


def _optimisers(network: G2pNetwork) -> list[torch.optim.Optimizer]:
    """Muon for the hidden matrices, AdamW for the embeddings, the output layer and the biases."""
    hidden: list[Tensor] = []
    others: list[Tensor] = []
    for name, weight in network.named_parameters():
        is_hidden = weight.ndim == 2 and not name.startswith(("letters", "sounds", "output"))
        (hidden if is_hidden else others).append(weight)
    return [
        torch.optim.Muon(hidden, weight_decay=0.1, momentum=0.9, ns_steps=4, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, weight_decay=0.05, fused=True),
    ]
