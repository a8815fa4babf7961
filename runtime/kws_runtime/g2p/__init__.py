"""From typed text to phones."""

from kws_runtime.g2p.phrases import pronounce
from kws_runtime.g2p.text import split_words
from kws_runtime.g2p.words import in_dictionary, pronounce_word

__all__ = ["in_dictionary", "pronounce", "pronounce_word", "split_words"]
