"""Phrases to try on each crop: some that it says, and many that it nearly says.

A near miss is a real phrase from elsewhere in the corpus that shares three phones with the crop and resembles
it around them, or one of the crop's own phrases with a word added, dropped or swapped, or its words with too long
a pause between them.
"""

from dataclasses import dataclass
from typing import Any

import numba
import numpy as np

from kws_models.corpus.store import PHONE, SILENCE, STARTS, STRESS, UNUSABLE, WORD_START
from kws_models.edits import fewest_edits
from kws_runtime.keywords.tokens import (
    AFTER,
    ANY_PLACE,
    ANY_STRESS,
    BEFORE,
    FIRST_PHONE,
    INSIDE_WORD,
    STARTS_WORD,
    UNSTRESSED,
    Tokens,
)
from kws_runtime.phones import PHONES

SAID, EDITED, SWAPPED, STAND_INS, CHAINS = 3, 4, 2, 5, 24  # for each crop
STATES = 240
FEWEST_PHONES, MOST_PHONES = 2, 16
# In frames: a pause, one that a phrase may or may not survive, and one that ends it.
PAUSES = np.array([6, 70, 100])
AFTER_EACH_PAUSE = np.array([0.15, 0.7, 1.0, 1.0])  # how likely a phrase is to begin after none, and after those
DOUBTFUL_PAUSE, ENDING_PAUSE = 2, 3
SYMBOLS = 1 + len(PHONES)
SHORT_PHONES = 3
ALIKE = (
    *("AA AO AH AW", "AE EH AH", "IH IY EY Y", "IH AH EH UH", "AY AA AE", "OW AO UH UW L W", "OY AO OW", "ER R AH"),
    *("P T K", "B D G", "P B", "T D", "K G", "S Z TH F", "SH CH JH ZH S", "V DH B F", "M N NG", "HH F K P"),
    *("A AA AH AN", "E EH EY EN", "O AO OW ON", "U UW UH UE OE", "DX RR D L R", "X RH CX HH", "NY N Y"),
)
# What it costs a near miss to have one phone where the crop has another.
DIFFERENCE = np.full((SYMBOLS, SYMBOLS), 1.0)
for _group in ALIKE:
    _members = [1 + PHONES.index(phone) for phone in _group.split()]
    DIFFERENCE[np.ix_(_members, _members)] = 0.45
np.fill_diagonal(DIFFERENCE, 0)

# Columns of a table of spoken phones.
_PHONE, _STRESS, _STARTS_WORD, _AFTER_PAUSE = range(4)


@dataclass(frozen=True)
class Trials:
    tokens: np.ndarray  # (batch, STATES, 3): each crop's chains, end to end
    last_state: np.ndarray  # (batch, CHAINS)
    end_frame: np.ndarray  # (batch, CHAINS): where a phrase that is said ends, and -1 for the others
    edits: np.ndarray  # (batch, CHAINS): how many phones a near miss is from being said; 0 for the others


class TrialMaker:
    def __init__(self, alignment: np.ndarray, most_frames: int = 40_000_000) -> None:
        self.phones, _ = spoken_phones(alignment[:most_frames])
        symbols = self.phones[:, _PHONE].astype(np.int64)
        keys = _trigram(symbols[:-2], symbols[1:-1], symbols[2:])
        self._places = np.argsort(keys, kind="stable")
        self._edges = np.searchsorted(keys[self._places], np.arange(SYMBOLS**3 + 1))

    def draw(self, random: np.random.Generator, alignments: np.ndarray, last_end: int) -> Trials:
        """Trials for (batch, frames, 4) alignments. No phrase that is said ends after the frame `last_end`."""
        batch = len(alignments)
        trials = Trials(
            np.tile([AFTER, ANY_STRESS, ANY_PLACE], (batch, STATES, 1)),
            np.zeros((batch, CHAINS), np.int64),
            np.full((batch, CHAINS), -1),
            np.zeros((batch, CHAINS), np.int64),
        )
        for row, alignment in enumerate(alignments):
            outputs = (array[row] for array in vars(trials).values())
            _fill(random, *spoken_phones(alignment), last_end, self.phones, self._places, self._edges, *outputs)
        return trials


def sample_phrases(random: np.random.Generator, phones: np.ndarray, count: int) -> list[Tokens]:
    """Runs of whole words from a table of spoken phones, from very short to long."""
    places = zip(random.integers(len(phones), size=count), random.integers(1, MOST_PHONES - 1, count), strict=True)
    runs = (phones[slice(*words_around(phones, start, length))] for start, length in places)
    return [tuple(map(tuple, _tokens(random, run).tolist())) for run in runs]


