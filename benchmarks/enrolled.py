"""Enrol keywords from three recordings by speakers who were held out of training, and compare them with typed ones.

WORDS is the Speech Commands test set: WORD/SPEAKER_nohash_N.wav. Phrases are two or three of a speaker's words, joined.
"""

import itertools
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import click
import numpy as np

from kws.evaluation.alarms import Alarms
from kws.evaluation.playing import Player
from kws_runtime.audio.files import find_audio, read_audio
from kws_runtime.detector import Detector
from kws_runtime.keywords.enrol.enrol import BUNDLED_MODELS, enrol, unlike_takes
from kws_runtime.keywords.enrol.takes import SAMPLE_RATE, Take, cut_take, find_phrase
from kws_runtime.model.file import load_model

ENROLLED, REPEATS, OTHERS = 3, 5, 6  # recordings of a word that enrol it, that a speaker needs, and by other speakers
FALSE_ALARMS_AN_HOUR = 0.37
WORD_MARGIN, PHRASE_MARGIN = SAMPLE_RATE // 20, SAMPLE_RATE // 2
NOISE_DB, HISS_DB = 10, 55  # below the speech, at their loudest
CONDITIONS = ("same speaker", "same, in noise", "other speakers")
NEGATIVES = ("one word changed", "the speaker's other words")

Speakers = dict[str, dict[str, list[Path]]]


@dataclass(frozen=True)
class Case:
    text: str
    takes: list[Take]
    tests: dict[str, list[np.ndarray]]


def read_speakers(folder: Path) -> Speakers:
    speakers: Speakers = defaultdict(lambda: defaultdict(list))
    for path in sorted(folder.glob("[a-z]*/*_nohash_*.wav")):
        speakers[path.name.partition("_")[0]][path.parent.name].append(path)
    return speakers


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

    def say(speaker: str, words: Sequence[str], repeats: Sequence[int]) -> np.ndarray:
        parts = [word(speakers[speaker][text][repeat]) for text, repeat in zip(words, repeats, strict=False)]
        return with_noise(np.pad(np.concatenate(parts), PHRASE_MARGIN), hiss, HISS_DB, random)

    repeated = {name: [text for text in said if len(said[text]) >= REPEATS] for name, said in speakers.items()}
    usable = [name for name, words in repeated.items() if len(words) > max(lengths)]
    for speaker in itertools.cycle(usable):
        spare, *words = random.choice(repeated[speaker], 1 + random.choice(lengths), replace=False).tolist()
        others = [name for name, said in speakers.items() if name != speaker and set(words) <= set(said)]
        same = [say(speaker, words, each) for each in itertools.product(range(ENROLLED, REPEATS), repeat=len(words))]
        recordings = [
            same,
            [with_noise(samples, noise, NOISE_DB, random) for samples in same],
            [say(name, words, [0] * len(words)) for name in random.choice(others, OTHERS, replace=False)],
        ]
        changed = [[*words[:place], spare, *words[place + 1 :]] for place in range(len(words))]
        recordings.append([say(speaker, each, [ENROLLED] * len(words)) for each in changed])
        rest = [text for text in speakers[speaker] if text not in words]
        recordings.append([say(speaker, rest, [0] * len(rest))])
        takes = [cut_take(speaker, say(speaker, words, [repeat] * len(words))) for repeat in range(ENROLLED)]
        yield Case(" ".join(words), takes, dict(zip(CONDITIONS + NEGATIVES, recordings, strict=True)))


def peaks(keyword: str, case: Case, model: str) -> dict[str, np.ndarray]:
    detector = Detector(keyword, model=model)
    return {
        condition: np.array([detector.scores(samples).max() for samples in recordings])
        for condition, recordings in case.tests.items()
    }


def share(heard: list[dict[str, np.ndarray]], condition: str, thresholds: Sequence[float]) -> float:
    """Of the recordings that fire, with each case counting equally."""
    return float(np.mean([np.mean(each[condition] > limit) for each, limit in zip(heard, thresholds, strict=True)]))


