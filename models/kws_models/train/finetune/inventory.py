"""Every phone that one side of a corpus says, indexed so that any run of phones can be looked up."""

from typing import NamedTuple

import numba
import numpy as np

from kws_models.corpus.store import PHONE, SILENCE, STARTS, STRESS, UNUSABLE, WORD_START, Corpus
from kws_models.train.negatives import DIFFERENCE
from kws_runtime.keywords.tokens import ANY_PLACE, ANY_STRESS, INSIDE_WORD, STARTS_WORD, UNSTRESSED

KEY_BITS, LONGEST_RUN = 6, 10  # a run's phones are packed into one integer
BREAK = 2**KEY_BITS - 1  # stands for audio that is not aligned, which no run crosses
MOST_FRAMES = 36_000_000  # 100 hours: a larger corpus is sampled evenly
PAUSE = (SILENCE, ANY_STRESS, ANY_PLACE)


class Inventory(NamedTuple):
    """A row for each phone or pause, in the order spoken."""

    spelling: np.ndarray  # (rows, 3): phone, stress and place, as `kws_runtime.keywords.tokens` writes them
    first_frames: np.ndarray
    lengths: np.ndarray  # in frames
    keys: np.ndarray  # the run that starts at each row, sorted
    places: np.ndarray  # the row of each key
    word_starts: np.ndarray  # rows
    stand_ins: np.ndarray  # for each phone, itself or the most similar one that the corpus has

    def words(self, random: np.random.Generator, count: int) -> np.ndarray:
        """The spelling of up to `count` words that someone said in a row."""
        word = int(random.integers(len(self.word_starts)))
        rows = self.spelling[self.word_starts[word] : self.word_starts[min(word + count, len(self.word_starts) - 1)]]
        is_spoken = (rows[:, 0] != SILENCE) & (rows[:, 0] != BREAK)
        return rows[np.logical_and.accumulate(is_spoken)]

    def lookalikes(self, phones: np.ndarray, count: int) -> np.ndarray:
        """The first frames of the words from which speech sounds most like `phones`."""
        differences = np.full((BREAK + 1, len(phones)), 9, np.float32)
        differences[: len(DIFFERENCE)] = DIFFERENCE[:, phones]
        distances = _distances_from(self.spelling[:, 0].copy(), differences)
        by_word = np.minimum.reduceat(distances, self.word_starts)
        count = min(count, len(by_word))
        return self.first_frames[self.word_starts[np.argpartition(by_word, count - 1)[:count]]]


def take_inventory(corpus: Corpus, held_out: bool) -> Inventory:
    alignment, edges = corpus.alignment(), corpus.speech.edges()
    chosen = np.flatnonzero([recording.held_out == held_out for recording in corpus.speech.recordings])
    chosen = chosen[:: np.diff(edges)[chosen].sum() // MOST_FRAMES + 1]
    first_frames, lengths = _segments(alignment, edges[chosen], edges[chosen + 1])
    rows = alignment[first_frames]
    phones = np.where(rows[:, PHONE] == UNUSABLE, BREAK, rows[:, PHONE])
    starts_word = rows[:, STARTS] == WORD_START
    spelling = np.stack([phones, UNSTRESSED + rows[:, STRESS], np.where(starts_word, STARTS_WORD, INSIDE_WORD)], 1)

    keys, padded = np.zeros(len(phones), np.int64), np.pad(phones, (0, LONGEST_RUN), constant_values=BREAK)
    for shift in range(LONGEST_RUN):
        keys = keys << KEY_BITS | padded[shift : shift + len(phones)]
    places = np.argsort(keys)
    is_absent = np.bincount(phones, minlength=BREAK)[: len(DIFFERENCE)] == 0
    stand_ins = (DIFFERENCE + 9 * is_absent + 0.1 * (np.arange(len(DIFFERENCE)) == SILENCE)).argmin(1)
    words = np.flatnonzero(starts_word)
    return Inventory(spelling.astype(np.uint8), first_frames, lengths, keys[places], places, words, stand_ins)


@numba.njit(cache=True)
def _segments(alignment: np.ndarray, firsts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first frame and the length of each phone, pause and break in the recordings from `firsts` to `ends`."""
    first_frames, lengths = [], []
    for recording in range(len(firsts)):
        start = firsts[recording]
        for frame in range(start + 1, ends[recording] + 1):
            if (
                frame == ends[recording]
                or alignment[frame, STARTS]
                or alignment[frame, PHONE] != alignment[start, PHONE]
            ):
                first_frames.append(start)
                lengths.append(frame - start)
                start = frame
    return np.array(first_frames), np.array(lengths)


@numba.njit(cache=True)
def _distances_from(spoken: np.ndarray, differences: np.ndarray) -> np.ndarray:
    """The edit distance to a phrase from the speech that starts at each row, with less for similar phones."""
    length = differences.shape[1]
    remaining, distances = np.arange(length, -1, -1).astype(np.float32), np.empty(len(spoken), np.float32)
    for row in range(len(spoken) - 1, -1, -1):
        diagonal, extra = remaining[length], 9 if spoken[row] == BREAK else 0.8
        for place in range(length - 1, -1, -1):
            best = min(diagonal + differences[spoken[row], place], remaining[place] + extra, remaining[place + 1] + 1)
            diagonal, remaining[place] = remaining[place], best
        distances[row] = remaining[0]
    return distances
