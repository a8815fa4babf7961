"""When events come: their delay, and how well `start` and `end` match a forced alignment.

SET/clean has a folder of recordings for each phrase. Each is played 10 ms at a time to a detector that lists its
phrase and two others, and the delay runs until `process` hands the event over.
"""

from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

import kws
from kws_models.checkpoint import load_network
from kws_models.corpus.aligner import align
from kws_models.corpus.features import stored_features
from kws_models.corpus.store import FRAMES_A_SECOND, PHONE, SILENCE, UNUSABLE, Recording
from kws_runtime.audio.files import find_audio

RATE, CHUNK, BLOCK = 16000, 160, 512
LONGEST_GAP = 12  # blocks


def sound_end(samples: np.ndarray) -> float:
    """Where the sound falls 30 dB below its loudest, or near the noise, for over 0.4 s."""
    energy = np.square(samples[: len(samples) // BLOCK * BLOCK]).reshape(-1, BLOCK).mean(1)
    loud = np.flatnonzero(energy > max(energy.max() / 1000, 4 * np.percentile(energy, 40)))
    after = np.concatenate([[energy.argmax()], loud[loud > energy.argmax()], [np.inf]])
    return (after[(np.diff(after) > LONGEST_GAP).argmax()] + 1) * BLOCK / RATE


def aligned_spans(phrase: str, clips: list[np.ndarray]) -> Iterator[tuple[float, float]]:
    features = [stored_features(clip) for clip in clips]
    recordings = [Recording("", phrase, frames=len(each)) for each in features]
    rows = align(load_network("aligner"), recordings, np.concatenate(features))
    for phones in np.split(rows[:, PHONE], np.cumsum([len(each) for each in features])[:-1]):
        spoken = np.flatnonzero(~np.isin(phones, (SILENCE, UNUSABLE))) / FRAMES_A_SECOND
        yield (spoken[0], spoken[-1] + 1 / FRAMES_A_SECOND) if len(spoken) else (np.nan, np.nan)


def handed_over(detector: kws.Detector, clip: np.ndarray) -> Iterator[tuple[float, kws.Detection]]:
    detector.reset()
    padded = np.pad(clip, (0, RATE))
    for end in range(CHUNK, len(padded), CHUNK):
        yield from ((end / RATE, detection) for detection in detector.process(padded[end - CHUNK : end]))


@click.command(help=__doc__)
@click.argument("recordings", metavar="SET", type=Path)
@click.option("--model", "models", multiple=True, default=["default", "tiny"])
def main(recordings: Path, models: tuple[str, ...]) -> None:
    folders = sorted((recordings / "clean").iterdir())
    phrases, rows = [folder.name.replace("-", " ") for folder in folders], {model: [] for model in models}
    for index, (phrase, folder) in enumerate(zip(phrases, folders, strict=True)):
        clips = [kws.read_audio(path) for path in find_audio([folder])]
        spans = list(aligned_spans(phrase, clips))
        for model in models:
            detector = kws.Detector((2 * phrases)[index : index + 3], model=model)
            for clip, (start, end) in zip(clips, spans, strict=True):
                for when, event in [pair for pair in handed_over(detector, clip) if pair[1].keyword == phrase][:1]:
                    rows[model].append((when - sound_end(clip), abs(event.start - start), abs(event.end - end)))
    click.echo("| Model | Events | Delay, median | 95th percentile | `start`, median error | `end` |")
    click.echo("|---|--:|--:|--:|--:|--:|")
    for model, found in rows.items():
        delay, start, end = np.nanmedian(found, 0)
        figures = (f"{1000 * each:.0f} ms" for each in (delay, np.percentile(np.array(found)[:, 0], 95), start, end))
        click.echo(f"| {model} | {len(found)} | {' | '.join(figures)} |")


if __name__ == "__main__":
    main()
