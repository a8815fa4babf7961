"""Whether every word counts, and whether one utterance gives one event, at the default sensitivity.

SET has clean/ and noisy/, with a folder of recordings for each phrase. COMMANDS is a folder of Speech Commands'
words, some of which are opposites.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import click
import numpy as np

import kws
from kws_runtime.audio.files import find_audio

RATE = 16000
BEFORE, AFTER = ("hey", "hi", "okay", "my"), ("on", "off", "up", "stop")
OPPOSITES = {"on": "off", "off": "on", "up": "down", "down": "up"}
GAP = np.zeros(RATE // 10, np.float32)
MARGIN = 0.04  # seconds kept on each side of a phrase that is cut out

Clips = dict[str, list[np.ndarray]]
Trial = tuple[str, bool]


def read_clips(folder: Path) -> Clips:
    folders = sorted(folder.iterdir())
    return {each.name.replace("-", " "): list(map(kws.read_audio, find_audio([each]))) for each in folders}


def heard(detector: kws.Detector, *parts: np.ndarray) -> list[kws.Detection]:
    return detector.process(np.concatenate(parts)) + detector.flush()


def names(detector: kws.Detector, *parts: np.ndarray) -> list[str]:
    return [detection.keyword for detection in heard(detector, *parts)]


def cut_out(clips: Clips, model: str) -> Clips:
    """The recordings that are heard, each from its phrase's start to its end."""
    cuts: Clips = defaultdict(list)
    for phrase, recordings in clips.items():
        detector = kws.Detector(phrase, model=model)
        for clip in recordings:
            for event in heard(detector, clip)[:1]:
                cut = clip[max(round((event.start - MARGIN) * RATE), 0) : round((event.end + MARGIN) * RATE)]
                cuts[phrase].append(cut / np.abs(cut).max() / 4)
    return cuts


def missing_words(clips: Clips, condition: str, model: str) -> Iterator[Trial]:
    for phrase, recordings in clips.items():
        longer = [f"{word} {phrase}" for word in BEFORE] + [f"{phrase} {word}" for word in AFTER]
        detector = kws.Detector(longer, model=model)
        for clip in recordings:
            for index, fired in enumerate(detector.scores(np.pad(clip, (0, RATE))).max(0) > detector.thresholds):
                place = "first" if index < len(BEFORE) else "last"
                yield f"A short {place} word is not said, {condition}: fires", fired


def opposites(cuts: Clips, commands: Path, model: str) -> Iterator[Trial]:
    for word, opposite in OPPOSITES.items():
        takes = cycle(find_audio([commands / word]))
        for phrase, recordings in cuts.items():
            detector = kws.Detector([f"{phrase} {word}", f"{phrase} {opposite}"], model=model)
            for cut, take in zip(recordings[::3], map(kws.read_audio, takes), strict=False):
                start = max(int((np.abs(take) > np.abs(take).max() / 8).argmax()) - RATE // 10, 0)
                samples = np.pad(np.concatenate([cut, take[start:] / np.abs(take).max() / 4]), RATE // 2)
                right, wrong = detector.scores(samples).max(0) > detector.thresholds
                yield "The last word is its opposite: fires", wrong
                yield "The last word is said by another speaker: fires", right


def one_event_each(clips: Clips, cuts: Clips, model: str) -> Iterator[Trial]:
    phrases = list(cuts)
    for phrase, other in zip(phrases, np.roll(phrases, 1).tolist(), strict=True):
        both, nested = (kws.Detector([phrase, each], model=model) for each in (other, f"{phrase} {other}"))
        for clip in clips[phrase]:
            yield "One phrase gives two events", len(heard(both, clip)) > 1
        for first, again, second in list(zip(cuts[phrase], cuts[phrase][1:], cuts[other], strict=False))[::2]:
            yield "The same phrase twice, 0.1 s apart: two events", names(both, first, GAP, again) == [phrase] * 2
            yield "Two phrases, 0.1 s apart: both events", names(both, first, GAP, second) == [phrase, other]
            yield "One keyword begins another: only the longer", names(nested, first, second) == [nested.keywords[1]]
            yield "The same, with just the shorter said: only that", names(nested, first) == [phrase]
        if " " in phrase:
            alone, with_parts = kws.Detector(phrase, model=model), kws.Detector([phrase, *phrase.split()], model=model)
            for clip in (clip for clip in clips[phrase] if heard(alone, clip)):
                yield "A phrase's own words are listed too: only the phrase", names(with_parts, clip) == [phrase]


@click.command(help=__doc__)
@click.argument("recordings", metavar="SET", type=Path)
@click.argument("commands", type=Path)
@click.option("--model", default="default", show_default=True)
def main(recordings: Path, commands: Path, model: str) -> None:
    clean, noisy = (read_clips(recordings / condition) for condition in ("clean", "noisy"))
    cuts, results = cut_out(clean, model), defaultdict(list)
    for measure, result in (
        *missing_words(clean, "clean", model),
        *missing_words(noisy, "noisy", model),
        *opposites(cuts, commands, model),
        *one_event_each(clean, cuts, model),
    ):
        results[measure].append(result)
    click.echo("| Measure | Result | Of |\n|---|--:|--:|")
    for measure, outcomes in results.items():
        click.echo(f"| {measure} | {np.mean(outcomes):.1%} | {len(outcomes):,} |")


if __name__ == "__main__":
    main()
