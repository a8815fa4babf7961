"""At the default sensitivity: false alarms by phrase length, near misses, similar keywords and long streams.

PHRASES is a folder from cut_phrases.py. BACKGROUND is unbroken speech, and MUSIC is music; neither was trained on.
"""

import random
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import click
import numpy as np

import kws
from kws_runtime.audio.files import find_audio
from kws_runtime.g2p import pronounce
from kws_runtime.trigger import events

RATE = 16000
HOUR = 3600 * RATE
DRAWS = 4  # of other words, for each phrase


def syllables(phrase: str) -> int:
    return sum(phone[-1].isdigit() for word in pronounce(phrase)[0] for phone in word)


def false_alarms(phrases: list[str], audio: Iterable[np.ndarray], model: str) -> dict[str, float]:
    """An hour, for each phrase listening by itself."""
    detector = kws.Detector(phrases, model=model)
    scores = np.concatenate([detector.scores(samples) for samples in audio])
    hours = len(scores) * detector.frame_seconds / 3600
    return {
        phrase: len(events(scores[:, [index]], [phrase], detector.thresholds[[index]])) / hours
        for index, phrase in enumerate(phrases)
    }


def near_misses(phrase: str, others: list[list[str]], chooser: random.Random) -> dict[str, str]:
    """Keywords for which a recording of `phrase` is a near miss."""
    words, other = phrase.split(), chooser.choice([other for other in others if len(other) == len(phrase.split())])
    found = {
        "Only the first half is said": " ".join(words + other),
        "Only the second half is said": " ".join(other + words),
        "The words are reordered": " ".join(words[-1:] + words[:-1]),
    }
    if len(words) == 3:
        found["The middle word differs"] = " ".join([words[0], other[1], words[2]])
    return {kind: keyword for kind, keyword in found.items() if set(other).isdisjoint(words) and keyword != phrase}


def heard(detector: kws.Detector, samples: np.ndarray) -> list[str]:
    return [event.keyword for event in detector.process(samples) + detector.flush()]


def near_miss_rows(said: dict[str, np.ndarray], model: str) -> Iterator[tuple[str, str]]:
    chooser, others = random.Random(0), [phrase.split() for phrase in said]
    tried, fired = Counter[str](), Counter[str]()
    for phrase, samples in DRAWS * list(said.items()):
        keywords = near_misses(phrase, others, chooser)
        if not keywords:
            continue
        detector = kws.Detector([phrase, *keywords.values()], model=model)
        peaks = dict(zip(detector.keywords, detector.scores(samples).max(0), strict=True))
        for kind, keyword in keywords.items():
            tried[kind] += 1
            fired[kind] += peaks[keyword] > detector.thresholds[0]
        if peaks[phrase] > detector.thresholds[0] and len(words := phrase.split()) > 1:
            twin = " ".join([*words[:-1], chooser.choice([o[-1] for o in others if o[-1] != words[-1]])])
            kind = "Of two keywords that differ in the last word, the wrong one"
            tried[kind] += 1
            fired[kind] += twin in heard(kws.Detector([phrase, twin], model=model), samples)
    for kind, count in tried.items():
        yield f"{kind}: fires", f"{fired[kind] / count:.1%} of {count}"


def long_stream_rows(
    said: dict[str, np.ndarray], speech: list[np.ndarray], hours: float, model: str
) -> Iterator[tuple[str, str]]:
    noise = np.random.default_rng(0).normal(0, 0.02, HOUR // 60).astype(np.float32)
    before = {"nothing": [], "silence": [0 * noise], "noise": [noise], "speech": speech}
    for name, pieces in before.items():
        detector, played = kws.Detector(list(said), model=model), 0
        while pieces and played < hours * HOUR:
            for piece in pieces:
                detector.process(piece)
                played += len(piece)
        found = sum(detector.scores(samples)[:, index].max() > 0.5 for index, samples in enumerate(said.values()))
        when = f"after {played / HOUR:.1f} h of {name}, with no reset" if pieces else "by a fresh detector"
        yield f"Found {when}", f"{found} of {len(said)}"


@click.command(help=__doc__)
@click.argument("phrases", type=Path)
@click.argument("background", type=Path)
@click.argument("music", type=Path)
@click.option("--model", default="default", show_default=True)
@click.option("--hours", default=8.0, show_default=True, help="How long the long streams are.")
def main(phrases: Path, background: Path, music: Path, model: str, hours: float) -> None:
    said = {path.parent.name.replace("-", " "): kws.read_audio(path) for path in find_audio([phrases / "clean"])}
    speech = [kws.read_audio(path) for path in find_audio([background])]
    rows = []
    for name, audio in (("speech", speech), ("music", map(kws.read_audio, find_audio([music])))):
        rates = false_alarms(list(said), audio, model)
        for label, wanted in (("2", [2]), ("3", [3]), ("4 or more", range(4, 99)), ("3 or more", range(3, 99))):
            group = [rate for phrase, rate in rates.items() if syllables(phrase) in wanted]
            figures = f"mean {np.mean(group):.3f}, median {np.median(group):.2f}, worst {max(group):.1f}"
            rows.append((f"False alarms an hour of {name}, {len(group)} phrases of {label} syllables", figures))
    rows += near_miss_rows(said, model)
    rows += long_stream_rows(dict(list(said.items())[::8]), speech, hours, model)
    click.echo("| Measure | Result |\n|---|---|")
    for row in rows:
        click.echo(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
