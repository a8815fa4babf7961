"""`kws evaluate`"""

import json
import math
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from kws.cli.options import build_detector, detector_options, keyword_options, warn
from kws.cli.output.lines import printable
from kws.cli.plot_option import plot_option

MOST_AN_HOUR, LONGEST_GAP_SECONDS = 100, 10


@click.command()
@click.argument("folders", nargs=-1, type=click.Path(True, False, path_type=Path), metavar="[FOLDER]...")
@keyword_options
@detector_options
@click.option(
    "-b",
    "--background",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="A file or folder in which no keyword is spoken. Repeatable.  [default: FOLDER/background]",
)
@click.option(
    "--false-alarms",
    "rate",
    type=click.FloatRange(0, MOST_AN_HOUR),
    default=0.37,
    show_default=True,
    metavar="RATE",
    help="Count misses at this many false alarms an hour, for each keyword.",
)
@click.option(
    "--gap",
    type=click.FloatRange(0, LONGEST_GAP_SECONDS),
    default=0,
    metavar="SECONDS",
    help="Add silence after each recording. One that stops as its phrase ends gets enough anyway.",
)
@click.option("--json", "as_json", is_flag=True, help="Print everything as JSON, with each recording's result.")
@plot_option("misses against false alarms")
def command(
    folders: Sequence[Path],
    background: Sequence[Path],
    rate: float,
    gap: float,
    as_json: bool,
    plot: Path | None,
    **options: Any,
) -> None:
    """Measure misses against false alarms, on recordings of phrases and background audio.

    A set is laid out as CONDITION/PHRASE/*.wav or PHRASE/*.wav, beside background/. Without -k, its phrases are the
    folders' names. With only background, it measures only false alarms.

    \b
    kws evaluate -k "hey computer" recordings --background podcasts
    kws evaluate -k "hey computer" --background podcasts
    kws evaluate my-set --plot det.png
    kws evaluate my-set -k hey-computer.onnx
    """
    from kws.evaluation.dataset import Dataset
    from kws.evaluation.measure import evaluate
    from kws.evaluation.playing import Player
    from kws.evaluation.summary import summarise

    if math.isnan(rate + gap):
        raise click.UsageError("--false-alarms and --gap must be numbers.")
    dataset = Dataset.find(folders, background)
    if plot and not dataset.background:
        raise click.UsageError("--plot needs false alarms to draw. Add: --background FOLDER")
    if plot and not dataset.recordings:
        raise click.UsageError("--plot needs misses to draw. Add a folder of recordings of the phrase.")
    if not (options["keywords"] or options["keywords_file"]):
        options["keywords"] = dataset.phrases()
    detector = build_detector(**options)
    groups = dataset.groups(detector.keywords)
    for keyword in sorted(set(detector.keywords) - {keyword for keyword, _ in groups}) if groups else ():
        warn(f"No folder is named for {keyword!r}, so it is left out.")
    files = [*(path for paths in groups.values() for path in paths), *dataset.background]
    hidden = not sys.stderr.isatty()
    with click.progressbar(length=sum(map(_size, files)), label="Playing", file=sys.stderr, hidden=hidden) as bar:
        report = evaluate(Player(detector, lambda path: bar.update(_size(path))), groups, dataset.background, rate, gap)
    report["problems"] = dataset.problems + report["problems"]
    for message in (*(f"Error: {problem}" for problem in report["problems"]), *report["notes"]):
        warn(printable(message))
    click.echo(json.dumps(report) if as_json else summarise(report))
    if plot and report["curve"]:
        from kws.evaluation.plot import save_plot

        save_plot(report, plot)
    sys.exit(int(bool(report["problems"])))


def _size(path: Path) -> int:
    return path.stat().st_size if os.path.isfile(path) else 0  # noqa: PTH113 (it never raises)
