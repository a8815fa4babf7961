"""Count the everyday English words that `kws check` knows, from the transcripts of a prepared corpus."""

from collections import Counter
from pathlib import Path

import click

from kws_models.corpus.store import FRAMES_A_SECOND, Corpus
from kws_runtime.files import replacing
from kws_runtime.g2p import in_dictionary, split_words

FEWEST_SPEAKERS = 2  # which leaves out most names from books


@click.command(help=__doc__)
@click.argument("corpus", type=Path)
@click.argument("output", type=Path)
def main(corpus: Path, output: Path) -> None:
    # A prompt that many people read counts once.
    sentences = {each.text.lower(): each for each in Corpus(corpus).speech.recordings if each.language == "en"}
    hours = sum(each.frames for each in sentences.values()) / FRAMES_A_SECOND / 3600
    said = [(word, each.speaker) for text, each in sentences.items() for word in split_words(text)]
    speakers = Counter(word for word, _ in set(said))
    lines = [
        f"{word}\t{count / hours:.2f}\n"
        for word, count in Counter(word for word, _ in said).most_common()
        if speakers[word] >= FEWEST_SPEAKERS and in_dictionary(word)
    ]
    with replacing(output) as scratch:
        scratch.write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
