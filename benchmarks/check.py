"""Fit the predictions of `kws check` on held-out speakers, and rank phrases that they were not fitted to.

The two lines of weights that it prints belong in kws/kws/checking/prediction.py.
"""

import itertools
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from cut_phrases import RATE, isolated, with_noise, words_of
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import spearmanr

import kws
from kws.checking.prediction import Traits
from kws_models.corpus.store import FRAME_HOP, PHONE, SILENCE, STARTS, UNUSABLE, WORD_START, Corpus, Recording
from kws_runtime.audio.files import find_audio, read_audio
from kws_runtime.g2p import in_dictionary, pronounce
from kws_runtime.g2p.en.lexicon import all_words
from kws_runtime.model.file import load_model
from kws_runtime.phones import PHONES

PHONES_A_PHRASE, PAUSE_FRAMES = range(2, 15), 8
FEWEST_CUTS, MOST_CUTS, CUTS_A_SPEAKER, NOISES_A_CUT, SNR_DB = 8, 14, 2, 2, 10
# Long phrases seldom recur, so the fit also takes some that are said once, before a pause.
SINGLE_PHRASES, PHRASES_AT_ONCE = 1000, 30
BACKGROUND_HOURS, BACKGROUND_PHRASES, NAMES = 2.5, 200, 100
THRESHOLDS, DEFAULT = np.array([0.1, 0.3, 0.5, 0.7]), 2
FOLDS = 5

Aligned = dict[Recording, np.ndarray]
audio_of = cache(lambda recording: read_audio(Path(recording.path)))


class Cut(NamedTuple):
    recording: Recording
    samples: slice
    ends_at_pause: bool


def cuts_in(recording: Recording, rows: np.ndarray) -> Iterator[tuple[str, Cut]]:
    """Every run of one to three dictionary words."""
    words, starts = words_of(recording), np.flatnonzero(rows[:, STARTS] == WORD_START).tolist()
    if len(words) != len(starts):
        return
    for last, (start, following) in enumerate(itertools.pairwise([*starts, len(rows) + PAUSE_FRAMES])):
        end = start + np.flatnonzero(rows[start:following, PHONE] != SILENCE)[-1] + 1
        for first in range(max(last - 2, 0), last + 1):
            span, said = rows[starts[first] : end], words[first : last + 1]
            is_whole = (span[:, PHONE] == SILENCE).sum() < 20 and UNUSABLE not in span[:, PHONE]
            if is_whole and np.count_nonzero(span[:, STARTS]) in PHONES_A_PHRASE and all(map(in_dictionary, said)):
                samples = slice(max(starts[first] - 2, 0) * FRAME_HOP, (end + 4) * FRAME_HOP)
                yield " ".join(said), Cut(recording, samples, following >= end + PAUSE_FRAMES)


def choose_cuts(held_out: Aligned, random: np.random.Generator) -> dict[str, list[Cut]]:
    """The slowest of each phrase, since a keyword is said with care."""
    found: dict[str, list[Cut]] = {}
    for recording, rows in held_out.items():
        for phrase, cut in cuts_in(recording, rows):
            found.setdefault(phrase, []).append(cut)
    recurring, single = {}, []
    for phrase, cuts in found.items():
        counts, kept = Counter[str](), []
        for cut in sorted(cuts, key=lambda cut: cut.samples.start - cut.samples.stop):
            counts[cut.recording.speaker] += 1
            kept += [cut] * (counts[cut.recording.speaker] <= CUTS_A_SPEAKER)
        if len(kept) >= FEWEST_CUTS:
            recurring[phrase] = kept[:MOST_CUTS]
        elif paused := [cut for cut in kept if cut.ends_at_pause]:
            single.append((phrase, paused[:1]))
    return recurring | dict(single[index] for index in random.permutation(len(single))[:SINGLE_PHRASES])


def peaks(detector: kws.Detector, samples: np.ndarray) -> np.ndarray:
    return detector.scores((samples * (0.3 / np.abs(samples).max())).astype(np.float32)).max(0, initial=0)


