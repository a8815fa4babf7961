"""False alarms at the default sensitivity, of phrases on CORPUS's speech in their own language.

The phrases are everyday words and pairs of words, of 6 to 12 sounds, that the speech does not say.
"""

import random
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import click
import numpy as np
from wordfreq import top_n_list

import kws
from kws_models.corpus.store import Corpus
from kws_runtime.g2p import languages, pronounce

PHRASES, MOST_RECORDINGS, WORDS = 200, 400, 8000


def unsaid_phrases(language: str, text: str) -> Iterator[str]:
    chooser, words = random.Random(0), [word for word in top_n_list(language, WORDS) if word.isalpha()]
    while True:
        phrase = " ".join(chooser.sample(words, chooser.choice((1, 2))))
        try:
            sounds = sum(map(len, pronounce(phrase, language)[0]))
        except kws.KeywordError:
            continue
        if 6 <= sounds <= 12 and phrase[:-1] not in text:  # nor with another ending
            yield phrase


@click.command(help=__doc__)
@click.argument("corpus", type=Path)
@click.option("--model", default="default", show_default=True)
@click.option("--sensitivity", default=0.5, show_default=True)
def main(corpus: Path, model: str, sensitivity: float) -> None:
    everything = Corpus(corpus).speech.recordings
    click.echo("| Language | Minutes | False alarms an hour, mean |\n|---|--:|--:|")
    for language in sorted(set(languages()) - {"en"}):
        recordings = [recording for recording in everything if recording.language == language][:MOST_RECORDINGS]
        text = " ".join(recording.text.lower() for recording in recordings)
        phrases = list(dict.fromkeys(islice(unsaid_phrases(language, text), PHRASES)))
        speech = np.concatenate([kws.read_audio(recording.path) for recording in recordings])
        detector = kws.Detector(phrases, sensitivity=sensitivity, model=model, language=language, each=True)
        hours = len(speech) / detector.sample_rate / 3600
        click.echo(f"| {language} | {60 * hours:.0f} | {len(detector.process(speech)) / len(phrases) / hours:.2f} |")


if __name__ == "__main__":
    main()
