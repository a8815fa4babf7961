"""Near misses in the speaker's own voice, made by spoiling half of a take."""

from collections.abc import Sequence

import numpy as np

from kws_runtime.audio.speech import find_phrase
from kws_runtime.keywords.enrol.takes import Take


def make_decoys(takes: Sequence[Take]) -> list[Take]:
    """Two from each take, one for either half. From take to take, that half is reversed or left out by turns."""
    decoys = []
    for index, take in enumerate(takes):
        samples = take.samples
        span = find_phrase(samples) or slice(0, len(samples))
        middle = (span.start + span.stop) // 2
        for turn, (start, stop) in enumerate([(span.start, middle), (middle, span.stop)], index):
            spoilt = samples[start:stop][::-1] if turn % 2 else samples[:0]
            decoys.append(Take(take.label, np.concatenate([samples[:start], spoilt, samples[stop:]])))
    return decoys
