"""Train each cell for the same number of steps, and compare size, speed, validation loss and misses."""

import json
import subprocess
import sys
from pathlib import Path

import click

from kws_models.checkpoint import load_network
from kws_runtime.steps import STEP_SECONDS

COLUMNS = ("Cell", "In the cells", "Parameters", "µs a step", "Training speed", "Validation loss", "Misses")
# Each row changes the default recipe.
ROWS = {
    "`gru` (the default)": [],
    "`gru-cho`": ["cell=gru-cho"],
    "`mgu`": ["cell=mgu"],
    "`coupled`": ["cell=coupled"],
    "`conv-gru`": ["cell=conv-gru"],
    "`lstm`": ["cell=lstm"],
    "`gru`, 2 layers, no feed-forward": ["layers=2", "feed_forward=0"],
}


def kws(*arguments: object) -> str:
    command = [sys.executable, "-m", "kws", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def train(changes: list[str], corpus: Path, folder: Path, steps: int) -> None:
    settings = [f"model.{change}" for change in changes]
    settings += [f"training.steps={steps}", f"training.guided_steps={steps // 2}", f"training.save_every={steps // 2}"]
    settings += [
        'training.start_from=""',
        "training.batch=32",
        "training.learning_rate=0.006",
        "calibration.phrases=100",
        "calibration.hours=0.5",
    ]
    kws("pretrain", "default", "--corpus", corpus, "-o", folder, *(f"--set={setting}" for setting in settings))


def measure(folder: Path, recordings: Path) -> list[str]:
    model, saved = folder / "model.onnx", folder / "evaluation.json"
    if not saved.exists():
        saved.write_text(kws("evaluate", recordings, "--model", model, "--json"))
    misses = json.loads(saved.read_text())["at_rate"]["conditions"].values()
    profile = json.loads(kws("profile", "--model", model, "--seconds", 1, "--json"))
    log = json.loads((folder / "log.jsonl").read_text().splitlines()[-1])
    network = load_network(folder / "model.pt")
    return [
        f"{sum(weight.numel() for weight in network.acoustic.layers.parameters()):,}",
        f"{profile['parameters']:,}",
        f"{profile['flat_out']['latency_us']['median'] * STEP_SECONDS / profile['frame_seconds']:.1f}",
        f"{log['audio_seconds_a_cpu_second']:,}",
        f"{log['total']:.2f}",
        " / ".join(f"{condition['miss_rate']:.0%}" for condition in misses),
    ]


@click.command(help=__doc__)
@click.argument("corpus", type=Path)
@click.argument("recordings", type=Path)
@click.option("--runs", type=Path, default="runs/cells", show_default=True, help="Finished runs here are kept.")
@click.option("--steps", default=500, show_default=True)
def main(corpus: Path, recordings: Path, runs: Path, steps: int) -> None:
    click.echo(f"| {' | '.join(COLUMNS)} |\n|{'---|' * len(COLUMNS)}")
    for label, changes in ROWS.items():
        folder = runs / ("-".join(changes) or "default")
        if not (folder / "model.onnx").exists():
            train(changes, corpus, folder, steps)
        click.echo(f"| {' | '.join([label, *measure(folder, recordings)])} |")


if __name__ == "__main__":
    main()
