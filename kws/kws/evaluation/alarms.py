"""One keyword's false alarms at any threshold, from the highest of its scores on the background."""

import bisect
import math
from collections.abc import Iterator, Sequence

import numpy as np

from kws_runtime.keywords.rivals import PATIENCE
from kws_runtime.steps import STEP_SECONDS
from kws_runtime.trigger import USUAL_AGE, events

MERGE_SECONDS = 1.0  # events closer than this count once
# A threshold that steady sound stays above is no use, however few events it gives, and is slow to replay.
MOST_STEPS_IN_A_CLUSTER = 200
# Steps this far apart cannot affect each other's events.
REACH = max(USUAL_AGE, math.ceil(MERGE_SECONDS / STEP_SECONDS)) + PATIENCE + 2


def event_times(scores: np.ndarray, threshold: float) -> np.ndarray:
    """When a detector with this one keyword would fire."""
    found = events(scores[:, None], [""], np.array([threshold], np.float32))
    return np.array([event.time for event in found])


class Alarms:
    """Keeps the `capacity` highest steps, and every step above `own_threshold`, so memory stays small."""

    def __init__(self, own_threshold: float, capacity: int) -> None:
        self._own_threshold, self._capacity = own_threshold, capacity
        self._steps, self._scores = np.zeros(0, np.int64), np.zeros(0, np.float32)
        self._floor, self._seen = 0.0, 0  # every step above the floor is kept

    def add(self, scores: np.ndarray) -> None:
        high = np.flatnonzero(scores > self._floor)
        self._steps = np.concatenate([self._steps, self._seen + high])
        self._scores = np.concatenate([self._scores, scores[high]])
        self._seen += len(scores)
        if len(self._scores) > self._capacity:
            self._floor = min(self._own_threshold, float(np.partition(self._scores, -self._capacity)[-self._capacity]))
            kept = self._scores > self._floor
            self._steps, self._scores = self._steps[kept], self._scores[kept]

    def count(self, threshold: float) -> int:
        high = self._scores > threshold
        return self._count(self._steps[high], self._scores[high])

    def lowest_thresholds(self, allowances: Sequence[int]) -> list[float]:
        """For each number of false alarms, the most sensitive threshold that gives no more.

        The search ends once there are clearly too many, since far lower down events merge into a few endless ones.
        """
        lowest: dict[int, float] = {}
        most = 0
        for threshold, count in self._sweep():
            most = max(most, count)
            if most > max(allowances) + 2:
                break
            lowest |= {allowed: threshold for allowed in allowances if count <= allowed and most <= allowed + 2}
        return [lowest[allowed] for allowed in allowances]

    def _sweep(self) -> Iterator[tuple[float, int]]:
        """Each score as a threshold, from the highest down, with its count. Only a new step's cluster is replayed."""
        above: list[int] = []  # places in `_steps`, in order of time
        counts: dict[int, int] = {}  # of each cluster, by its first place
        total, previous = 0, math.inf
        for place in map(int, np.argsort(-self._scores)):
            if (score := float(self._scores[place])) < previous:
                yield score, total
                previous = score
            bisect.insort(above, place)
            cluster = self._cluster(above, bisect.bisect_left(above, place))
            if len(cluster) > MOST_STEPS_IN_A_CLUSTER:
                return
            total -= sum(counts.pop(member, 0) for member in cluster)
            counts[cluster[0]] = self._count(self._steps[cluster], self._scores[cluster])
            total += counts[cluster[0]]
        yield self._floor, total

    def _cluster(self, above: list[int], index: int) -> list[int]:
        first = last = index
        while first and self._steps[above[first]] - self._steps[above[first - 1]] < REACH:
            first -= 1
        while last + 1 < len(above) and self._steps[above[last + 1]] - self._steps[above[last]] < REACH:
            last += 1
        return above[first : last + 1]

    def _count(self, steps: np.ndarray, scores: np.ndarray) -> int:
        """The false alarms if just these steps are above the threshold. Long gaps are closed up."""
        if len(steps) < 2:
            return len(steps)
        places = np.concatenate([[0], np.minimum(np.diff(steps), REACH).cumsum()])
        packed = np.zeros(places[-1] + 1, np.float32)
        packed[places] = scores
        gaps = np.diff(event_times(packed, 0))
        return 1 + int((gaps >= MERGE_SECONDS - 1e-6).sum())
