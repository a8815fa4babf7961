"""One keyword's false alarms at any threshold, from the highest of its scores on the background."""

import bisect
import math
from collections.abc import Iterator, Sequence

import numpy as np

from kws_runtime.trigger import PATIENCE_SECONDS, REST_SECONDS, events

MERGE_SECONDS = 1.0  # events closer than this count once
# A threshold that steady sound stays above is no use, however few events it gives, and is slow to replay.
MOST_FRAMES_IN_A_CLUSTER = 200


def event_times(scores: np.ndarray, threshold: float, frame_seconds: float) -> np.ndarray:
    """When a detector with this one keyword would fire."""
    found = events(scores[:, None], [""], np.array([threshold], np.float32), frame_seconds)
    return np.array([event.time for event in found])


class Alarms:
    """Keeps the `capacity` highest frames, and every frame above `own_threshold`, so memory stays small."""

    def __init__(self, own_threshold: float, frame_seconds: float, capacity: int) -> None:
        self._own_threshold, self._frame_seconds, self._capacity = own_threshold, frame_seconds, capacity
        # Frames further apart than this cannot affect each other's events.
        self._reach = math.ceil((max(REST_SECONDS, MERGE_SECONDS) + PATIENCE_SECONDS) / frame_seconds) + 2
        self._frames, self._scores = np.zeros(0, np.int64), np.zeros(0, np.float32)
        self._floor, self._seen = 0.0, 0  # every frame above the floor is kept

    def add(self, scores: np.ndarray) -> None:
        high = np.flatnonzero(scores > self._floor)
        self._frames = np.concatenate([self._frames, self._seen + high])
        self._scores = np.concatenate([self._scores, scores[high]])
        self._seen += len(scores)
        if len(self._scores) > self._capacity:
            self._floor = min(self._own_threshold, float(np.partition(self._scores, -self._capacity)[-self._capacity]))
            kept = self._scores > self._floor
            self._frames, self._scores = self._frames[kept], self._scores[kept]

    def count(self, threshold: float) -> int:
        high = self._scores > threshold
        return self._count(self._frames[high], self._scores[high])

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
        """Each score as a threshold, from the highest down, with its count. Only a new frame's cluster is replayed."""
        above: list[int] = []  # places in `_frames`, in order of time
        counts: dict[int, int] = {}  # of each cluster, by its first place
        total, previous = 0, math.inf
        for place in map(int, np.argsort(-self._scores)):
            if (score := float(self._scores[place])) < previous:
                yield score, total
                previous = score
            bisect.insort(above, place)
            cluster = self._cluster(above, bisect.bisect_left(above, place))
            if len(cluster) > MOST_FRAMES_IN_A_CLUSTER:
                return
            total -= sum(counts.pop(member, 0) for member in cluster)
            counts[cluster[0]] = self._count(self._frames[cluster], self._scores[cluster])
            total += counts[cluster[0]]
        yield self._floor, total

    def _cluster(self, above: list[int], index: int) -> list[int]:
        first = last = index
        while first and self._frames[above[first]] - self._frames[above[first - 1]] < self._reach:
            first -= 1
        while last + 1 < len(above) and self._frames[above[last + 1]] - self._frames[above[last]] < self._reach:
            last += 1
        return above[first : last + 1]

    def _count(self, frames: np.ndarray, scores: np.ndarray) -> int:
        """The false alarms if just these frames are above the threshold. Long gaps are closed up."""
        if len(frames) < 2:
            return len(frames)
        places = np.concatenate([[0], np.minimum(np.diff(frames), self._reach).cumsum()])
        packed = np.zeros(places[-1] + 1, np.float32)
        packed[places] = scores
        gaps = np.diff(event_times(packed, 0, self._frame_seconds))
        return 1 + int((gaps >= MERGE_SECONDS - 1e-6).sum())
