"""`kws detect`"""

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kws.cli.options import channel_option, detector_options, keyword_options, load_detector, warn
from kws.cli.output.lines import format_detection, printable
from kws.cli.plot_option import PLOT_SUFFIXES
from kws.cli.stopping import stoppable
from kws_runtime.errors import KwsError

if TYPE_CHECKING:
    from kws.cli.scanning import Finding
    from kws_runtime.audio.conversion import RawFormat

ENCODINGS = ("s16le", "s16be", "s24le", "s32le", "f32le", "u8", "mulaw", "alaw")
LABEL_SUFFIXES = (".txt",)


@click.command()
@click.argument("inputs", nargs=-1, required=True, metavar="FILE...")
@keyword_options
@detector_options
@channel_option
@click.option("--each", is_flag=True, help="Report every keyword as if it were the only one, to search an archive.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each detection.")
@click.option(
    "--plot",
    type=click.Path(path_type=Path),
    help="Draw the spectrogram, scores and detections: a .png, .svg or .pdf, or a folder for many files.",
)
@click.option(
    "--labels", type=click.Path(path_type=Path), help="Write Audacity labels: a .txt, or a folder for many files."
)
@click.option("--rate", type=int, metavar="HZ", help="The sample rate of raw audio.  [default: 16000]")
@click.option("--channels", type=int, metavar="COUNT", help="The channels in raw audio.  [default: 1]")
@click.option("--encoding", type=click.Choice(ENCODINGS), help="The samples of raw audio.  [default: s16le]")
@click.option("-j", "--jobs", type=click.IntRange(min=1), help="Files to scan at once.  [default: one a core]")
def command(
    inputs: Sequence[str],
    channel: int | None,
    as_json: bool,
    plot: Path | None,
    labels: Path | None,
    rate: int | None,
    channels: int | None,
    encoding: str | None,
    jobs: int | None,
    **options: Any,
) -> None:
    """Find keywords in audio files, in folders of them, or in standard input (-).

    \b
    kws detect -k "hey computer" recording.wav
    arecord -f S16_LE -r 16000 | kws detect -k "hey computer" -
    """
    with stoppable() as stop:
        from kws.cli.scanning import Scan, count_workers, scan_file, scan_in_parallel

        files, problems = _find_files(inputs)
        read = [*inputs, *filter(None, [options["keywords_file"]])]
        if labels and os.path.isfile(labels) and os.path.realpath(labels) in map(os.path.realpath, read):  # noqa: PTH113
            raise click.UsageError("--labels would overwrite the list of keywords or an input. Choose another name.")
        raw = _raw_format(rate, channels, encoding)
        plots = _output_paths("--plot", plot, PLOT_SUFFIXES, files)
        label_files = _output_paths("--labels", labels, LABEL_SUFFIXES, files)
        scans = [Scan(file, channel, raw, *outputs) for file, *outputs in zip(files, plots, label_files, strict=True)]
        detector, settings = load_detector(**options)
        if (workers := count_workers(scans, jobs)) > 1:
            with closing(scan_in_parallel(settings, scans, workers)) as results:
                problems += _print(files, results, as_json)
        else:
            problems += _print(files, (scan_file(detector, scan) for scan in scans), as_json)
    sys.exit(stop.status or int(problems > 0))


def _find_files(inputs: Sequence[str]) -> tuple[list[str], int]:
    """The files to scan, and how many inputs or folders under them could not be listed or held none."""
    from kws_runtime.audio.files import find_audio

    if "-" in inputs and sys.stdin is None:
        raise KwsError("- reads audio from standard input, which is closed. Pipe audio in, or name a file.")
    if "-" in inputs and sys.stdin.isatty():
        raise click.UsageError("- reads audio from a pipe. To use a microphone, run: kws listen")
    files: dict[tuple[str, str], str] = {}
    problems: list[KwsError] = []
    for name in inputs:
        is_folder, earlier = name != "-" and os.path.isdir(name), len(problems)  # noqa: PTH112
        found = list(map(str, find_audio([name], problems.append))) if is_folder else [name]
        if not found and len(problems) == earlier:
            problems.append(KwsError(f"{name} holds no audio files."))
        for file in found:
            folder, file_name = os.path.split(file)  # links may lead to one folder from several inputs
            files.setdefault((folder and os.path.realpath(folder), file_name), file)
    for problem in problems:
        warn(f"Error: {printable(str(problem))}")
    if not files:
        sys.exit(1)
    return list(files.values()), len(problems)


def _raw_format(rate: int | None, channels: int | None, encoding: str | None) -> "RawFormat":
    from kws_runtime.audio.conversion import RawFormat

    given: dict[str, Any] = {"sample_rate": rate, "channels": channels, "encoding": encoding}
    given = {name: value for name, value in given.items() if value is not None}
    return RawFormat(**given, is_stated=bool(given))


def _output_paths(
    option: str, target: Path | None, suffixes: tuple[str, ...], files: Sequence[str]
) -> Sequence[Path | None]:
    """Where each file's output goes. A folder mirrors the inputs, so that equal names do not collide."""
    if target is None:
        return [None] * len(files)
    if target.is_dir() or not (target.suffix or target.exists() or str(target) == "-"):
        paths = [Path(os.path.abspath("stdin" if file == "-" else file)) for file in files]  # noqa: PTH100
        common = os.path.commonpath([path.parent for path in paths])
        return [target / f"{path.relative_to(common)}{suffixes[0]}" for path in paths]
    if target.suffix.lower() not in suffixes:
        raise click.UsageError(f"{option} takes a folder or a name ending in {' or '.join(suffixes)}, not {target}.")
    if len(files) > 1:
        raise click.UsageError(f"There are {len(files)} inputs, so {option} needs a folder.")
    return [target]


def _print(files: Sequence[str], results: Iterable[Iterable["Finding"]], as_json: bool) -> int:
    """Print detections and errors as they come, and return the number of errors."""
    detections = problems = 0
    for file, findings in zip(files, results, strict=True):
        for finding in findings:
            if isinstance(finding, KwsError):
                warn(f"Error: {printable(str(finding))}")
                problems += 1
            else:
                click.echo(format_detection(finding, as_json, file))
                detections += 1
    if not detections and not problems and sys.stderr.isatty():
        warn("No keyword was heard. To see how near it came, add: --plot scores.png")
    return problems
