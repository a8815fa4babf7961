"""Every phone that one side of a corpus says, indexed so that any run of phones can be looked up."""

from typing import NamedTuple

import numba
import numpy as np

from kws_models.corpus.store import PHONE, SILENCE, STARTS, STRESS, UNUSABLE, WORD_START, Corpus
from kws_models.edits import edit_distances
from kws_models.train.negatives import DIFFERENCE, words_around
from kws_runtime.keywords.tokens import Spoken
from kws_runtime.phones import ENGLISH_PHONES, PHONES, VOWELS, Phones, index_among, unstressed

KEY_BITS, LONGEST_RUN = 6, 10  # a run's phones are packed into one integer
BREAK = 2**KEY_BITS - 1  # stands for audio that is not aligned, which no run crosses
MOST_FRAMES = 36_000_000  # 100 hours: a larger corpus is sampled evenly
# A row of phones has the corpus's number for each, whether it is stressed, and whether it starts a word.
ANY_STRESS = 2
PAUSE = (SILENCE, ANY_STRESS, 0)
IS_VOWEL = np.array([False, *(phone in VOWELS for phone in PHONES)])


def phone_rows(words: Spoken) -> np.ndarray:
    is_marked = any(phone[-1].isdigit() for word in words for phone in word)
    rows = [
        (1 + PHONES.index(unstressed(phone)), phone[-1] in "12" if is_marked else ANY_STRESS, not index)
        for word in words
        for index, phone in enumerate(word)
    ]
    return np.array(rows, np.uint8)


def numbers_among(phones: Phones) -> np.ndarray:
    """For each of a corpus's numbers, that of the nearest of `phones`."""
    return np.array([SILENCE, *(1 + index_among(phones, phone) for phone in PHONES)], np.uint8)


AS_ENGLISH = numbers_among(ENGLISH_PHONES)


class Inventory(NamedTuple):
    """A row for each phone or pause, in the order spoken."""

    rows: np.ndarray
    first_frames: np.ndarray
    lengths: np.ndarray  # in frames
    keys: np.ndarray  # the run that starts at each row, sorted
    places: np.ndarray  # the row of each key
    spoken: np.ndarray  # the rows without the pauses
    stand_ins: np.ndarray  # for each phone, itself or the most similar one that the corpus has

    def words(self, random: np.random.Generator, phones: int) -> np.ndarray:
        """The rows of words that someone said, with about this many phones."""
        return self.spoken[slice(*words_around(self.spoken, int(random.integers(len(self.spoken))), phones))]

    def lookalikes(self, phones: np.ndarray, count: int) -> np.ndarray:
        """The first frames of the words from which speech sounds most like `phones`."""
        swaps = np.pad(DIFFERENCE, (0, BREAK + 1 - len(DIFFERENCE)), constant_values=9)
        extras, starts = np.where(np.arange(BREAK + 1) == BREAK, 9, 0.8), np.flatnonzero(self.rows[:, 2])
        by_word = np.minimum.reduceat(edit_distances(phones, self.rows[:, 0], swaps, extras), starts)
        count = min(count, len(by_word))
        return self.first_frames[starts[np.argpartition(by_word, count - 1)[:count]]]


def take_inventory(corpus: Corpus, held_out: bool) -> Inventory:
    alignment, edges = corpus.alignment(), corpus.speech.edges()
    chosen = np.flatnonzero([recording.held_out == held_out for recording in corpus.speech.recordings])
    chosen = chosen[:: np.diff(edges)[chosen].sum() // MOST_FRAMES + 1]
    first_frames, lengths = _segments(alignment, edges[chosen], edges[chosen + 1])
    labels = alignment[first_frames]
    phones = np.where(labels[:, PHONE] == UNUSABLE, BREAK, labels[:, PHONE])
    rows = np.stack([phones, labels[:, STRESS], labels[:, STARTS] == WORD_START], 1).astype(np.uint8)

    keys, padded = np.zeros(len(phones), np.int64), np.pad(phones, (0, LONGEST_RUN), constant_values=BREAK)
    for shift in range(LONGEST_RUN):
        keys = keys << KEY_BITS | padded[shift : shift + len(phones)]
    places = np.argsort(keys)
    is_absent = np.bincount(phones, minlength=BREAK)[: len(DIFFERENCE)] == 0
    # The English phone that a model without it would use comes first, then a like one, then one of the same kind.
    distances = DIFFERENCE + DIFFERENCE[np.ix_(AS_ENGLISH, AS_ENGLISH)] + 0.1 * (IS_VOWEL[:, None] != IS_VOWEL)
    distances += 0.6 * (AS_ENGLISH[:, None] != AS_ENGLISH) + 0.2 * (AS_ENGLISH == SILENCE)
    stand_ins = (distances + 9 * is_absent).argmin(1)
    return Inventory(rows, first_frames, lengths, keys[places], places, rows[labels[:, STARTS] > 0], stand_ins)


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
