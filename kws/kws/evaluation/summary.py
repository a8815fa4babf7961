"""The report as text."""

from collections.abc import Sequence

from kws.cli.output.columns import format_columns
from kws.evaluation.measure import Report

MOST_ROWS = 20


def summarise(report: Report) -> str:
    own, hours = report["at_sensitivity"], report["background_hours"]
    counts = ", ".join(f"{misses['recordings']} {name}" for name, misses in own["conditions"].items())
    parts = [f"Keywords: {len(own['keywords'])}. Recordings: {counts or 'none'}. Background: {hours:.3g} hours."]
    if report["at_rate"]:
        rate, allowed = report["target_false_alarms_per_hour"], report["allowed_false_alarms"]
        title = f"At {rate:g} false alarms an hour (at most {allowed} for each keyword in this background)"
        if not allowed and rate:
            title += f"\nThis background is too short to show that rate: it takes {1 / rate:.2g} hours to expect one."
        parts.append(f"{title}\n{_table(report['at_rate'])}")
    parts.append(f"At the detector's own sensitivity\n{_table(own)}")
    ending = "In brackets: 95% confidence intervals."
    if len(own["keywords"]) > MOST_ROWS:
        ending += " For each keyword and recording, add --json."
    return "\n\n".join([*parts, ending])


def _table(point: Report) -> str:
    conditions, keywords = list(point["conditions"]), point["keywords"]
    rows = [["Keyword", *(f"Missed, {name}" for name in conditions), "False alarms an hour", "Delay", "Sensitivity"]]
    if len(keywords) <= MOST_ROWS:
        rows += [
            [name, *_cells(found, conditions), str(found["sensitivity"] or "-")] for name, found in keywords.items()
        ]
    if len(keywords) > 1:
        rows.append([f"Mean of {len(keywords)}", *_cells(point, conditions), ""])
    return format_columns(rows if conditions else [[*row[:-2], row[-1]] for row in rows])  # nor any delay


def _cells(found: Report, conditions: Sequence[str]) -> list[str]:
    rate, delay = found["false_alarms_per_hour"], found["median_delay_seconds"]
    return [
        *(_misses(found["conditions"][name]) if name in found["conditions"] else "-" for name in conditions),
        "-" if rate is None else "{:.2f} ({:.2f}-{:.2f})".format(rate, *found["false_alarms_per_hour_interval"]),
        "-" if delay is None else f"{delay * 1000:.0f} ms",
    ]


def _misses(misses: Report) -> str:
    low, high = misses["miss_rate_interval"]
    return f"{misses['miss_rate']:.1%} ({low * 100:.1f}-{high * 100:.1f})"
