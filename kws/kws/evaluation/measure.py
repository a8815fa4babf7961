"""The measure itself: from scores to the report that `kws evaluate --json` prints."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from kws.evaluation.alarms import Alarms
from kws.evaluation.dataset import Groups
from kws.evaluation.intervals import count_interval, mean_rate_interval
from kws.evaluation.playing import Player, ScoredGroup
from kws_runtime.detector import Detector
from kws_runtime.errors import AudioError
from kws_runtime.sensitivity import HIGHEST, LOWEST, other_of

FORMAT_VERSION = 1
# A rate is typed rounded: 0.37 an hour in 5.40 hours is 1.998 false alarms, and means 2.
ROUNDING = 0.02
CURVE_MOST_AN_HOUR, CURVE_FEWEST, CURVE_POINTS = 10, 8, 14
CLEAN = "clean"

Report = dict[str, Any]


@dataclass(frozen=True)
class Scores:
    groups: dict[str, dict[str, ScoredGroup]]  # by keyword, then condition
    alarms: dict[str, Alarms]
    hours: float

    @property
    def conditions(self) -> list[str]:
        return list(dict.fromkeys(condition for groups in self.groups.values() for condition in groups))

    @property
    def timed_groups(self) -> list[tuple[str, ScoredGroup]]:
        """Those in which a phrase's end can be trusted: noise, echo and other words all move it."""
        names = self.conditions
        timed = next((name for name in names if name.casefold() == CLEAN or len(names) == 1), None)
        return [(keyword, groups[timed]) for keyword, groups in self.groups.items() if timed in groups]


def allowed_false_alarms(rate: float, hours: float) -> int:
    return math.floor(rate * hours + ROUNDING)


def evaluate(player: Player, recordings: Groups, background: Sequence[Path], rate: float, gap: float) -> Report:
    scores = _play(player, recordings, background, gap)
    own = dict(zip(player.detector.keywords, map(float, player.detector.thresholds), strict=True))
    points = {"at_sensitivity": own}
    report: Report = {"format_version": FORMAT_VERSION, "background_hours": scores.hours, "at_rate": None, "curve": []}
    if scores.hours:
        allowed = allowed_false_alarms(rate, scores.hours)
        allowances = _curve_allowances(allowed, scores.hours)
        lowest = {keyword: scores.alarms[keyword].lowest_thresholds(allowances) for keyword in scores.groups}
        for index, count in enumerate(allowances):
            thresholds = {keyword: found[index] for keyword, found in lowest.items()}
            report["curve"].append(_curve_point(scores, thresholds, count))
            if count == allowed:
                points["at_rate"] = thresholds
        report |= {"target_false_alarms_per_hour": rate, "allowed_false_alarms": allowed}
    report |= {name: _operating_point(scores, thresholds, player.detector) for name, thresholds in points.items()}
    return report | {"recordings": _recordings(scores, points), "problems": player.problems, "notes": _notes(scores)}


def _play(player: Player, recordings: Groups, background: Sequence[Path], gap: float) -> Scores:
    groups: dict[str, dict[str, ScoredGroup]] = {} if recordings else {name: {} for name in player.detector.keywords}
    for (keyword, condition), paths in recordings.items():
        if (group := player.group(keyword, paths, gap)).recordings:
            groups.setdefault(keyword, {})[condition] = group
    if not groups:
        raise AudioError(f"No recording can be read. {player.problems[0]}")
    scores = Scores(groups, *player.background(background))
    if not (recordings or scores.hours):
        raise AudioError(" ".join(["The background holds no sound that can be read.", *player.problems[:1]]))
    return scores


def _curve_allowances(allowed: int, hours: float) -> list[int]:
    most = max(CURVE_FEWEST, CURVE_MOST_AN_HOUR * hours)
    return sorted({0, allowed, *map(round, np.geomspace(1, most, CURVE_POINTS).tolist())})


def _curve_point(scores: Scores, thresholds: dict[str, float], allowed: int) -> Report:
    keywords = {keyword: _misses_by_condition(groups, thresholds[keyword]) for keyword, groups in scores.groups.items()}
    return {
        "allowed_false_alarms": allowed,
        "false_alarms_per_hour": allowed / scores.hours,
        "conditions": _means(list(keywords.values()), scores.conditions),
        "miss_rates": {
            keyword: {condition: misses["miss_rate"] for condition, misses in found.items()}
            for keyword, found in keywords.items()
        },
    }


