"""Reading CTC posteriors, which are (steps, symbols) probabilities with the blank as symbol 0."""

from collections.abc import Sequence

import numpy as np

Labels = tuple[int, ...]
SAMPLES_A_TAKE = 30


def likeliest_labels(takes: Sequence[np.ndarray]) -> Labels:
    """Among those drawn from each take's posteriors, the labels that all of them together bear out best."""
    random = np.random.default_rng(0)
    drawn = [labels for posteriors in takes for labels in sample_labels(posteriors, SAMPLES_A_TAKE, random) if labels]
    candidates = list(dict.fromkeys([(1 + int(takes[0][:, 1:].sum(0).argmax()),), *drawn]))
    return candidates[np.sum([log_likelihoods(candidates, posteriors) for posteriors in takes], 0).argmax()]


def sample_labels(posteriors: np.ndarray, count: int, random: np.random.Generator) -> list[Labels]:
    """The labels of the likeliest path, and of `count` random ones."""
    draws = random.random((count, len(posteriors), 1))
    paths = np.vstack([posteriors.argmax(1), (posteriors.cumsum(1)[:, :-1] < draws).sum(2)])
    is_new = (paths > 0) & (np.diff(paths, prepend=0) != 0)
    return [tuple(path[new].tolist()) for path, new in zip(paths, is_new, strict=True)]


def log_likelihoods(candidates: Sequence[Labels], posteriors: np.ndarray) -> np.ndarray:
    """The forward algorithm, for all candidates at once."""
    lengths = np.array([len(labels) for labels in candidates])
    padded = np.array([labels + (0,) * (lengths.max() - len(labels)) for labels in candidates], np.intp).T
    may_follow = padded[1:] != padded[:-1]  # a repeated label needs a blank between
    # Row i of `blanks` comes before label i. Doubles are wide enough for a few seconds without logarithms.
    blanks, labels = np.zeros((len(padded) + 1, len(candidates))), np.zeros(padded.shape)
    blanks[0] = 1
    for step in posteriors:
        arriving = labels + blanks[:-1]
        arriving[1:] += labels[:-1] * may_follow
        blanks[1:] += labels
        blanks *= step[0]
        labels = arriving * step[padded]
    columns = np.arange(len(candidates))
    return np.log(blanks[lengths, columns] + labels[lengths - 1, columns] + np.finfo(float).tiny)
