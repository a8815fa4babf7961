"""The assistant's loop: hearing a wake word over playback, and knowing when the command after it has ended.

SET has clean/PHRASE/ and background/ (speech with none of the phrases). ROOMS holds impulse responses.
SENTENCES is a prepared corpus, whose held-out English sentences are the commands. NOISE is a folder.
"""

import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from unittest import mock

import click
import numpy as np
from scipy.signal import oaconvolve

import kws
from kws_models.corpus.store import FRAMES_A_SECOND, PHONE, SILENCE, UNUSABLE, Corpus
from kws_runtime.audio.files import find_audio
from kws_runtime.model.file import load_model

RATE, BLOCK = 16000, 512
LEARNING = 10 * RATE  # of playback in each room, before the first phrase
PHRASES_A_ROOM, MOST_DELAY, CLIPPED_AT = 10, RATE // 5, 0.7
LONGEST_SENTENCE, IN_TIME = 5.0, 0.8  # seconds


def loudest(samples: np.ndarray) -> float:
    """The level of the loudest 32 ms."""
    return float(np.sqrt(np.square(samples[: len(samples) // BLOCK * BLOCK]).reshape(-1, BLOCK).mean(1).max())) + 1e-9


def at_level(samples: np.ndarray, level: float) -> np.ndarray:
    return samples * np.float32(level / loudest(samples))


def through(room: np.ndarray, playback: np.ndarray, delay: int) -> np.ndarray:
    limit = CLIPPED_AT * abs(playback).max()
    return np.pad(oaconvolve(playback.clip(-limit, limit), room), (delay, 0))[: len(playback)]


def scenes(folder: Path, rooms: list[np.ndarray], count: int, random: np.random.Generator) -> Iterator[tuple]:
    """A phrase, some recordings of it end to end, their edges, other speech, a room and a delay."""
    phrases, background = sorted((folder / "clean").iterdir()), find_audio([folder / "background"])
    for index in range(count):
        phrase = phrases[index % len(phrases)]
        paths = random.choice(find_audio([phrase]), PHRASES_A_ROOM, replace=False)
        clips = [np.pad(at_level(kws.read_audio(path), 0.03), (0, RATE // 2)) for path in paths]
        said = np.concatenate([np.zeros(LEARNING, np.float32), *clips])
        edges = (LEARNING + np.cumsum([0, *map(len, clips)])) / RATE
        speech = np.resize(kws.read_audio(random.choice(background)), len(said))
        room, delay = rooms[random.integers(len(rooms))], random.integers(MOST_DELAY + 1)
        yield phrase.name.replace("-", " "), said, edges, speech * (0.9 / abs(speech).max()), room, delay


def echo(folder: Path, rooms: Path, model: str, count: int) -> None:
    random, fired, costs = np.random.default_rng(0), {}, {}
    responses = [kws.read_audio(path) for path in find_audio([rooms])]
    for phrase, said, edges, speech, room, delay in scenes(folder, responses, count, random):
        detector, hiss = kws.Detector(phrase, model=model), random.normal(0, 1e-4, len(said)).astype(np.float32)
        volume = np.float32(10 ** random.uniform(-1.5, 0))  # a monitor's level follows the volume control
        own = np.concatenate([speech[:LEARNING], said[LEARNING:] * (0.9 / abs(said).max())])
        for name, voice, playback, decibels in (
            ("Missed, with no playback", said, 0 * speech, 0),
            ("Missed, with playback as loud as the voice", said, speech, 0),
            ("Missed, with playback 10 dB louder", said, speech, 10),
            ("Fired by its own playback saying the phrase", 0, own, 10),
        ):
            sound = through(room, playback, delay)
            spans = [sound[round(first * RATE) : round(last * RATE)] for first, last in pairwise(edges)]
            heard = voice + hiss + sound * np.float32(0.03 * 10 ** (decibels / 20) / np.median([*map(loudest, spans)]))
            for given in (None, playback * volume):
                began = time.process_time()
                events = detector.process(heard, playback=given) + detector.flush()
                costs.setdefault((name, given is None), []).append((time.process_time() - began) * RATE / len(heard))
                hits = np.histogram([event.end for event in events], edges)[0] > 0
                fired.setdefault(name, ([], []))[given is not None].extend(hits ^ name.startswith("Missed"))
    click.echo(f"| Of {count * PHRASES_A_ROOM} phrases | Not cancelled | With `playback` | CPU a second, each |")
    click.echo("|---|--:|--:|--:|")
    for name, (plain, cancelled) in fired.items():
        cost = ", ".join(f"{1000 * np.mean(costs[name, is_plain]):.1f}" for is_plain in (True, False))
        click.echo(f"| {name} | {np.mean(plain):.1%} | {np.mean(cancelled):.1%} | {cost} ms |")


class Recorded:
    """Stands in for a microphone."""

    is_connected, is_closed = True, False

    def __init__(self, samples: np.ndarray) -> None:
        self._blocks = iter(np.split(samples, range(640, len(samples), 640)))

    def read(self, _wanted: int | None) -> np.ndarray | None:
        block = next(self._blocks, None)
        self.is_closed = block is None
        return block


def sentences(corpus: Corpus, count: int, random: np.random.Generator) -> Iterator[tuple[np.ndarray, float]]:
    """Each from its first phone on, with the seconds to the end of its last, by the corpus's alignment."""
    recordings, edges, alignment = corpus.speech.recordings, corpus.speech.edges(), corpus.alignment()
    for index in random.permutation(len(recordings)):
        one, phones = recordings[index], alignment[edges[index] : edges[index + 1] - 1, PHONE]
        is_sentence = one.held_out and one.language == "en" and len(one.text.split()) > 2
        if count and is_sentence and UNUSABLE not in phones and (phones != SILENCE).any():
            first, last = np.flatnonzero(phones != SILENCE)[[0, -1]] / FRAMES_A_SECOND
            if last - first <= LONGEST_SENTENCE:
                count -= 1
                yield kws.read_audio(one.path)[round(first * RATE) :], last - first + 1 / FRAMES_A_SECOND


def utterances(folder: Path, corpus: Path, noise: Path, model: str, count: int, pause: float | None) -> None:
    random, ends, cost, heard = np.random.default_rng(0), {}, 0.0, 0.0
    noises, wakes = find_audio([noise]), find_audio([folder / "clean" / "computer"])
    detector, options = kws.Detector("computer", model=model), {"pause": pause} if pause else {}
    for sentence, seconds in sentences(Corpus(corpus), count, random):
        events = []
        while not events:
            wake = at_level(kws.read_audio(random.choice(wakes)), 0.1)
            events = detector.process(wake) + detector.flush()
        wake = np.pad(wake[: round((events[0].end + 0.1) * RATE)], (0, random.integers(RATE)))
        clean = np.concatenate([wake, at_level(sentence, 0.1), np.zeros(3 * RATE, np.float32)])
        other = at_level(np.resize(kws.read_audio(random.choice(noises)), len(clean)), 0.1 / 10**0.5)
        hiss = random.normal(0, 3e-5, len(clean)).astype(np.float32)
        for name, samples in {"Quiet": clean, "Noise at 10 dB": clean + other, "26 dB quieter": clean / 20}.items():
            listener, began = kws.Listener(detector.clone(), Recorded(samples + hiss)), time.process_time()
            audio = listener.utterance(events[0], **options)
            cost, heard, end = cost + time.process_time() - began, heard + listener.time, len(wake) / RATE + seconds
            ends.setdefault(name, []).append((events[0].end + len(audio) / RATE >= end, listener.time - end))
    click.echo(f"| {count} utterances | Whole and in time | Cut short | Over {IN_TIME} s late | Median wait |")
    click.echo("|---|--:|--:|--:|--:|")
    for name, found in ends.items():
        whole, late = np.transpose(found)
        shares = (whole * (late <= IN_TIME), 1 - whole, whole * (late > IN_TIME))
        click.echo(f"| {name} | {' | '.join(f'{share.mean():.1%}' for share in shares)} | {np.median(late):.2f} s |")
    click.echo(f"\nCPU, with the detector: {1000 * cost / heard:.1f} ms a second")


@click.command(help=__doc__)
@click.argument("folder", metavar="SET", type=Path)
@click.argument("rooms", type=Path)
@click.argument("corpus", metavar="SENTENCES", type=Path)
@click.argument("noise", type=Path)
@click.option("--model", default="default", help="It also stands in for the default as the judge of speech.")
@click.option("--rooms", "room_count", default=24, show_default=True, help="Each has ten phrases.")
@click.option("--utterances", "count", default=200, show_default=True)
@click.option("--pause", type=float)
def main(
    folder: Path, rooms: Path, corpus: Path, noise: Path, model: str, room_count: int, count: int, pause: float | None
) -> None:
    if room_count:
        echo(folder, rooms, model, room_count)
    if count:
        with mock.patch("kws.listening.listener.load_model", return_value=load_model(model)):
            utterances(folder, corpus, noise, model, count, pause)


if __name__ == "__main__":
    main()
