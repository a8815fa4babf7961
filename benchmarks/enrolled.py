"""Enrol keywords from three recordings each, and test them on the same speaker's other recordings.

WORDS holds WORD/SPEAKER_*.wav, as the Arabic Speech Commands set and the Speech Commands test set do. A phrase is
several of a speaker's words, joined. Every second speaker is left out: settings were chosen on those.
"""

import itertools
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import click
import numpy as np

from kws.evaluation.playing import Player
from kws_runtime.audio.files import find_audio, read_audio
from kws_runtime.audio.speech import find_phrase
from kws_runtime.detector import Detector
from kws_runtime.keywords.enrol.enrol import enrol, unlike_takes
from kws_runtime.keywords.enrol.takes import SAMPLE_RATE, Take, cut_take
from kws_runtime.model.file import Model, load_model

ENROLLED, REPEATS, OTHERS = 3, 5, 4  # recordings of a word that enrol it, that a speaker needs, and by other speakers
FALSE_ALARMS_AN_HOUR = 0.37
WORD_MARGIN, PHRASE_MARGIN = SAMPLE_RATE // 20, SAMPLE_RATE // 2
NOISE_DB, HISS_DB = 10, 55  # below the speech, at their loudest
CONDITIONS, CHANGED = ("clean", "noise", "run-on", "other speakers"), "one word changed"

Speakers = dict[str, dict[str, list[Path]]]


@dataclass(frozen=True)
class Case:
    words: list[str]
    takes: list[Take]
    tests: dict[str, list[np.ndarray]]


def read_speakers(folder: Path, skipped: Sequence[str]) -> Speakers:
    speakers: Speakers = defaultdict(lambda: defaultdict(list))
    for path in sorted(folder.glob("[a-z]*/*_*.wav")):
        if path.parent.name not in skipped:
            speakers[path.name.partition("_")[0]][path.parent.name].append(path)
    return {name: speakers[name] for name in sorted(speakers)[1::2]}


@cache
def word(path: Path) -> np.ndarray:
    samples = read_audio(path)
    span = find_phrase(samples) or slice(0, len(samples))
    return samples[max(span.start - WORD_MARGIN, 0) : span.stop + WORD_MARGIN]


