"""The detection error trade-off: misses against false alarms, in a panel for each condition."""

from pathlib import Path

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from kws.cli.output.figures import saved_figure
from kws.cli.output.lines import printable
from kws.evaluation.measure import Report

MOST_CURVES, PANELS_A_ROW = 10, 3


def save_plot(report: Report, path: Path) -> None:
    conditions = list(report["at_rate"]["conditions"])
    columns = 2 if len(conditions) == 4 else min(PANELS_A_ROW, len(conditions))
    rows = -(-len(conditions) // columns)
    with saved_figure(path, (2.4 + 4.6 * columns, 0.4 + 4 * rows)) as figure:
        legend: dict[str, Artist] = {}
        for index, condition in enumerate(conditions):
            axes = figure.add_subplot(rows, columns, index + 1, sharey=figure.axes[0] if index else None)
            _draw(axes, report, condition)
            legend |= {printable(str(line.get_label())): line for line in (*axes.lines, *axes.collections)}
        figure.axes[0].set_ylim(0, min(1.02, figure.axes[0].get_ylim()[1]))
        figure.legend(legend.values(), legend.keys(), loc="outside right upper", frameon=False)
        figure.suptitle(f"Misses against false alarms in {report['background_hours']:.3g} hours of background")


def _draw(axes: Axes, report: Report, condition: str) -> None:
    curve, own = report["curve"], report["at_sensitivity"]
    rates = [point["false_alarms_per_hour"] for point in curve]
    if 1 < len(own["keywords"]) <= MOST_CURVES:
        for index, (keyword, found) in enumerate(own["keywords"].items()):
            if condition in found["conditions"]:
                misses = [point["miss_rates"][keyword][condition] for point in curve]
                axes.plot(rates, misses, color=f"C{index}", linewidth=1, label=keyword)
    means = [point["conditions"][condition] for point in curve]
    name = "Mean" if len(own["keywords"]) > 1 else next(iter(own["keywords"]))
    axes.plot(rates, [mean["miss_rate"] for mean in means], "k.-", linewidth=2, label=name)
    low, high = np.array([mean["miss_rate_interval"] for mean in means]).T
    axes.fill_between(rates, low, high, color="black", alpha=0.12, linewidth=0, label="95% interval")
    own_misses = own["conditions"][condition]["miss_rate"]
    axes.plot(own["false_alarms_per_hour"], own_misses, "k*", ms=13, mfc="gold", clip_on=False, label="Own sensitivity")
    axes.axvline(report["target_false_alarms_per_hour"], color="grey", linestyle=":", label="Target rate")
    _label(axes, condition, 1 / report["background_hours"])


def _label(axes: Axes, condition: str, one_alarm: float) -> None:
    axes.set_xscale("symlog", linthresh=one_alarm, linscale=0.3)  # a plain logarithm has no place for none
    axes.set_xlim(left=0)
    ticks = np.array(LogLocator(subs=(1, 3)).tick_values(one_alarm, axes.get_xlim()[1]))
    axes.set_xticks([0, *ticks[(ticks >= one_alarm) & (ticks <= axes.get_xlim()[1])]])
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(title=printable(condition), xlabel="False alarms an hour, for each keyword", ylabel="Missed")
    axes.grid(alpha=0.3)
