"""From typed text to phones."""

from kws_runtime.pronunciation.phrases import pronounce
from kws_runtime.pronunciation.text import split_words
from kws_runtime.pronunciation.words import in_dictionary, pronounce_word

__all__ = ["in_dictionary", "pronounce", "pronounce_word", "split_words"]
