"""The report as text."""

from statistics import median

from kws.cli.output.columns import format_columns
from kws.cli.output.lines import printable
from kws.profiling.timing import Report

RUNS = {"flat_out": "Flat out", "real_time": "Real-time pace", "microphone": "Microphone"}
CALL_NAMES = {"maximum": "worst"}
NO_STAGES = "No time by stage: a model that export has finished, or one from an older kws, has no stages."
MOST_NAMES, STRETCHES = 4, 5


def summarise(report: Report) -> str:
    return "\n\n".join([_facts(report), _runs(report), _stages(report["stages_us"]), _positions(report["by_position"])])


def stage_title(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _facts(report: Report) -> str:
    keywords, startup, memory = report["keywords"], report["startup"], report["peak_memory_bytes"]
    model = [*report["models"], report["cell"], report["parameters"] and f"{report['parameters']:,} parameters"]
    facts = {
        "Machine": report["machine"],
        "Keywords": ", ".join(keywords) if len(keywords) <= MOST_NAMES else str(len(keywords)),
        "Model": f"{', '.join(filter(None, model))}, {report['model_bytes'] / 1e6:.2f} MB",
        "State": f"{report['state_bytes']:,} bytes a stream",
        "Step": f"{report['frame_length']} samples, {report['frame_seconds'] * 1000:g} ms",
        "Start-up": f"{startup['seconds']:.2f} s from process start to the first call "
        f"(imports {startup['import_seconds']:.2f} s, model and keywords {startup['load_seconds']:.2f} s)",
        "Memory": memory and f"{memory / 1e6:.0f} MB at the peak, for the whole process",
    }
    if live := report["microphone"]:
        capture = live["capture_cpu_ms_per_second"]
        share = "capture's CPU is not counted" if capture is None else f"capture takes {capture:.2f} ms of CPU a second"
        facts["Microphone"] = f"{live['device']}, {live['device_rate']} Hz, {live['dropped_seconds']:g} s lost; {share}"
    return "\n".join(f"{name:<12}{printable(fact)}" for name, fact in facts.items() if fact)


def _runs(report: Report) -> str:
    columns = [{"": title} | _cells(report[name]) for name, title in RUNS.items() if report[name]]
    return format_columns([[label, *(column[label] for column in columns)] for label in columns[0]])


def _cells(run: Report) -> dict[str, str]:
    return {
        "CPU, ms a second of audio": f"{run['cpu_ms_per_second']:.2f}",
        "Share of one core": f"{run['cpu_ms_per_second'] / 1000:.3%}",
        "Steps a call": "{mean:.1f} ({minimum:.0f} to {maximum:.0f})".format(**run["steps_a_call"]),
        **{f"A call, {CALL_NAMES.get(name, name)}": _microseconds(value) for name, value in run["latency_us"].items()},
        "Missed deadlines": f"{run['missed_deadlines']} of {run['calls']:,}",
    }


def _stages(stages: dict[str, float] | None) -> str:
    if not stages:
        return NO_STAGES
    total = sum(stages.values())
    rows = [[stage_title(name), _microseconds(time), f"{time / total:.0%}"] for name, time in stages.items()]
    return format_columns([["Stage", "A call", "Share"], *rows])


def _positions(positions: list[Report]) -> str:
    size = -(-len(positions) // STRETCHES)
    groups = [positions[start : start + size] for start in range(0, len(positions), size)]
    ends = [f"{group[-1]['until_seconds'] / 60:.3g} min" for group in groups]
    medians = [_microseconds(median(position["median_us"] for position in group)) for group in groups]
    return format_columns([["Stream position, up to", *ends], ["A call, median", *medians]])


def _microseconds(value: float | None) -> str:
    return "-" if value is None else f"{value:,.1f} µs" if value < 100 else f"{value:,.0f} µs"
