"""Score the ten Speech Commands words, typed as commands, on the official 12-class test set played as one stream.

TEST has a folder for each class. A clip's answer is its strongest event, or else the one that `Listener.command` would
settle on. A stream cannot say "unknown" or "silence": both are right with no event.
"""

from collections import defaultdict
from pathlib import Path

import click
import numpy as np

import kws
from kws_runtime.audio.files import find_audio
from kws_runtime.keywords.commands import Choice

WORDS = ("yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go")
FOUR = ("yes", "no", "stop", "go")
SLOT = 2 * 16000  # samples: each one-second clip is followed by a second of silence


def play(detectors: dict[str, kws.Detector], paths: list[Path]) -> dict[str, list[list[kws.Detection]]]:
    """Each detector's events in each clip, with no reset."""
    events = defaultdict(list)
    for path in paths:
        samples = kws.read_audio(path)[:SLOT]
        for name, detector in detectors.items():
            events[name].append(detector.process(np.pad(samples, (0, SLOT - len(samples)))))
    return events


def strongest(events: list[kws.Detection]) -> str:
    return max(events, key=lambda event: event.score).keyword if events else ""


def settled(events: list[kws.Detection]) -> str:
    choice = Choice()
    choice.is_made(events, np.inf)
    return choice.best.keyword if choice.best else ""


@click.command(help=__doc__)
@click.argument("test", type=Path)
@click.option("--model", default="default")
@click.option("--trained", type=Path, help="Also score this file of the ten words, from `kws train`, as it stands.")
def main(test: Path, model: str, trained: Path | None) -> None:
    paths = list(np.random.default_rng(0).permutation(find_audio([test])))
    classes = np.array([path.parent.name for path in paths])
    detectors = {
        "Ten commands": kws.Detector(WORDS, model=model, awake=True),
        "Four commands": kws.Detector(FOUR, model=model, awake=True),
        "Four, as wake words": kws.Detector(FOUR, model=model),
    } | ({"Trained": kws.Detector(trained)} if trained else {})
    names = sorted(set(classes))
    headings = " | ".join(name.strip("_") for name in names)
    click.echo(f"| | All {len(paths)} clips | As `command` settles | Listed words | {headings} |")
    click.echo("|---" * (len(names) + 4) + "|")
    for name, events in play(detectors, paths).items():
        wanted = np.where(np.isin(classes, detectors[name].keywords), classes, "")
        right, live = (np.array([*map(answer, events)]) == wanted for answer in (strongest, settled))
        by_class = " | ".join(f"{right[classes == word].mean():.0%}" for word in names)
        listed = right[wanted != ""].mean()
        click.echo(f"| {name} | **{right.mean():.1%}** | {live.mean():.1%} | {listed:.1%} | {by_class} |")


if __name__ == "__main__":
    main()
