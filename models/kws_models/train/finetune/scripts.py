"""What to splice: a phrase as people might say it, and things that are nearly the phrase."""

import numpy as np

from kws_models.train.finetune.inventory import IS_VOWEL, PAUSE, Inventory
from kws_models.train.finetune.splicing import Script
from kws_models.train.negatives import DIFFERENCE, swap_word
from kws_runtime.phones import PHONES

# Chances.
ACCENT, PAUSE_BETWEEN_WORDS, WORDS_BEFORE, WORDS_AFTER = 0.3, 0.15, 0.15, 0.25
# In a shorter phrase, another vowel makes another word.
FEWEST_PHONES_FOR_ACCENT = 6
MERGER = 0.4  # the chance of a speaker who says "caught" as "cot"
_AO, _AA, _R = (1 + PHONES.index(phone) for phone in ("AO", "AA", "R"))


def as_said(random: np.random.Generator, phrase: np.ndarray) -> np.ndarray:
    """`phrase`, sometimes with one vowel moved to a neighbour, as accents do."""
    if random.random() < MERGER:
        phrase = phrase.copy()
        phrase[(phrase[:, 0] == _AO) & (np.append(phrase[1:, 0], 0) != _R), 0] = _AA
    vowels = np.flatnonzero(IS_VOWEL[phrase[:, 0]])
    if len(phrase) < FEWEST_PHONES_FOR_ACCENT or not len(vowels) or random.random() >= ACCENT:
        return phrase
    changed, place = phrase.copy(), random.choice(vowels)
    changed[place, 0] = random.choice(np.flatnonzero(IS_VOWEL & (DIFFERENCE[phrase[place, 0]] < 1)))
    return changed


def near_miss(random: np.random.Generator, phrase: np.ndarray, inventory: Inventory) -> np.ndarray:
    """`phrase` with a word or a part left out or replaced, or with some phones swapped; or just other words."""
    kind, other = random.random(), inventory.words(random, int(random.integers(1, 7)))
    if kind < 0.15:
        return other
    if kind < 0.4 or len(phrase) < 2:
        changed = phrase.copy()
        for place in random.permutation(len(phrase))[: random.integers(1, 3) + (len(phrase) > 4)]:
            changed[place, 0] = 1 + random.choice(np.flatnonzero(IS_VOWEL[1:] == IS_VOWEL[phrase[place, 0]]))
        return changed
    if kind < 0.55 and phrase[1:, 2].any():
        # Between two more words, each of its own is an inner one.
        return swap_word(random, np.concatenate([phrase[:1], phrase, phrase[:1]]), inventory.spoken)[1:-1]
    cut, filler = random.integers(1, len(phrase)), other[: random.integers(1, 7) * (random.random() < 0.6)]
    words = 1 + np.flatnonzero(phrase[1:, 2])
    if len(words) and random.random() < 0.25:
        cut = random.choice(words)
    if kind < 0.73:
        return np.concatenate([phrase[:cut], filler])
    if kind < 0.91:
        return np.concatenate([filler, phrase[cut:]])
    return np.concatenate([phrase[:cut], filler, phrase[cut + random.integers(2, 5) :]])


def in_context(random: np.random.Generator, rows: np.ndarray, inventory: Inventory) -> Script:
    """The phones `rows` between pauses, and sometimes other words."""
    gaps = 1 + np.flatnonzero(rows[1:, 2])
    if len(gaps) and random.random() < PAUSE_BETWEEN_WORDS:
        rows = np.insert(rows, random.choice(gaps), PAUSE, 0)
    before, after = (
        inventory.words(random, 4) if random.random() < chance else rows[:0] for chance in (WORDS_BEFORE, WORDS_AFTER)
    )
    start = 1 + len(before)
    return Script(np.concatenate([[PAUSE], before, rows, after, [PAUSE]]), start, start + len(rows))
