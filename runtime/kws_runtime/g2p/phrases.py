"""The alternative pronunciations of a whole typed keyword."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest

from kws_runtime.errors import KeywordError
from kws_runtime.g2p.en.foreign import is_foreign
from kws_runtime.g2p.en.text import read_tokens
from kws_runtime.g2p.en.words import in_dictionary
from kws_runtime.g2p.notation import check_notation, check_symbols
from kws_runtime.g2p.tags import languages, load_language, split_language
from kws_runtime.phones import CONSONANTS, PHONES, VOWELS, Phones

MAX_ALTERNATIVES = 16
MAX_CHARACTERS = 200

_DOTTED_NAME = re.compile(r"\b[^\W\d_](?:\.[^\W\d_]){3,}\b\.?")
_CAMEL_JOINT = re.compile("(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_WRITTEN_PHONES = {*PHONES, *(vowel + stress for vowel in VOWELS for stress in "012")}

Spoken = tuple[Phones, ...]  # one way to say some words: the phones of each


def pronounce(phrase: str, language: str = "en") -> list[Spoken]:
    """The ways to say a phrase, most usual first.

    A prefix, as in "es:hola casa", overrides `language`. Phones between slashes are taken as they stand.
    """
    tag, text = split_language(phrase, language)
    check_phrase(text)
    if _is_phones(text):
        return [(_parse_phones(text),)]
    if tag == "en" and text == phrase.strip() and is_foreign(text):
        raise KeywordError(
            f"{text!r} does not look like English. Give its language ({', '.join(languages())}) with --language, with "
            f'language= in Python, or with a prefix, as in "es:hola casa". To read it as English, type "en:{text}".'
        )
    read = load_language(tag).read_tokens
    tokens = read(text)
    if not tokens:
        raise KeywordError(f'The phrase {phrase!r} has no words. Type the words to listen for, such as "hey computer".')
    check_symbols(text, read)
    # English knows which names are words. In another language, any long dotted one may be, and "OkNabu" may be two.
    respelt = _DOTTED_NAME.sub(lambda name: name[0].replace(".", "").lower(), _CAMEL_JOINT.sub(" ", text))
    texts = [tokens] if tag.startswith("en") or respelt == text else [tokens, read(respelt)]
    return _in_turn([_combine([_say_token(readings, tag) for readings in each]) for each in texts])


def guessed_words(phrase: str, language: str = "en") -> list[str]:
    """The English words of a phrase's usual reading that the dictionary lacks."""
    tag, text = split_language(phrase, language)
    if not tag.startswith("en") or _is_phones(text):
        return []
    words = (word for readings in read_tokens(text) for word in readings[0].split())
    return list(dict.fromkeys(word for word in words if not in_dictionary(word)))


def check_phrase(text: str) -> None:
    """The quick checks of `pronounce`, which hold in every language, on a text with no prefix."""
    if len(text) > MAX_CHARACTERS:
        raise KeywordError(
            f"The phrase that starts {text[:30]!r} has {len(text)} characters, and the limit is "
            f"{MAX_CHARACTERS}. Use a few words."
        )
    if not _is_phones(text):
        check_notation(text)


def _is_phones(text: str) -> bool:
    return (text.startswith("/") or text.endswith("/")) and "/" not in text[1:-1] and "." not in text


def _parse_phones(phrase: str) -> Phones:
    phones = tuple(phrase[1:-1].upper().split())
    if not (phones and phrase[0] == phrase[-1]):
        raise KeywordError(f'{phrase!r} is not a pronunciation. Put phones between two slashes, as in "/HH AH L OW/".')
    for phone in phones:
        if phone not in _WRITTEN_PHONES:
            raise KeywordError(
                f"{phone!r} in {phrase!r} is not a phone. Use these, with spaces between them: the vowels "
                f"{' '.join(VOWELS)} (each may end in a stress digit: 0, 1 or 2) and {' '.join(CONSONANTS)}."
            )
    return phones


def _say_token(readings: list[str], tag: str) -> list[Spoken]:
    """Every reading in its usual pronunciation comes before any reading's second pronunciation."""
    say, region = load_language(tag).pronounce_word, tag.partition("-")[2]
    said = [_combine([[(phones,) for phones in say(word, region)] for word in text.split()]) for text in readings]
    return _in_turn(said)


def _in_turn(said: list[list[Spoken]]) -> list[Spoken]:
    return _first_distinct(ways[rank] for rank in range(MAX_ALTERNATIVES) for ways in said if rank < len(ways))


def _combine(parts: list[list[Spoken]]) -> list[Spoken]:
    """Join one option of each part. If not all combinations fit, those kept still use every option."""
    sizes = [len(options) for options in parts]

    def joined(ranks: Sequence[int]) -> Spoken:
        return tuple(chain.from_iterable(options[rank] for options, rank in zip(parts, ranks, strict=True)))

    chosen = list(islice(_ranks_by_sum(sizes), MAX_ALTERNATIVES))
    for keep in range(len(chosen), 0, -1):
        covering = _cover_unused(sizes, chosen[:keep])
        if keep + len(covering) <= MAX_ALTERNATIVES:
            break
    return _first_distinct(map(joined, chosen[:keep] + covering))


def _ranks_by_sum(sizes: list[int]) -> Iterator[tuple[int, ...]]:
    """Every choice of a rank for each part, those nearest to the usual pronunciation first."""
    level = [(0,) * len(sizes)]
    while level:
        yield from level
        raised = (
            (*ranks[:part], rank + 1, *ranks[part + 1 :])
            for ranks in level
            for part, rank in enumerate(ranks)
            if rank + 1 < sizes[part]
        )
        level = list(dict.fromkeys(raised))


def _cover_unused(sizes: list[int], chosen: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
    """The fewest further choices after which every rank of every part has been used."""
    unused = [sorted(set(range(size)) - set(used)) for size, used in zip(sizes, zip(*chosen, strict=True), strict=True)]
    return list(zip_longest(*unused, fillvalue=0))


def _first_distinct(ways: Iterable[Spoken]) -> list[Spoken]:
    return list(dict.fromkeys(ways))[:MAX_ALTERNATIVES]