def count_misses(cuts: dict[str, list[Cut]], model: str, noise: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """(phrases, thresholds). A keyword's scores do not depend on the others, and short lists are quicker."""
    phrases, misses = list(cuts), []
    for first in range(0, len(phrases), PHRASES_AT_ONCE):
        listed = phrases[first : first + PHRASES_AT_ONCE]
        detector = kws.Detector([f"en:{phrase}" for phrase in listed], model=model)
        for column, phrase in enumerate(listed):
            said = [isolated(audio_of(cut.recording)[cut.samples], random) for cut in cuts[phrase]] * NOISES_A_CUT
            scores = [peaks(detector, with_noise(samples, noise, SNR_DB, random))[column] for samples in said]
            misses.append(np.less_equal.outer(scores, THRESHOLDS).sum(0))
    return np.array(misses)


def count_false_alarms(
    phrases: list[str], held_out: Aligned, model: str, noise: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """(phrases, thresholds) firings, and each phrase's hours of recordings that have neither its letters nor phones."""
    detector = kws.Detector([f"en:{phrase}" for phrase in phrases], model=model)
    sounds = [keyword.sounds for keyword in detector.keyword_sets[0].keywords]
    alarms, hours = np.zeros((len(phrases), len(THRESHOLDS))), np.zeros(len(phrases))
    recordings = [recording for recording in held_out if len(recording.text.split()) > 1]
    for recording in (recordings[index] for index in random.permutation(len(recordings))):
        rows, letters, samples = held_out[recording], "".join(words_of(recording)), audio_of(recording)
        spoken = f" {' '.join(PHONES[phone - 1] for phone in rows[rows[:, STARTS] > 0, PHONE])} "
        is_unsaid = np.array(
            [
                phrase.replace(" ", "") not in letters and not any(f" {way} " in spoken for way in ways)
                for phrase, ways in zip(phrases, sounds, strict=True)
            ]
        )
        scores = peaks(detector, with_noise(np.pad(samples, (0, RATE // 2)), noise, random.uniform(10, 30), random))
        alarms += np.greater.outer(scores * is_unsaid, THRESHOLDS)
        hours += is_unsaid * len(samples) / RATE / 3600
        if hours.max() >= BACKGROUND_HOURS:
            break
    return alarms, hours


def fit(inputs: np.ndarray, counts: np.ndarray, trials: np.ndarray, partition: Callable) -> np.ndarray:
    """The likeliest weights for (phrases, thresholds) counts. `partition` makes it logistic or Poisson regression."""

    def loss(weights: np.ndarray) -> float:
        return (trials[:, None] * partition(inputs @ weights) - counts * (inputs @ weights)).mean()

    return minimize(loss, np.zeros(inputs.shape[-1])).x


def cross_validate(
    phrases: list[str], inputs: np.ndarray, counts: np.ndarray, trials: np.ndarray, partition: Callable
) -> tuple[tuple[float, ...], np.ndarray]:
    """The weights from all phrases, and each phrase's output from a fit to none that has the same longest word."""
    folds = np.array([zlib.crc32(max(phrase.split(), key=len).encode()) % FOLDS for phrase in phrases])
    weights = [fit(*(each[folds != fold] for each in (inputs, counts, trials)), partition) for fold in range(FOLDS)]
    outputs = (inputs[:, DEFAULT] * np.array(weights)[folds]).sum(1)
    return tuple(fit(inputs, counts, trials, partition).round(2).tolist()), outputs


def compare(title: str, predicted: np.ndarray, real: np.ndarray, phones: np.ndarray) -> None:
    click.echo(
        f"{title}: {len(real)} phrases, rank correlation {spearmanr(predicted, real)[0]:.2f} (by length alone "
        f"{spearmanr(-phones, real)[0]:.2f}), mean {predicted.mean():.2f} predicted and {real.mean():.2f} real"
    )


@click.command(help=__doc__)
@click.argument("corpus_folder", type=Path)
@click.option("--noise", "noise_folders", type=Path, multiple=True, required=True, help="Noise unheard in training.")
@click.option("--model", default="default", show_default=True)
def main(corpus_folder: Path, noise_folders: tuple[Path, ...], model: str) -> None:
    random, corpus, loaded = np.random.default_rng(0), Corpus(corpus_folder), load_model(model)
    alignment, edges = np.asarray(corpus.alignment()), itertools.pairwise(corpus.speech.edges())
    held_out = {
        recording: alignment[start:end]
        for recording, (start, end) in zip(corpus.speech.recordings, edges, strict=True)
        if recording.held_out and recording.language == "en"
    }
    noise = np.concatenate([read_audio(path)[: 30 * RATE] for path in find_audio(noise_folders)])

    def described(phrases: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """(2, phrases, thresholds, weights) inputs, for misses and for false alarms, and the numbers of phones."""
        traits = [Traits.of(pronounce(f"en:{phrase}"), phrase.split(), loaded) for phrase in phrases]
        inputs = np.array([[each.inputs(threshold) for threshold in THRESHOLDS] for each in traits])
        return np.moveaxis(inputs, 2, 0), np.array([each.phones for each in traits])

    cuts = choose_cuts(held_out, random)
    phrases, trials = list(cuts), NOISES_A_CUT * np.array([len(each) for each in cuts.values()])
    (inputs, _), phones = described(phrases)
    misses = count_misses(cuts, model, noise, random)
    weights, outputs = cross_validate(phrases, inputs, misses, trials, lambda outputs: np.logaddexp(0, outputs))
    click.echo(f"MISS_WEIGHTS = {weights}")
    results = expit(outputs), misses[:, DEFAULT] / trials, phones
    recurs = trials >= NOISES_A_CUT * FEWEST_CUTS
    for title, chosen in {
        "recurring": recurs,
        "recurring, 5 phones or more": recurs & (phones >= 5),
        "said once, 8 phones or more": ~recurs & (phones >= 8),
    }.items():
        compare(f"  Misses, {title}", *(each[chosen] for each in results))

    names = [word for word in random.choice(all_words(), NAMES).tolist() if word.isalpha()]
    phrases = random.choice(phrases, BACKGROUND_PHRASES, replace=False).tolist()
    phrases = list(dict.fromkeys(phrases + ["hey " * (index % 2) + name for index, name in enumerate(names)]))
    (_, inputs), phones = described(phrases)
    alarms, hours = count_false_alarms(phrases, held_out, model, noise, random)
    weights, outputs = cross_validate(phrases, inputs, alarms, hours, np.exp)
    click.echo(f"FALSE_ALARM_WEIGHTS = {weights}")
    compare("  False alarms an hour", np.exp(outputs), alarms[:, DEFAULT] / hours, phones)


if __name__ == "__main__":
    main()