@numba.njit(cache=True)
def _tokens(random: np.random.Generator, phrase: np.ndarray) -> np.ndarray:
    """A chain as `kws_runtime.keywords.tokens` writes them. Some lack stress and word starts, as typed phones can."""
    rows = np.empty((len(phrase) + 2, 3), np.int64)
    rows[0, 0], rows[1:-1, 0], rows[-1, 0] = BEFORE, FIRST_PHONE - 1 + phrase[:, _PHONE], AFTER
    rows[:, 1], rows[:, 2] = ANY_STRESS, ANY_PLACE
    if random.random() < 0.9:
        rows[1:-1, 1] = UNSTRESSED + phrase[:, _STRESS]
        rows[1:-1, 2] = np.where(phrase[:, _STARTS_WORD], STARTS_WORD, INSIDE_WORD)
    return rows


@numba.njit(cache=True)
def spoken_phones(alignment: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row for each phone of an alignment, and the frame after each one's last."""
    count = np.count_nonzero(alignment[:, STARTS])
    phones, ends = np.zeros((count, 4), np.uint8), np.zeros(count, np.int64)
    index, silent = -1, 999
    for frame, row in enumerate(alignment):
        if row[STARTS]:
            index += 1
            pause = np.uint8((silent >= PAUSES).sum())
            phones[index] = (row[PHONE], row[STRESS], np.uint8(row[STARTS] == WORD_START), pause)
        silent = silent + 1 if row[PHONE] == SILENCE else 999 if row[PHONE] == UNUSABLE else 0
        if not silent and index >= 0:
            ends[index] = frame + 1
    return phones, ends


@numba.njit(cache=True)
def _trigram(first: Any, second: Any, third: Any) -> Any:
    """One number for three phones, or for each row of three arrays of them."""
    return (first * SYMBOLS + second) * SYMBOLS + third


@numba.njit(cache=True)
def words_around(phones: np.ndarray, start: int, length: int) -> tuple[int, int]:
    """The whole words that cover at least `length` phones from `start`."""
    end = min(start + length, len(phones))
    while start > 0 and not phones[start, _STARTS_WORD]:
        start -= 1
    while end < len(phones) and not phones[end, _STARTS_WORD]:
        end += 1
    return start, end


@numba.njit(cache=True)
def _said(
    random: np.random.Generator, phones: np.ndarray, ends: np.ndarray, last_end: int, fewest_words: int
) -> tuple[int, int]:
    """A run of the crop's words. Like a wake word, it mostly follows a pause and is often followed by one."""
    for _ in range(40 if len(phones) else 0):
        start, end = words_around(phones, int(random.integers(0, len(phones))), int(random.integers(1, 11)))
        if phones[start:end, _STARTS_WORD].sum() < fewest_words:
            continue
        before_pause = end == len(phones) or phones[end, _AFTER_PAUSE]
        chance = AFTER_EACH_PAUSE[phones[start, _AFTER_PAUSE]] * (1.0 if before_pause else 0.8)
        chance *= 0.25 ** np.count_nonzero(phones[start + 1 : end, _AFTER_PAUSE]) * (0.4 if end - start < 5 else 1.0)
        chance *= not (phones[start + 1 : end, _AFTER_PAUSE] >= DOUBTFUL_PAUSE).any()
        if FEWEST_PHONES <= end - start <= MOST_PHONES and ends[end - 1] <= last_end and random.random() < chance:
            return start, end
    return 0, 0


@numba.njit(cache=True)
def _edited(random: np.random.Generator, phrase: np.ndarray, corpus: np.ndarray) -> np.ndarray:
    """`phrase` with another word, mostly a short one, before it, after it, or in place of one of its own."""
    start = end = 0
    for _ in range(random.integers(1, 5)):
        start, end = words_around(corpus, int(random.integers(0, len(corpus))), 1)
        if 1 < end - start <= SHORT_PHONES:
            break
    word, kind = corpus[start:end], int(random.integers(0, 4))
    first, last = words_around(phrase, int(random.integers(0, len(phrase))), 1)
    if kind < 2 or last - first == len(phrase):
        first = last = kind % 2 * len(phrase)
    elif last - first <= SHORT_PHONES and random.random() < 0.6:
        word = _short_lookalike(random, phrase[first:last], corpus)
    return np.concatenate((phrase[:first], word, phrase[last:]))


@numba.njit(cache=True)
def _interrupted(random: np.random.Generator, phones: np.ndarray) -> np.ndarray:
    """The words on either side of a pause that ends a phrase, if the crop has one."""
    places = 1 + np.flatnonzero(phones[1:, _AFTER_PAUSE] == ENDING_PAUSE)
    if not len(places):
        return phones[:0]
    place = places[random.integers(0, len(places))]
    first = max(place - random.integers(1, 8), 0)
    start, end = words_around(phones, first, place - first + random.integers(1, 4))
    return phones[start:end]


@numba.njit(cache=True)
def swap_word(random: np.random.Generator, phrase: np.ndarray, corpus: np.ndarray) -> np.ndarray:
    """`phrase`, of three words or more, with an inner word dropped, or swapped for one of about its length."""
    words = np.flatnonzero(phrase[:, _STARTS_WORD])
    inner = random.integers(1, len(words) - 1)
    first, last = words[inner], words[inner + 1]
    start = end = 0
    for _ in range(0 if random.random() < 0.12 else 4):
        start, end = words_around(corpus, int(random.integers(0, len(corpus))), 1)
        if end - start <= last - first + 1:
            break
    return np.concatenate((phrase[:first], corpus[start:end], phrase[last:]))


@numba.njit(cache=True)
def _lookalike(
    random: np.random.Generator,
    phones: np.ndarray,
    is_whole: bool,
    corpus: np.ndarray,
    places: np.ndarray,
    edges: np.ndarray,
) -> np.ndarray:
    """The closest of a few, or of a few dozen, phrases that share three phones with `phones`.

    With `is_whole` it stands in for all of them, so that pauses in the right places are not enough to match.
    """
    length = max(len(phones) - 1, 3) if is_whole else int(random.integers(3, 8))
    best, (best_start, best_end) = np.inf, words_around(corpus, int(random.integers(0, len(corpus))), length)
    for _ in range(int(np.exp(random.uniform(0, 4))) if len(phones) >= 3 else 0):
        here = random.integers(0, len(phones) - 2)
        key = _trigram(phones[here, _PHONE], phones[here + 1, _PHONE], phones[here + 2, _PHONE])
        if edges[key] == edges[key + 1]:
            continue
        there = places[random.integers(edges[key], edges[key + 1])]
        lead = here if is_whole else random.integers(0, length - 2)
        start, end = words_around(corpus, max(there - lead, 0), length)
        difference = 0.0
        for place in range(start, end):
            facing = here + place - there
            difference += DIFFERENCE[corpus[place, _PHONE], phones[facing, _PHONE] if 0 <= facing < len(phones) else 0]
        if 0.9 <= difference < best:
            best, best_start, best_end = difference, start, end
    return corpus[best_start:best_end]


@numba.njit(cache=True)
def _short_lookalike(random: np.random.Generator, phones: np.ndarray, corpus: np.ndarray) -> np.ndarray:
    """The closest of a few, or of a few hundred, short words. `phones` are too few to share three with them."""
    best, best_start, best_end = np.inf, 0, 0
    for _ in range(int(np.exp(random.uniform(2, 6)))):
        start, end = words_around(corpus, int(random.integers(0, len(corpus))), 1)
        difference = float(abs(end - start - len(phones)))
        for place in range(min(end - start, len(phones))):
            difference += DIFFERENCE[corpus[start + place, _PHONE], phones[place, _PHONE]]
        if 0.9 <= difference < best and end - start >= FEWEST_PHONES:
            best, best_start, best_end = difference, start, end
    return corpus[best_start:best_end]


@numba.njit(cache=True)
def _fill(
    random: np.random.Generator,
    phones: np.ndarray,
    ends: np.ndarray,
    last_end: int,
    corpus: np.ndarray,
    places: np.ndarray,
    edges: np.ndarray,
    tokens: np.ndarray,
    last_state: np.ndarray,
    end_frame: np.ndarray,
    edits: np.ndarray,
) -> None:
    at = 0
    for chain in range(CHAINS):
        is_swapped, start, end = 0 <= chain - SAID - EDITED < SWAPPED, 0, 0
        if chain < SAID + EDITED + SWAPPED + STAND_INS:
            start, end = _said(random, phones, ends, last_end, 3 if is_swapped else 0)
        is_said = end > 0 and chain < SAID
        is_interrupted = chain == SAID + EDITED + SWAPPED + STAND_INS
        if is_said:
            phrase = phones[start:end]
        elif is_interrupted:
            phrase = _interrupted(random, phones)
        elif end and chain < SAID + EDITED:
            phrase = _edited(random, phones[start:end], corpus)
        elif end and is_swapped:
            phrase = swap_word(random, phones[start:end], corpus)
        elif 0 < end - start <= SHORT_PHONES:
            phrase = _short_lookalike(random, phones[start:end], corpus)
        else:
            phrase = _lookalike(random, phones[start:end] if end else phones, end > 0, corpus, places, edges)
        distance = SHORT_PHONES if is_interrupted else fewest_edits(phrase[:, _PHONE], phones[:, _PHONE])
        fits = FEWEST_PHONES <= len(phrase) <= MOST_PHONES and at + len(phrase) + 2 <= STATES
        if not fits or not (is_said or distance):
            continue
        tokens[at : at + len(phrase) + 2] = _tokens(random, phrase)
        at += len(phrase) + 2
        last_state[chain], end_frame[chain], edits[chain] = at - 1, ends[end - 1] if is_said else -1, distance