def with_noise(samples: np.ndarray, noise: np.ndarray, below_db: float, random: np.random.Generator) -> np.ndarray:
    stretch = noise.take(random.integers(len(noise)) + np.arange(len(samples)), mode="wrap")
    speech, sound = (
        np.square(each[: len(each) // 512 * 512]).reshape(-1, 512).mean(1).max() for each in (samples, stretch)
    )
    return (samples + stretch * (speech / (sound + 1e-12)) ** 0.5 / 10 ** (below_db / 20)).astype(np.float32)


def make_cases(speakers: Speakers, lengths: Sequence[int], noise: np.ndarray) -> Iterator[Case]:
    """Cases without end, from each speaker in turn. No recording both enrols a keyword and tests it."""
    random = np.random.default_rng(0)
    hiss = random.normal(size=SAMPLE_RATE)

    def say(speaker: str, words: Sequence[str], repeat: int) -> np.ndarray:
        parts = [word(speakers[speaker][text][repeat]) for text in words]
        return with_noise(np.pad(np.concatenate(parts), PHRASE_MARGIN), hiss, HISS_DB, random)

    repeated = {name: [text for text in said if len(said[text]) >= REPEATS] for name, said in speakers.items()}
    usable = [name for name, words in repeated.items() if len(words) > max(lengths)]
    for speaker in itertools.cycle(usable):
        spare, *words = random.choice(repeated[speaker], 1 + random.choice(lengths), replace=False).tolist()
        repeats = range(ENROLLED, min(len(speakers[speaker][text]) for text in (spare, *words)))
        others = [name for name, said in speakers.items() if name != speaker and set(words) <= set(said)]
        same = [say(speaker, words, repeat) for repeat in repeats]
        changed = [[*words[:place], spare, *words[place + 1 :]] for place in range(len(words))]
        recordings = [
            same,
            [with_noise(samples, noise, NOISE_DB, random) for samples in same],
            [say(speaker, [*words, spare], repeat) for repeat in repeats[:2]],
            [say(name, words, 0) for name in random.choice(others, OTHERS, replace=False)],
            [say(speaker, each, repeat) for each in changed for repeat in repeats[:2]],
        ]
        takes = [cut_take(speaker, say(speaker, words, repeat)) for repeat in range(ENROLLED)]
        yield Case(words, takes, dict(zip((*CONDITIONS, CHANGED), recordings, strict=True)))


def peaks(detector: Detector, case: Case) -> dict[str, np.ndarray]:
    return {
        name: np.array([detector.clone().scores(each).max() for each in tests]) for name, tests in case.tests.items()
    }


def share(heard: list[dict[str, np.ndarray]], condition: str, thresholds: Sequence[float]) -> float:
    """Of the recordings that fire, with each case counting equally."""
    return float(np.mean([np.mean(each[condition] > limit) for each, limit in zip(heard, thresholds, strict=True)]))


def report_checks(cases: list[Case], model: Model) -> None:
    """How often the check for an unlike recording speaks up, with and without cause."""
    unlike = np.array([len(unlike_takes(case.takes, model)) for case in cases])
    pairs = [(one, other) for one, other in itertools.pairwise(cases) if not {*one.words} & {*other.words}]
    caught = [other.takes[0] in unlike_takes([*one.takes[1:], other.takes[0]], model) for one, other in pairs]
    click.echo(
        f"Of {len(cases)} good sets, {sum(unlike == ENROLLED)} are refused and {sum(unlike == 1)} lose a recording. "
        f"A recording of other words, by another speaker, is caught in {sum(caught)} of {len(caught)}."
    )


@click.command(help=__doc__)
@click.argument("words", type=Path)
@click.option("--background", type=Path, required=True, help="Speech for false alarms.")
@click.option("--noise", type=Path, required=True, help="A folder of noise.")
@click.option("--skip", default="", help="Words to leave out, with commas between.")
@click.option("--single-words", default=75, show_default=True)
@click.option("--phrases", default=30, show_default=True, help="Of two or three words.")
@click.option("--model", default="default", show_default=True)
def main(words: Path, background: Path, noise: Path, skip: str, single_words: int, phrases: int, model: str) -> None:
    speakers, loaded = read_speakers(words, skip.split(",")), load_model(model)
    sounds = np.concatenate([read_audio(path)[: 30 * SAMPLE_RATE] for path in find_audio([noise])])
    sounds = sounds[sounds != 0]  # clips are padded with zeros
    cases = [
        *itertools.islice(make_cases(speakers, (1,), sounds), single_words),
        *itertools.islice(make_cases(speakers, (2, 3), sounds), phrases),
    ]
    with tempfile.TemporaryDirectory() as folder:
        paths, start = [Path(folder, f"{index}.kws") for index in range(len(cases))], time.process_time()
        for path, case in zip(paths, cases, strict=True):
            enrol(path.stem, case.takes, [loaded]).save(path)
        seconds = (time.process_time() - start) / len(cases)
        heard = [peaks(Detector(path, model=model), case) for path, case in zip(paths, cases, strict=True)]
        detector = Detector(paths, model=model)
    by_name, hours = Player(detector).background(find_audio([background]))
    alarms, own = list(by_name.values()), detector.thresholds.tolist()
    matched = [each.lowest_thresholds([int(FALSE_ALARMS_AN_HOUR * hours + 0.5)])[0] for each in alarms]

    click.echo(f"Misses are {' / '.join(CONDITIONS)}. False alarms are on {hours:.1f} h of speech.\n")
    columns = [f"Misses at {FALSE_ALARMS_AN_HOUR} false alarms an hour", "Misses by default", "False alarms an hour"]
    click.echo(f"| Keywords | {' | '.join(columns)} | Fires on {CHANGED} |\n|---|---|---|---|---|")
    for title, rows in (("One word", slice(single_words)), ("Two or three words", slice(single_words, None))):
        if heard[rows]:
            cells = [
                " / ".join(f"{1 - share(heard[rows], condition, thresholds[rows]):.1%}" for condition in CONDITIONS)
                for thresholds in (matched, own)
            ]
            rates = [each.count(limit) / hours for each, limit in zip(alarms[rows], own[rows], strict=True)]
            cells += [
                f"{np.mean(rates):.2f} (median {np.median(rates):.2f})",
                f"{share(heard[rows], CHANGED, own[rows]):.1%}",
            ]
            click.echo(f"| {title} ({len(heard[rows])}) | {' | '.join(cells)} |")
    click.echo(f"\nAn enrolment takes {seconds:.1f} s of CPU for each model.")
    report_checks(cases, loaded)


if __name__ == "__main__":
    main()
