"""Errors of each language's pronunciations against WIKIPRON, the folder data/scrape/tsv of CUNY-CL/wikipron.

Words fall into two halves by a hash. Work on the rules with --show, which lists errors in one half; figures come from
the other.
"""
# ruff: noqa: RUF001

import re
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
from wordfreq import top_n_list

from kws_models.corpus import espeak
from kws_models.g2p.held_out import measure
from kws_models.g2p.lexicon import Lexicon
from kws_runtime.g2p.tags import load_language
from kws_runtime.phones import Phones, unstressed

LEXICONS = {
    "es-ES": "spa_latn_ca",
    "es-MX": "spa_latn_la",
    "pt-BR": "por_latn_bz",
    "pt-PT": "por_latn_po",
    "fr": "fra_latn",
    "de": "deu_latn",
    "it": "ita_latn",
    "nl": "nld_latn",
}
# Where Wiktionary and the training labels write one sound in two ways. Its segments are parted by spaces.
NOTATION = {
    "es": {"([aeo]) i": r"\1ɪ", "([aeo]) u": r"\1ʊ"},
    "pt": {
        "w̃": "w",
        "(ẽ|ɐ̃) j̃": r"\1 j",
        "ẽ j": "ẽ",
        "j̃": "j",
        "ẽ(?= [pb])": "eɪ m",
        "õ(?= [pb])": "o m",
        "ɐ̃(?= [pb])": "ɐ̃ m",
        "ĩ(?= [pb])": "i m",
        "ũ(?= [pb])": "u m",
        "([aeo]) j": r"\1ɪ",
        "(?<!\u0303) w(?! [aeiɐɛ])(?<=[aeiɛ] w)": "ʊ",
        "ɻ": "ɾ",
    },
    "fr": {"ɥ": "y", "ɑ(?!\u0303)": "a", "ɲ": "n j", "r": "ʁ"},
    "de": {"(.)[\u0329\u030d]": r"ə \1", "ɐ̯": "ʁ", " ɪ̯": "ɪ", " ʊ̯": "ʊ", "ɔ ʏ̯": "ɔɪ", "i̯": "j"},
    "it": {"r r": "rr", "a w": "aʊ", r"(\S+) \1(?!\S)": r"\1", "t (?=t͡)|d (?=d͡)": ""},
    "nl": {"ɛ i̯": "ɛɪ", "[ɑʌɔ] u̯": "ʌʊ", "i̯": "j", "u̯": "w", "ʏ": "ɵ"},
}


def read_lexicon(path: Path) -> dict[str, list[str]]:
    """Each word's transcriptions. Single letters and words with no vowel are spelt out, not sounded."""
    entries: dict[str, list[str]] = {}
    for line in path.read_text(encoding="utf-8").splitlines():
        word, ipa = line.lower().split("\t")
        if len(word) > 1 and re.fullmatch("[a-zß-öø-ÿœ]+", word) and not re.fullmatch("[b-df-hj-np-tv-xz]+", word):
            entries.setdefault(word, []).append(ipa)
    return entries


def as_phones(ipa: str, code: str) -> Phones:
    for old, new in NOTATION[code].items():
        ipa = re.sub(old, new, ipa)
    return espeak.from_ipa(ipa.replace("\u0361", ""), code)


def rates(pronounce: Callable[[str], list[Phones]], words: Lexicon) -> str:
    found = measure(pronounce, words)
    return f"{found.phones:.1%} | {found.words:.1%} | {found.words_by_any_guess:.1%}"


def show_errors(pronounce: Callable[[str], list[Phones]], words: Lexicon) -> None:
    for word, ways in words.items():
        if (first := " ".join(map(unstressed, pronounce(word)[0]))) not in (
            truths := [" ".join(map(unstressed, way)) for way in ways]
        ):
            click.echo(f"{word}: {first}, not {truths[0]}")


@click.command(help=__doc__)
@click.argument("wikipron", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--language", "tags", type=click.Choice(list(LEXICONS)), multiple=True, help="Default: all.")
@click.option("--words", "count", type=click.IntRange(1), default=1000, show_default=True, help="For each sample.")
@click.option("--show", is_flag=True, help="List errors in the half that is not held out.")
def main(wikipron: Path, tags: tuple[str, ...], count: int, show: bool) -> None:
    click.echo("| Language | Sample | Words | Phones wrong | Words wrong | No variant right | espeak-ng's phones |")
    click.echo("|---|---|--:|--:|--:|--:|--:|")
    for tag in tags or LEXICONS:
        code, _, region = tag.partition("-")
        pronounce = partial(load_language(code).pronounce_word, region=region)
        entries = read_lexicon(wikipron / f"{LEXICONS[tag]}_broad_filtered.tsv")
        half = {word: mixed for word in entries if (mixed := zlib.crc32(word.encode())) % 2 == show}
        commonest = [word for word in top_n_list(code, 20_000, wordlist="small") if word in half]
        for name, sample in ("commonest", commonest), ("random", sorted(half, key=half.__getitem__)):
            words = {word: [as_phones(ipa, code) for ipa in entries[word]] for word in sample[:count]}
            if show:
                show_errors(pronounce, words)
            labels = espeak.pronunciations(words, code)
            accent = -1 if tag in ("es-MX", "pt-PT") else 0
            labelled = {word: [ways[accent]] for word, ways in labels.items() if ways}
            baseline = measure(labelled.__getitem__, {word: words[word] for word in labelled}).phones
            click.echo(f"| {tag} | {name} | {len(words)} | {rates(pronounce, words)} | {baseline:.1%} |")


if __name__ == "__main__":
    main()
