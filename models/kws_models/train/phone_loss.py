"""Losses on the phone head, which give the acoustic model something to learn at every step."""

import numba
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from kws_models.corpus.store import PHONE, PROGRESS, STARTS
from kws_models.nn.config import ModelConfig
from kws_models.nn.network import Network

CONTEXT_WEIGHT = 0.3


def phone_losses(logits: Tensor, alignments: np.ndarray, config: ModelConfig) -> dict[str, Tensor]:
    """Losses for (batch, slots, outputs) logits, which lag (batch, frames, 4) alignments by the model's delay."""
    delay = config.delay_frames
    labels, spoken, counts = (torch.from_numpy(array).to(logits.device) for array in _labels(alignments, delay))
    batch, slots, _ = logits.shape
    frames_a_slot = alignments.shape[1] // slots
    first = -(-delay // frames_a_slot)  # earlier slots are about the crop before
    *framewise, ctc = (head.log_softmax(2) for head in logits[:, first:].float().split(config.phone_heads, 2))
    targets = labels.view(3, batch, slots, frames_a_slot)[:, :, first:]
    unit, before, after = (-head.gather(2, target).mean() for head, target in zip(framewise, targets, strict=True))
    lengths = torch.full_like(counts, slots - first)
    sequence = functional.ctc_loss(ctc.transpose(0, 1), spoken, lengths, counts, reduction="sum", zero_infinity=True)
    return {"unit": unit, "context": CONTEXT_WEIGHT * (before + after), "ctc": sequence / lengths.sum()}


def distillation_loss(logits: Tensor, delay: int, teacher: Network, features: Tensor) -> Tensor:
    """Cross-entropy against the units that `teacher` hears in the same features."""
    frames = 2 * features.shape[1]
    units = teacher.config.phone_heads[0]
    with torch.no_grad():
        taught = teacher(features).phones[..., :units].float().softmax(2)
    heard = logits[..., :units].float().log_softmax(2)
    shared = frames - max(delay, teacher.config.delay_frames)
    taught, heard = (
        by_slot.repeat_interleave(frames // by_slot.shape[1], 1)[:, lag : lag + shared]
        for by_slot, lag in ((taught, teacher.config.delay_frames), (heard, delay))
    )
    return -(taught * heard).sum(2).mean()


@numba.njit(cache=True)
def _labels(alignments: np.ndarray, delay: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each frame's unit and the phones before and after it, delayed; and each crop's phones, with their count."""
    batch, frames, _ = alignments.shape
    labels = np.zeros((3, batch, frames), np.int64)
    spoken, counts = np.zeros((batch, frames), np.int64), np.zeros(batch, np.int64)
    for row, alignment in enumerate(alignments):
        phones = alignment[:, PHONE]
        before = start = 0
        for end in range(1, frames + 1):
            if end < frames and phones[end] == phones[start] and not alignment[end, STARTS]:
                continue
            if phones[start]:
                for frame in range(start, min(end, frames - delay)):
                    labels[0, row, frame + delay] = 2 * phones[start] - (alignment[frame, PROGRESS] < 128)
                labels[1, row, start + delay : end + delay] = before
                labels[2, row, start + delay : end + delay] = phones[end] if end < frames else 0
                if start + delay + 3 < frames:
                    spoken[row, counts[row]] = phones[start]
                    counts[row] += 1
            before, start = phones[start], end
    return labels, spoken, counts
