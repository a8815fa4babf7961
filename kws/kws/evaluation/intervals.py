"""95% confidence intervals for miss rates and for counts of false alarms."""

import math
from collections.abc import Sequence

Z = 1.959964


def mean_rate_interval(rate: float, sizes: Sequence[int]) -> tuple[float, float]:
    """Wilson's interval for the plain mean of the rates of groups of these sizes."""
    trials = len(sizes) ** 2 / sum(1 / size for size in sizes)  # as many as would give the mean's variance
    centre, scale = rate + Z**2 / (2 * trials), 1 + Z**2 / trials
    spread = Z * math.sqrt(rate * (1 - rate) / trials + Z**2 / (4 * trials**2))
    return max(0.0, min(rate, (centre - spread) / scale)), min(1.0, max(rate, (centre + spread) / scale))


def count_interval(count: int) -> tuple[float, float]:
    """Byar's approximation to the exact interval for a Poisson mean."""

    def bound(events: int, z: float) -> float:
        return events * (1 - 1 / (9 * events) + z / (3 * math.sqrt(events))) ** 3

    return bound(count, -Z) if count else 0.0, bound(count + 1, Z)
