"""Train the ten Speech Commands words with `kws train`, and score the official 12-class test set as one stream.

TRAINING holds WORD/SPEAKER_nohash_N.wav, from which the official test speakers are left out. TEST is the official test
set. A clip's answer is its strongest event. A stream cannot say "unknown" or "silence": both are right with no event.
"""

import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import click
import numpy as np

from kws_models.corpus.layouts import read_source
from kws_runtime.audio.files import find_audio, read_audio
from kws_runtime.detector import Detector, shifted_thresholds
from kws_runtime.trigger import events

WORDS = ("yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go")
SLOT = 2 * 16000  # samples: each one-second clip is followed by a second of silence
SENSITIVITIES = (0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.99)
VALIDATION_CLIPS = 150

Clips = list[tuple[Path, str]]  # each with its folder's name


def sample(clips: Clips, each: int) -> Clips:
    """At most `each` of a command, and a fifth as many of any other word, so that no few stand for all of those."""
    by_word = defaultdict(list)
    for index in np.random.default_rng(0).permutation(len(clips)):
        by_word[clips[index][1]].append(clips[index])
    return [clip for word, found in by_word.items() for clip in found[: each if word in WORDS else each // 5]]


def train(clips: Clips, model: Path, options: tuple) -> None:
    recordings, negatives = model.with_name("recordings"), model.with_name("negatives")
    for path, word in clips:
        folder = recordings / word if word in WORDS else negatives / word
        folder.mkdir(parents=True, exist_ok=True)
        (folder / path.name).symlink_to(path)
    # Commands are said to a device that is already awake, so they may fire on running speech more than a wake word.
    arguments = ["-o", model, "--recordings", recordings, "--negatives", negatives, "--false-alarms", "30", *options]
    subprocess.run([sys.executable, "-m", "kws", "train", *WORDS, *arguments], check=True, stdout=sys.stderr)


def play(detectors: dict[str, Detector], clips: Clips) -> dict[str, np.ndarray]:
    """Each detector's scores on the clips, end to end with no reset."""
    scores = defaultdict(list)
    for path, _ in clips:
        samples = read_audio(path)[:SLOT]
        for name, detector in detectors.items():
            scores[name].append(detector.scores(np.pad(samples, (0, SLOT - len(samples)))))
    return {name: np.concatenate(parts) for name, parts in scores.items()}


def right_answers(detector: Detector, scores: np.ndarray, clips: Clips, sensitivity: float) -> np.ndarray:
    thresholds = shifted_thresholds(list(detector.thresholds), [sensitivity] * len(WORDS))
    found = sorted(events(scores, detector.keywords, thresholds, detector.frame_seconds), key=lambda event: event.score)
    answers = {int(event.time * detector.sample_rate // SLOT): event.keyword for event in found}
    return np.array([answers.get(slot) == (word if word in WORDS else None) for slot, (_, word) in enumerate(clips)])


@click.command(help=__doc__, context_settings={"ignore_unknown_options": True})
@click.argument("training", type=Path)
@click.argument("test", type=Path)
@click.argument("options", metavar="[OPTIONS FOR kws train]", nargs=-1, type=click.UNPROCESSED)
@click.option("--recordings", default=300, show_default=True, help="The most to train on for each word.")
@click.option("--model", default="default", help="The typed model, if training starts from another --checkpoint.")
def main(training: Path, test: Path, options: tuple, recordings: int, model: str) -> None:
    source = read_source(training)
    seen, held_out = ([(Path(one.path), one.text) for one in source if one.held_out == side] for side in (False, True))
    validation, tests = sample(held_out, VALIDATION_CLIPS), find_audio([test])
    clips = [(tests[index], tests[index].parent.name) for index in np.random.default_rng(0).permutation(len(tests))]
    with tempfile.TemporaryDirectory() as scratch:
        train(sample(seen, recordings), Path(scratch, "commands.onnx"), options)
        detectors = {"Typed": Detector(WORDS, model=model), "Trained": Detector(Path(scratch, "commands.onnx"))}

    validated = play(detectors, validation)
    for detector in detectors.values():
        detector.reset()
    classes = np.array([word for _, word in clips])
    names = sorted(set(classes))
    click.echo(f"| | All {len(clips)} clips | Sensitivity | {' | '.join(name.strip('_') for name in names)} |")
    click.echo("|---" * (len(names) + 3) + "|")
    for name, scores in play(detectors, clips).items():
        detector = detectors[name]
        best = max(SENSITIVITIES, key=lambda value: right_answers(detector, validated[name], validation, value).mean())
        right = right_answers(detector, scores, clips, best)
        by_class = " | ".join(f"{right[classes == word].mean():.0%}" for word in names)
        click.echo(f"| {name} | **{right.mean():.1%}** | {best} | {by_class} |")


if __name__ == "__main__":
    main()
