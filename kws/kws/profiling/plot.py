"""The report as a picture: latency along the stream, time by stage, and CPU."""

from pathlib import Path

from matplotlib.axes import Axes

from kws.cli.output.figures import saved_figure
from kws.cli.output.lines import printable
from kws.profiling.summary import RUNS, stage_title
from kws.profiling.timing import Report


def save_plot(report: Report, path: Path) -> None:
    with saved_figure(path, (10, 6.5)) as figure:
        axes = figure.subplot_mosaic("pp;sc", height_ratios=(3, 2))
        figure.suptitle(printable(f"{', '.join(report['models'])} on {report['machine']}"), fontsize="medium")
        _draw_positions(axes["p"], report["by_position"])
        stages = {stage_title(name): time for name, time in (report["stages_us"] or {}).items()}
        _draw_bars(axes["s"], stages, "Time by stage (µs a call)" if stages else "This model has no stages", "%.1f")
        runs = {title: report[name]["cpu_ms_per_second"] for name, title in RUNS.items() if report[name]}
        _draw_bars(axes["c"], runs, "CPU (ms a second of audio)", "%.2f")


def _draw_positions(axes: Axes, positions: list[Report]) -> None:
    minutes = [position["until_seconds"] / 60 for position in positions]
    for name in ("p99", "median"):
        axes.plot(minutes, [position[f"{name}_us"] for position in positions], ".-", label=name)
    axes.set(xlabel="Stream position (minutes of audio, played flat out)", ylabel="Latency (µs a call)")
    axes.set(xlim=(0, None), ylim=(0, 1.1 * axes.get_ylim()[1]))
    axes.legend(frameon=False, loc="lower right", ncols=2)
    axes.grid(alpha=0.3)


def _draw_bars(axes: Axes, values: dict[str, float], label: str, pattern: str) -> None:
    axes.bar_label(axes.barh(list(values), list(values.values()), color="C1"), fmt=pattern, padding=3)
    axes.invert_yaxis()
    axes.margins(x=0.15)
    axes.set_xlabel(label)
