"""Language tags such as "es" and "pt-BR", and the modules that they name."""

import pkgutil
import re
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Protocol

from kws_runtime.errors import KeywordError
from kws_runtime.phones import Phones

_TAG = re.compile(r"(?P<code>[a-z]{2})(?:[-_]latn)?(?:[-_](?P<region>[a-z]{2}|[0-9]{3}))?", re.IGNORECASE | re.ASCII)
_PREFIX = re.compile(rf"(?P<tag>{_TAG.pattern}) ?:", _TAG.flags)
# "OK: lights on" is a sentence, though "ok" has the form of a tag.
_ENGLISH_WORD = re.compile(r"(ah|ai|go|hi|no|oh|ok|pc|re|so|to|tv|yo) ?:\s", re.IGNORECASE)


class Language(Protocol):
    """What the module of a language holds."""

    NAME: str

    def read_tokens(self, text: str) -> list[list[str]]:
        """For each written token, its readings, most usual first: words parted by spaces, with numbers spelt out."""

    def pronounce_word(self, word: str, region: str = "") -> list[Phones]:
        """Every pronunciation of a word of a reading. The region, such as "MX", says which comes first."""


@cache
def languages() -> tuple[str, ...]:
    """The codes of the languages that can be typed. None of them is imported."""
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    return tuple(sorted(module.name for module in modules if re.fullmatch("[a-z]{2}", module.name)))


def language_tag(language: str) -> str:
    """The standard form of a known language's tag: "pt_br" is "pt-BR"."""
    tag = _TAG.fullmatch(language.strip()) if isinstance(language, str) else None
    if not tag or tag["code"].lower() not in languages():
        raise KeywordError(
            f"{language!r} is not a language that can be typed. Use one of {', '.join(languages())}, with or without "
            'a region, as in "en-GB". For any other language, record the phrase with `kws enroll`.'
        )
    return tag["code"].lower() + (f"-{tag['region'].upper()}" if tag["region"] else "")


def split_language(phrase: str, language: str = "en") -> tuple[str, str]:
    """A phrase's language tag and its text. A prefix, as in "es:hola casa", overrides `language`."""
    tag, text = language_tag(language), phrase.strip()
    prefix = _PREFIX.match(text)
    if not prefix or _ENGLISH_WORD.match(text):
        return tag, text
    return language_tag(prefix["tag"]), text[prefix.end() :].lstrip()


def without_prefix(name: str) -> str:
    """A keyword's name less any known language's prefix. A name from a file may be any text, so none is refused."""
    try:
        return split_language(name)[1]
    except KeywordError:
        return name


def load_language(tag: str) -> Language:
    return import_module(f"{__package__}.{tag[:2]}")
