"""Saying any run of phones with pieces of real speech, joined in the middle of phones, where sound is steadiest."""

from typing import NamedTuple

import numba
import numpy as np
from scipy.ndimage import uniform_filter1d

from kws_models.corpus.store import FEATURE_STEP, PHONE, PHONE_START, PROGRESS, SILENCE, STARTS, WORD_START
from kws_models.train.crops import STRETCH
from kws_models.train.finetune.inventory import ANY_STRESS, IS_VOWEL, KEY_BITS, LONGEST_RUN, Inventory

CANDIDATES = 16  # tried for each piece
# A run that the corpus says fewer times than this is used less, so that no one recording is learnt by heart.
PLENTY = 24
EDGE_PAUSE = 14  # frames of a recording's own pause that are kept on each side
FADE_FRAMES = 3.0


class Utterance(NamedTuple):
    features: np.ndarray  # (frames, MELS) log power
    alignment: np.ndarray  # (frames, 4): rows as in the corpus
    start: int  # the frames of the part that matters, between its context
    end: int


class Script(NamedTuple):
    rows: np.ndarray  # (phones, 3), with a pause at each end
    start: int  # the phones of the part that matters
    end: int


def splice(
    random: np.random.Generator, inventory: Inventory, features: np.ndarray, script: Script, slowing: float
) -> Utterance:
    """`features` is the corpus's. The speech lasts about exp(`slowing`) times as long as its pieces did."""
    view, phones = int(random.integers(features.shape[1])), script.rows[:, 0]
    halves = _choose_halves(random, inventory, features, view, script.rows.astype(np.int64))
    firsts, lengths = _half_spans(inventory, halves, phones)
    frames = np.repeat(firsts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
    joined = _smooth_seams(features[frames, view] * np.float32(FEATURE_STEP), np.flatnonzero(np.diff(frames) != 1) + 1)

    natural = lengths.reshape(-1, 2).sum(1)
    stretch = np.exp(slowing * STRETCH[phones] + random.normal(0, 0.15, len(phones)))
    durations = np.maximum(np.rint(natural * stretch).astype(int), 2)
    edges, owners = np.append(0, np.cumsum(durations)), np.repeat(np.arange(len(phones)), durations)
    progress = (np.arange(edges[-1]) - edges[owners] + 0.5) / durations[owners]
    read = (np.cumsum(natural) - natural)[owners] + (progress * natural[owners]).astype(int)

    alignment = np.zeros((edges[-1], 4), np.uint8)
    alignment[:, PHONE], alignment[:, PROGRESS] = phones[owners], 256 * progress
    starts = np.where(script.rows[:, 2], WORD_START, PHONE_START)
    alignment[edges[:-1], STARTS] = starts * (phones != SILENCE)
    return Utterance(joined[read], alignment, edges[script.start], edges[script.end])


def _half_spans(inventory: Inventory, halves: np.ndarray, phones: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first frame and the length of each half of each phone. A pause gives only what is next to speech."""
    firsts, whole = inventory.first_frames[halves], inventory.lengths[halves]
    lengths = (whole + np.arange(2)) // 2
    is_pause = phones == SILENCE
    lengths[is_pause] = np.minimum(whole[is_pause], EDGE_PAUSE // 3)
    lengths[0], lengths[-1] = (0, min(whole[0, 1], EDGE_PAUSE)), (min(whole[-1, 0], EDGE_PAUSE), 0)
    firsts[:, 1] += whole[:, 1] - lengths[:, 1]
    return firsts.ravel(), lengths.ravel()


def _smooth_seams(features: np.ndarray, seams: np.ndarray) -> np.ndarray:
    """Bring each piece towards the level of the last, and fade what is left of the jump over a few frames."""
    jumps = uniform_filter1d(features[seams] - features[seams - 1], 3, axis=1)
    levels = np.zeros(len(seams) + 1, np.float32)
    for index, jump in enumerate(jumps.mean(1).tolist()):
        levels[index + 1] = min(max(0.6 * (levels[index] - jump), -2), 2)
    offsets = np.arange(len(features), dtype=np.float32)[:, None] - seams.astype(np.float32) + 0.5
    fades = -0.5 * np.sign(offsets) * np.exp((0.5 - np.abs(offsets)) / FADE_FRAMES)
    return features + (levels - levels.mean())[(offsets > 0).sum(1), None] + fades @ (jumps + np.diff(levels)[:, None])


@numba.njit(cache=True)
def _choose_halves(
    random: np.random.Generator, inventory: Inventory, features: np.ndarray, view: int, rows: np.ndarray
) -> np.ndarray:
    """For each phone, the inventory's rows that give its first and its second half."""
    halves, at = np.zeros((len(rows), 2), np.int64), 0
    while at < len(rows) - 1:
        length = min(2 + int(random.exponential(3.0)), LONGEST_RUN, len(rows) - at)
        needed = 1 + random.random() * PLENTY
        while length > 1:
            low, high = _matches(inventory, rows[at : at + length])
            if high - low >= (needed if length > 2 else 1):
                break
            length -= 1
        row = _best_row(random, inventory, features, view, rows[at : at + length], halves[at, 0] if at else -1)
        halves[at, 1] = row
        for offset in range(1, length):
            halves[at + offset] = row + offset
        if length == 1:  # nobody says these two in a row
            halves[at + 1] = _best_row(random, inventory, features, view, rows[at + 1 : at + 2], -1)
        at += max(length - 1, 1)
    return halves


@numba.njit(cache=True)
def _matches(inventory: Inventory, run: np.ndarray) -> tuple[int, int]:
    """The range of the inventory's keys that begin with `run`."""
    key, unused = 0, KEY_BITS * (LONGEST_RUN - len(run))
    for phone in run[:, 0]:
        key = key << KEY_BITS | inventory.stand_ins[phone]
    low, high = key << unused, (key + 1) << unused
    return int(np.searchsorted(inventory.keys, low)), int(np.searchsorted(inventory.keys, high))


@numba.njit(cache=True)
def _best_row(
    random: np.random.Generator, inventory: Inventory, features: np.ndarray, view: int, run: np.ndarray, before: int
) -> int:
    """Of a few places that say `run`, one that is clear, is stressed alike, and joins well to the row `before`."""
    low, high = _matches(inventory, run)
    best, best_row = np.inf, 0
    for _ in range(min(CANDIDATES, 1 + (high - low) // 4)):
        row = inventory.places[low + int(random.random() * (high - low))]
        cost = 0.0
        for offset in range(len(run)):
            phone, frames = run[offset, 0], inventory.lengths[row + offset]
            if phone == SILENCE:
                cost += 1.0 * (frames < 8)
                continue
            stress, starts_word = run[offset, 1], run[offset, 2]
            cost += 0.8 * (IS_VOWEL[phone] and stress != ANY_STRESS and stress != inventory.rows[row + offset, 1])
            cost += 0.3 * (starts_word != inventory.rows[row + offset, 2])
            cost += 0.4 * (frames < 4) + 1.0 * (frames > 35)
        if before >= 0 and run[0, 0] != SILENCE:
            left = features[inventory.first_frames[before] + inventory.lengths[before] // 2, view]
            right = features[inventory.first_frames[row] + inventory.lengths[row] // 2, view]
            total = squares = 0.0
            for band in range(len(left)):
                jump = FEATURE_STEP * (float(left[band]) - float(right[band]))
                total, squares = total + jump, squares + jump * jump
            cost += (squares / len(left) - 0.7 * (total / len(left)) ** 2) ** 0.5
        if cost < best:
            best, best_row = cost, row
    return best_row
