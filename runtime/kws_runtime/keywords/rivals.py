"""How long each keyword waits for a better one, from how the listed keywords sound."""

from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from kws_runtime.keywords.set import Keyword

# In steps: for any keyword, and for one that shares this many phones in a row with another.
PATIENCE, PATIENCE_IF_ALIKE, ALIKE_PHONES = 1, 3, 3
# For one that another goes on from: a pause, and then each further phone.
PAUSE_STEPS, STEPS_A_PHONE, MOST_PATIENCE = 6, 3, 60


class Rivalry(NamedTuple):
    patience: list[int]  # the steps from a keyword's crossing its threshold to its event
    ranks: list[int]  # a keyword that holds another outranks it, whatever their scores


def no_rivalry(keywords: tuple[Keyword, ...]) -> Rivalry:
    """Each as if it were listed alone."""
    return Rivalry([PATIENCE if keyword.sounds else 0 for keyword in keywords], [0] * len(keywords))


@lru_cache(maxsize=16)
def rivalry(keywords: tuple[Keyword, ...], can_fire: tuple[bool, ...]) -> Rivalry:
    said = [[tuple(way.split()) for way in k.sounds if on] for k, on in zip(keywords, can_fire, strict=True)]
    owners: dict[tuple[str, ...], set[int]] = {}
    for index, ways in enumerate(said):
        for phones in ways:
            owners.setdefault(phones, set()).add(index)
    runs = [{way[at : at + ALIKE_PHONES] for way in ways for at in range(len(way) - ALIKE_PHONES + 1)} for ways in said]
    counts = Counter(run for each in runs for run in each)
    patience = [PATIENCE_IF_ALIKE if any(counts[run] > 1 for run in each) else PATIENCE for each in runs]
    ranks, lengths = [0] * len(keywords), sorted(set(map(len, owners)))
    for longer in sorted(range(len(said)), key=lambda index: max(map(len, said[index]), default=0)):
        for way in said[longer]:
            for first, last in ((at, at + n) for n in lengths if n < len(way) for at in range(len(way) - n + 1)):
                for shorter in owners.get(way[first:last], set()) - {longer}:
                    rest = PAUSE_STEPS + STEPS_A_PHONE * (len(way) - last) if last < len(way) else 0
                    patience[shorter] = min(max(patience[shorter], PATIENCE_IF_ALIKE + rest), MOST_PATIENCE)
                    ranks[longer] = max(ranks[longer], ranks[shorter] + 1)
    # An old file does not say how its keywords sound, and has done its own waiting.
    return Rivalry([steps if ways else 0 for steps, ways in zip(patience, said, strict=True)], ranks)