def _operating_point(scores: Scores, thresholds: dict[str, float], detector: Detector) -> Report:
    defaults = {keyword.name: keyword.threshold for each in detector.keyword_sets for keyword in each.keywords}
    delays = {keyword: _delays(group, thresholds[keyword]) for keyword, group in scores.timed_groups}
    keywords: Report = {
        keyword: {
            "threshold": thresholds[keyword],
            "sensitivity": _sensitivity(defaults[keyword], thresholds[keyword]),
            "conditions": _misses_by_condition(groups, thresholds[keyword]),
            **_false_alarms(scores.alarms[keyword].count(thresholds[keyword]), scores.hours),
            **_delay(delays.get(keyword, [])),
        }
        for keyword, groups in scores.groups.items()
    }
    return {
        "conditions": _means([keyword["conditions"] for keyword in keywords.values()], scores.conditions),
        **_false_alarms(sum(keyword["false_alarms"] for keyword in keywords.values()), scores.hours * len(keywords)),
        **_delay([delay for found in delays.values() for delay in found]),
        "keywords": keywords,
    }


def _sensitivity(default: float, threshold: float) -> float | None:
    """The setting, rounded down, that moves `default` to `threshold`. None if even the lowest is too sensitive."""
    rounded = math.floor(other_of(default, threshold) * 1000 + 1e-3) / 1000
    return min(rounded, HIGHEST) if rounded >= LOWEST else None


def _misses_by_condition(groups: dict[str, ScoredGroup], threshold: float) -> Report:
    return {
        condition: _misses([(int(np.isnan(group.first_events(threshold)).sum()), len(group.recordings))])
        for condition, group in groups.items()
    }


def _means(keywords: list[Report], conditions: list[str]) -> Report:
    return {
        name: _misses([(found[name]["misses"], found[name]["recordings"]) for found in keywords if name in found])
        for name in conditions
    }


def _misses(groups: list[tuple[int, int]]) -> Report:
    """Each group of (misses, recordings) weighs the same."""
    misses, sizes = zip(*groups, strict=True)
    rate = fmean(missed / size for missed, size in groups)
    interval = mean_rate_interval(rate, sizes)
    return {"recordings": sum(sizes), "misses": sum(misses), "miss_rate": rate, "miss_rate_interval": interval}


def _false_alarms(count: int, hours: float) -> Report:
    return {
        "false_alarms": count,
        "false_alarms_per_hour": count / hours if hours else None,
        "false_alarms_per_hour_interval": [bound / hours for bound in count_interval(count)] if hours else None,
    }


def _delays(group: ScoredGroup, threshold: float) -> list[float]:
    pairs = zip(group.recordings, group.first_events(threshold).tolist(), strict=True)
    delays = (recording.sounds.delay(time - recording.start) for recording, time in pairs if not math.isnan(time))
    return [delay for delay in delays if delay is not None]


def _delay(delays: list[float]) -> Report:
    middle, late = np.quantile(delays, (0.5, 0.95)).round(3).tolist() if delays else (None, None)
    return {"median_delay_seconds": middle, "p95_delay_seconds": late, "delays_measured": len(delays)}


def _recordings(scores: Scores, points: dict[str, dict[str, float]]) -> list[Report]:
    rows = []
    for keyword, groups in scores.groups.items():
        for condition, group in groups.items():
            missed = {name: np.isnan(group.first_events(thresholds[keyword])) for name, thresholds in points.items()}
            rows += [
                {"file": str(recording.path), "keyword": keyword, "condition": condition, "peak": group.peak(recording)}
                | {f"missed_{name}": bool(flags[index]) for name, flags in missed.items()}
                for index, recording in enumerate(group.recordings)
            ]
    return rows


def _notes(scores: Scores) -> list[str]:
    if not scores.conditions:
        return ["With no recordings of the phrase, misses are not measured."]
    return [] if scores.hours else ["With no background, false alarms are not measured. Add: --background FOLDER"]
