"""Build the broad measure's recordings: hundreds of phrases cut from speakers who were held out of training.

The result has the layout that `kws evaluate` reads: CONDITION/PHRASE/GROUP.wav, and background/.
"""

import itertools
import wave
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from kws_models.corpus import espeak
from kws_models.corpus.rooms import reverberate
from kws_models.corpus.store import FRAME_HOP, PHONE, SILENCE, STARTS, UNUSABLE, WORD_START, Corpus, Recording
from kws_runtime.audio.files import find_audio, read_audio
from kws_runtime.g2p import split_words
from kws_runtime.phones import PHONES, VOWELS

RATE = 16000
PHONES_A_PHRASE = range(6, 13)
MARGIN = int(0.7 * RATE)


def words_of(recording: Recording) -> list[str]:
    return split_words(recording.text) if recording.language == "en" else espeak.words_of(recording.text)


def candidates(recording: Recording, rows: np.ndarray) -> Iterator[tuple[str, slice]]:
    """Runs of one to three words that end at a pause, as a wake word does."""
    words, starts = words_of(recording), np.flatnonzero(rows[:, STARTS] == WORD_START)
    if len(words) != len(starts):
        return
    for last, start in enumerate(starts):
        end = start + np.isin(rows[start:, PHONE], (SILENCE, UNUSABLE)).argmax()
        if last + 1 < len(starts) and starts[last + 1] < end + 8:
            continue
        for first in range(max(last - 2, 0), last + 1):
            span = rows[starts[first] : end]
            phones = span[span[:, STARTS] > 0, PHONE]
            unbroken = (span[:, PHONE] == SILENCE).sum() < 20
            syllables = sum(PHONES[phone - 1] in VOWELS for phone in phones)
            if len(phones) in PHONES_A_PHRASE and syllables >= 2 and unbroken:
                samples = slice(max(starts[first] - 2, 0) * FRAME_HOP, (end + 4) * FRAME_HOP)
                yield " ".join(words[first : last + 1]), samples


def loudest(samples: np.ndarray) -> float:
    return float(np.square(samples[: len(samples) // 512 * 512]).reshape(-1, 512).mean(1).max() ** 0.5) + 1e-9


def with_noise(samples: np.ndarray, noise: np.ndarray, snr_db: float, random: np.random.Generator) -> np.ndarray:
    stretch = noise.take(random.integers(len(noise)) + np.arange(len(samples)), mode="wrap")
    return samples + stretch * (loudest(samples) / loudest(stretch) / 10 ** (snr_db / 20))


def isolated(cut: np.ndarray, random: np.random.Generator) -> np.ndarray:
    fade = np.minimum(1, np.minimum(np.arange(len(cut)), np.arange(len(cut))[::-1]) / FRAME_HOP)
    return with_noise(np.pad(cut * fade, MARGIN), random.normal(size=RATE), 55, random)


def save(path: Path, samples: np.ndarray, random: np.random.Generator) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples * (32767 * random.uniform(0.1, 0.7) / np.abs(samples).max())).astype("<i2").tobytes())


@click.command(help=__doc__)
@click.argument("corpus_folder", type=Path)
@click.argument("output", type=Path)
@click.option("--noise", type=Path, multiple=True, required=True, help="Noise or music that training never heard.")
@click.option("--rooms", type=Path, required=True, help="Measured room responses.")
@click.option("--phrases", default=500, show_default=True)
@click.option("--language", default="en", show_default=True)
def main(corpus_folder: Path, output: Path, noise: tuple[Path, ...], rooms: Path, phrases: int, language: str) -> None:
    random, corpus = np.random.default_rng(0), Corpus(corpus_folder)
    alignment, edges = corpus.alignment(), corpus.speech.edges()
    held_out = {
        recording: alignment[start:end]
        for recording, (start, end) in zip(corpus.speech.recordings, itertools.pairwise(edges), strict=True)
        if recording.held_out and recording.language == language and len(recording.text.split()) > 1
    }
    # With the spaces gone, a phrase also counts as said when it is part of longer words.
    everything = "|".join("".join(words_of(recording)) for recording in held_out)
    by_speaker: dict[str, list[tuple[Recording, str, slice]]] = {}
    for recording, rows in held_out.items():
        if found := [pair for pair in candidates(recording, rows) if everything.count(pair[0].replace(" ", "")) == 1]:
            by_speaker.setdefault(recording.speaker, []).append((recording, *found[random.integers(len(found))]))
    in_turn = itertools.chain(*itertools.zip_longest(*by_speaker.values()))
    chosen = list(itertools.islice(filter(None, in_turn), phrases))

    sounds = np.concatenate([read_audio(path)[: 30 * RATE] for path in find_audio(noise)])
    responses = find_audio([rooms])
    for recording, phrase, span in chosen:
        whole = read_audio(Path(recording.path))
        clean = isolated(whole[span], random)
        # Its own lead-in before it, and the start of its recording again straight after, as a command would be.
        speech_start = np.flatnonzero(held_out[recording][:, STARTS])[0] * FRAME_HOP
        command = whole[speech_start : span.start][:RATE]
        running = np.concatenate([whole[max(span.start - 2 * RATE, 0) : span.stop - 4 * FRAME_HOP], command])
        room = read_audio(responses[random.integers(len(responses))])
        conditions = {
            "clean": clean,
            "in-speech": isolated(running, random),
            "noisy": with_noise(clean, sounds, 10, random),
            "reverberant": with_noise(reverberate(clean, room), sounds, 20, random),
        }
        name = "-".join(filter(None, (recording.source, recording.group)))
        for condition, samples in conditions.items():
            save(output / condition / phrase.replace(" ", "-") / f"{name}.wav", samples, random)

    used = {recording for recording, _, _ in chosen}
    rest = [recording for recording in held_out if recording not in used]
    for first in range(0, len(rest), 40):
        speech = [read_audio(Path(recording.path)) for recording in rest[first : first + 40]]
        # Other phrases said on their own, so that a pause on each side is not enough to pass.
        for recording, samples in zip(rest[first : first + 40], list(speech), strict=True):
            others = list(candidates(recording, held_out[recording]))
            speech += [isolated(samples[span], random) for _, span in others[:: max(len(others) // 2, 1)]]
        mixed = [with_noise(samples / loudest(samples), sounds, random.uniform(10, 30), random) for samples in speech]
        save(output / "background" / f"{first:05}.wav", np.concatenate(mixed), random)
    click.echo(f"{len(chosen)} phrases from {len(by_speaker)} speakers; {len(rest)} recordings of background")


if __name__ == "__main__":
    main()
