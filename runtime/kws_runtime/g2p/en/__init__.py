"""American English: a dictionary, and a small model for the words that it lacks."""

from kws_runtime.g2p.en.text import read_tokens
from kws_runtime.g2p.en.words import pronounce_word

NAME = "English"

__all__ = ["NAME", "pronounce_word", "read_tokens"]