def row(heard: list[dict[str, np.ndarray]], own: list[float], sounds: list[tuple[list[Alarms], float]]) -> list[str]:
    alarms, hours = sounds[0]
    matched = [each.lowest_thresholds([int(FALSE_ALARMS_AN_HOUR * hours)])[0] for each in alarms]
    misses = [
        " / ".join(f"{1 - share(heard, condition, thresholds):.0%}" for condition in CONDITIONS)
        for thresholds in (matched, own)
    ]
    rates = [np.mean(list(map(Alarms.count, alarms, own))) / hours for alarms, hours in sounds]
    return [
        *misses,
        " / ".join(f"{rate:.2f}" for rate in rates),
        " / ".join(f"{share(heard, kind, own):.0%}" for kind in NEGATIVES),
    ]


def report_checks(cases: list[Case], model: str) -> None:
    """How often the check for an unlike recording speaks up, with and without cause."""
    loaded = load_model(model)
    needless = np.mean([bool(unlike_takes(case.takes, loaded)) for case in cases])
    pairs = [
        (one, other)
        for one, other in itertools.permutations(cases, 2)
        if not {*one.text.split()} & {*other.text.split()}
    ]
    mixed = [[*one.takes[:-1], other.takes[-1]] for one, other in pairs[:: max(len(pairs) // len(cases), 1)]]
    caught = np.mean([takes[-1] in unlike_takes(takes, loaded) for takes in mixed])
    click.echo(
        f"\nA phrase is called unlike the others in {needless:.0%} of good sets, and {caught:.0%} of wrong ones."
    )


@click.command(help=__doc__)
@click.argument("words", type=Path)
@click.option("--background", type=Path, required=True, help="Speech for false alarms.")
@click.option("--music", type=Path, required=True, help="Music for false alarms, and as noise.")
@click.option("--phrases", default=40, show_default=True)
@click.option("--single-words", default=10, show_default=True)
@click.option("--every", default=1, show_default=True, help="Play only one background file in this many.")
@click.option("--model", default="default", show_default=True)
def main(
    words: Path,
    background: Path,
    music: Path,
    phrases: int,
    single_words: int,
    every: int,
    model: str,
) -> None:
    speakers, tunes = read_speakers(words), find_audio([music])[::every]
    noise = np.concatenate([read_audio(path)[: 30 * SAMPLE_RATE] for path in tunes[::4]])
    groups = {
        "Two or three words": list(itertools.islice(make_cases(speakers, (2, 3), noise), phrases)),
        "One word": list(itertools.islice(make_cases(speakers, (1,), noise), single_words)),
    }
    fitted = [load_model(name) for name in (*BUNDLED_MODELS, model)]
    with tempfile.TemporaryDirectory() as folder:
        rows: dict[str, list[tuple[str, Case]]] = {}
        seconds = []
        for group, cases in filter(lambda item: item[1], groups.items()):
            rows[f"{group}, typed"], rows[f"{group}, enrolled"] = [(case.text, case) for case in cases], []
            for case in cases:
                path, start = str(Path(folder, f"{len(seconds)}.kws")), time.process_time()
                replace(enrol("keyword", case.takes, fitted), name=path).save(Path(path))
                seconds.append(time.process_time() - start)
                rows[f"{group}, enrolled"].append((path, case))
        detector = Detector([keyword for pairs in rows.values() for keyword, _ in pairs], model=model)
        heard = {title: [peaks(keyword, case, model) for keyword, case in pairs] for title, pairs in rows.items()}
    own = dict(zip(detector.keywords, detector.thresholds.tolist(), strict=True))
    played = [Player(detector).background(paths) for paths in (find_audio([background])[::every], tunes)]

    click.echo(f"Misses are {' / '.join(CONDITIONS)}. False alarms are on {played[0][1]:.1f} h of speech / ", nl=False)
    click.echo(f"{played[1][1]:.1f} h of music. An enrolment takes {np.mean(seconds):.1f} s of CPU.\n")
    columns = [f"Misses at {FALSE_ALARMS_AN_HOUR} false alarms an hour", "Misses by default", "False alarms an hour"]
    click.echo(f"| Keywords | {' | '.join(columns)} | Fires on {' / '.join(NEGATIVES)} |\n|---|---|---|---|---|")
    for title, pairs in rows.items():
        sounds = [([alarms[keyword] for keyword, _ in pairs], hours) for alarms, hours in played]
        cells = row(heard[title], [own[keyword] for keyword, _ in pairs], sounds)
        click.echo(f"| {title} ({len(pairs)}) | {' | '.join(cells)} |")
    report_checks(groups["Two or three words"], model)


if __name__ == "__main__":
    main()
