"""Telling the user how words that the dictionary lacks were pronounced."""

from collections.abc import Iterable

from kws_runtime.g2p import guessed_words, pronounce_word
from kws_runtime.keywords.loading import keyword_file


def guess_notices(keywords: Iterable[str], language: str) -> list[str]:
    """A line for each such word. Keyword files bring their own sounds, so they have none."""
    phrases = (keyword for keyword in keywords if not keyword_file(keyword))
    words = dict.fromkeys(word for phrase in phrases for word in guessed_words(phrase, language))
    return [
        f"{word!r} is not in the dictionary, and is guessed to be "
        f"{' or '.join('/' + ' '.join(phones) + '/' for phones in pronounce_word(word))}. "
        "If that is wrong, spell it as it sounds."
        for word in words
    ]
