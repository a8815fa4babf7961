"""Train a set's phrases from their text in one run of `kws train`, and measure them beside the same phrases typed.

SET has the layout that `kws evaluate` reads. Training never sees it.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
import wave
from pathlib import Path

import click
import numpy as np

from kws.evaluation.dataset import Dataset
from kws_runtime.audio.files import find_audio, read_audio
from kws_runtime.detector import Detector

RATE = 16000
CLIP_BEFORE, CLIP_AFTER = 2.5, 0.5  # seconds around a false alarm
MOST_ALARMS = 10


def kws(*arguments: object) -> str:
    command = [sys.executable, "-m", "kws", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def train(*arguments: object) -> None:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    click.echo(kws("train", *arguments), err=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    click.echo(f"Training took {sum(after[:2]) - sum(before[:2]):.0f} s of CPU.\n")


def measure(test_set: Path, keywords: list, model: str = "default") -> dict:
    return json.loads(kws("evaluate", test_set, "--json", "--model", model, *(f"-k{keyword}" for keyword in keywords)))


def misses(conditions: dict) -> str:
    return " / ".join(f"{found['miss_rate']:.1%}" for found in conditions.values())


def print_table(reports: dict[str, dict]) -> None:
    at_rate, at_default = ([report[point] for report in reports.values()] for point in ("at_rate", "at_sensitivity"))
    rows = {f"Misses: {' / '.join(at_rate[0]['conditions'])}": list(reports), "---": ["---"] * len(reports)}
    for phrase in at_rate[0]["keywords"]:
        rows[phrase] = [misses(point["keywords"][phrase]["conditions"]) for point in at_rate]
    rows["**Mean, at 0.37 false alarms an hour**"] = [f"**{misses(point['conditions'])}**" for point in at_rate]
    rows["Mean, at the default sensitivity"] = [misses(point["conditions"]) for point in at_default]
    rows["False alarms an hour there"] = [f"{point['false_alarms_per_hour']:.2f}" for point in at_default]
    rows["Median delay there"] = [f"{point['median_delay_seconds']} s" for point in at_default]
    for name, cells in rows.items():
        click.echo(f"| {name} | {' | '.join(cells)} |")


def relative_cost(trained: Detector, typed: Detector) -> float:
    """The best of many short turns each, which a busy machine disturbs least."""
    samples, seconds = np.random.default_rng(0).normal(0, 0.05, 10 * RATE).astype(np.float32), []
    for detector in (trained, typed) * 30:
        started = time.process_time()
        detector.process(samples)
        seconds.append(time.process_time() - started)
    return min(seconds[::2]) / min(seconds[1::2])


def save_false_alarms(model: Path, speech: Path, folder: Path) -> list[Path]:
    """Clips of the first false alarms in `speech` that fire on their own too."""
    detector, clips = Detector(model), []
    for path in find_audio([speech]):
        samples = read_audio(path)
        for event in detector.process(samples) + detector.flush():
            clip = samples[max(int((event.time - CLIP_BEFORE) * RATE), 0) : int((event.time + CLIP_AFTER) * RATE)]
            clips.append(folder / f"{path.stem}-{event.time:.0f}.wav")
            with wave.open(str(clips[-1]), "wb") as file:
                file.setparams((1, 2, RATE, 0, "NONE", ""))
                file.writeframes((clip.clip(-1, 1) * 32767).astype("<i2").tobytes())
        if len(clips) >= MOST_ALARMS:
            break
    return still_firing(model, clips)


def still_firing(model: Path, clips: list[Path]) -> list[Path]:
    detector = Detector(model)
    return [clip for clip in clips if detector.process(read_audio(clip)) + detector.flush()]


@click.command(help=__doc__, context_settings={"ignore_unknown_options": True})
@click.argument("test_set", metavar="SET", type=Path)
@click.argument("options", metavar="[OPTIONS FOR kws train]", nargs=-1, type=click.UNPROCESSED)
@click.option("--phrases", "most", default=50, show_default=True, help="From a set with more, take this many evenly.")
@click.option("--model", default="default", help="The typed model, if training starts from another --checkpoint.")
@click.option("--alarms-from", type=Path, help="Other speech: train again with its false alarms as negatives.")
@click.option("--typed/--no-typed", default=True, help="Measure the typed phrases too.")
@click.option("--keep", type=Path, help="A folder for the models.")
def main(
    test_set: Path, options: tuple, most: int, typed: bool, model: str, alarms_from: Path | None, keep: Path | None
) -> None:
    phrases = Dataset.find([test_set], []).phrases()
    phrases = list(phrases[:: -(-len(phrases) // most)])
    with tempfile.TemporaryDirectory() as scratch:
        first, second = ((keep or Path(scratch)) / name for name in ("trained.onnx", "retrained.onnx"))
        train(*phrases, "-o", first, *options)
        reports = {"Typed": measure(test_set, phrases, model)} if typed else {}
        reports["Trained"] = measure(test_set, [first])
        if alarms_from and (clips := save_false_alarms(first, alarms_from, first.parent)):
            train(*phrases, "-o", second, *options, *(f"--negatives={clip}" for clip in clips))
            click.echo(f"Of {len(clips)} false alarms given as negatives, {len(still_firing(second, clips))} remain.\n")
            reports["Trained with negatives"] = measure(test_set, [second])
        print_table(reports)
        cost = relative_cost(Detector(first), Detector(phrases, model=model))
        click.echo(f"\nThe trained model takes {cost:.2f} times the CPU of the typed phrases.")


if __name__ == "__main__":
    main()
