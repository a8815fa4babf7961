"""Sharing a word's phones out among its letters, none to two each, by expectation maximisation."""

from collections import defaultdict
from collections.abc import Callable

import torch
from torch import Tensor

from kws_runtime.g2p.en.letter_to_sound import LETTERS
from kws_runtime.phones import ENGLISH_PHONES as PHONES
from kws_runtime.phones import Phones

Entry = tuple[str, Phones]
Aligned = tuple[str, list[Phones]]

_ROUNDS = 6
_ENTRIES_TO_LEARN_FROM = 15_000
_IMPOSSIBLE = -1e4
_BASE = len(PHONES) + 1  # a sound's number has a digit for each phone, and 0 for none
_DIGITS = {phone + stress: index + 1 for index, phone in enumerate(PHONES) for stress in ("", "0", "1", "2")}


def align(entries: list[Entry]) -> list[Aligned]:
    """Each word with a sound for each letter. Entries with over two phones a letter are left out."""
    entries = [(word, phones) for word, phones in entries if len(phones) <= 2 * len(word)]
    log_odds = _learn(entries[:: 1 + len(entries) // _ENTRIES_TO_LEARN_FROM])
    aligned = []
    for group in _same_shape(entries):
        taken = _arc_use(log_odds[_arcs(group)], lambda paths: paths.max(0).values)
        ends = taken.sum(3).argmax(2).cumsum(1).tolist()
        for (word, phones), stops in zip(group, ends, strict=True):
            aligned.append((word, [phones[start:stop] for start, stop in zip([0, *stops], stops, strict=False)]))
    return aligned


def _learn(entries: list[Entry]) -> Tensor:
    """The log probability of each sound given each letter, flattened."""
    groups = [_arcs(group) for group in _same_shape(entries)]
    log_odds = torch.zeros(len(LETTERS), _BASE**2)
    log_odds[:, _BASE:] = -3  # start from the belief that few letters make two phones
    for _ in range(_ROUNDS):
        counts = torch.full((log_odds.numel(),), 1e-4)
        for arcs in groups:
            use = _arc_use(log_odds.flatten()[arcs], lambda paths: paths.logsumexp(0))
            counts.index_add_(0, arcs.flatten(), use.flatten())
        log_odds = counts.view_as(log_odds).log().log_softmax(1)
    return log_odds.flatten()


def _same_shape(entries: list[Entry]) -> list[list[Entry]]:
    groups = defaultdict(list)
    for word, phones in entries:
        groups[len(word), len(phones)].append((word, phones))
    return list(groups.values())


def _arcs(group: list[Entry]) -> Tensor:
    """The (letter, sound) number of each arc: (words, letters, phones taken, phones used up after it)."""
    letters = torch.tensor([[LETTERS.index(letter) for letter in word] for word, _ in group])
    digits = torch.tensor([[0, 0, *(_DIGITS[phone] for phone in phones)] for _, phones in group])
    last, before = digits[:, 1:], digits[:, :-1]
    sounds = torch.stack([torch.zeros_like(last), last, before * _BASE + last], 1)
    return letters[:, :, None, None] * _BASE**2 + sounds[:, None]


def _arc_use(scores: Tensor, merge: Callable[[Tensor], Tensor]) -> Tensor:
    """The gradient of the total score: each arc's posterior if paths are summed, the best path if maximised."""
    scores.requires_grad_()
    reached = torch.full_like(scores[:, 0, 0], _IMPOSSIBLE)
    reached[:, 0] = 0
    for letter in scores.unbind(1):
        padded = torch.nn.functional.pad(reached, (2, 0), value=_IMPOSSIBLE)
        reached = merge(torch.stack([reached, padded[:, 1:-1], padded[:, :-2]]) + letter.transpose(0, 1))
    return torch.autograd.grad(reached[:, -1].sum(), scores)[0]
