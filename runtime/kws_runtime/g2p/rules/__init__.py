"""What the languages that are read by rule share. Each gives its tables to a `Reader` and a `Pronouncer`."""

from kws_runtime.g2p.rules.numerals import Numerals
from kws_runtime.g2p.rules.rewriting import Rules
from kws_runtime.g2p.rules.text import Reader
from kws_runtime.g2p.rules.words import Pronouncer

__all__ = ["Numerals", "Pronouncer", "Reader", "Rules"]
