"""From typed text to phones. Each language is a module here, named by its two-letter code: see `tags.Language`."""

from kws_runtime.g2p.en.text import split_words
from kws_runtime.g2p.en.words import in_dictionary, pronounce_word
from kws_runtime.g2p.phrases import Spoken, check_phrase, guessed_words, pronounce
from kws_runtime.g2p.tags import language_tag, languages, split_language, without_prefix

__all__ = [
    "Spoken",
    "check_phrase",
    "guessed_words",
    "in_dictionary",
    "language_tag",
    "languages",
    "pronounce",
    "pronounce_word",
    "split_language",
    "split_words",
    "without_prefix",
]
