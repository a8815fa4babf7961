"""The pronunciations of one word: by rule in each accent, as an exception, or as a loan from English."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

from kws_runtime.errors import KeywordError
from kws_runtime.g2p.en.lexicon import look_up
from kws_runtime.g2p.en.text import fold
from kws_runtime.g2p.rules.sounds import STRESS, as_phones
from kws_runtime.g2p.rules.text import normalise
from kws_runtime.phones import VOWELS, Phones, unstressed

# English wherever they are said, though their spelling may not show it.
_LOANS = re.compile(
    "hello|bye|baby|buddy|google|home|house|phone|iphone|smart|smartphone|play|player|playlist|game|gamer|light|"
    "timer|online|offline|e?mail|cloud|team|cool|news|wake|up|next|please|sorry|voice|sound|music|drive|space|"
    "facebook|youtube|netflix|bluetooth|laptop|software"
)
_ELISION = re.compile(r"\w+'(?![b-df-gj-np-tv-xz'])(?=.)")  # as in "l'ami", but not "geht's"


@dataclass(frozen=True)
class Pronouncer:
    letters: str  # those beyond a to z that the rules read; any other loses its accent
    sound_out: Callable[[str, Collection[str]], str]  # from a word and an accent's features to IPA
    accents: dict[str, str]  # each accent's features, most usual first, and the regions where it comes first
    exceptions: str  # "word=respelling" or "word=/ipa/", with "|" between two ways
    english_spelling: str  # a pattern that the language's own words lack
    borrowed_phones: str  # "AE=A": what English phones become, with "+" between two

    def pronounce_word(self, word: str, region: str = "") -> list[Phones]:
        """Every pronunciation of a word, most usual first. The region, such as "MX", changes only their order."""
        spelling = self._spelling(word)
        accents = sorted(self.accents, key=lambda features: region.upper() not in self.accents[features].split())
        native = [as_phones(ipa) for features in accents for ipa in self._transcribe(spelling, features.split())]
        if spelling in self._exceptions:
            found = native
        elif _LOANS.fullmatch(spelling):
            found = [*self._borrow(spelling), *native]
        else:
            found = native + (self._borrow(spelling) if re.search(self.english_spelling, spelling) else [])
        if not any(found):
            raise KeywordError(f"{word!r} has no sound. Spell it as it is said.")
        return list(dict.fromkeys(filter(None, found)))

    def _transcribe(self, spelling: str, features: list[str]) -> list[str]:
        if spelling not in self._exceptions and (elided := _ELISION.match(spelling)):
            head = self.sound_out(elided[0], features).replace(STRESS, "")
            return [head + ipa for ipa in self._transcribe(spelling[elided.end() :], features)]
        ways = self._exceptions.get(spelling, spelling).split("|")
        return [way.strip("/") if way.startswith("/") else self.sound_out(way, features) for way in ways]

    def _spelling(self, word: str) -> str:
        spelling = "".join(letter if letter in self.letters else fold(letter) for letter in normalise(word).lower())
        if not re.fullmatch(f"[a-z'{self.letters}]+", spelling):
            raise KeywordError(
                f"Cannot pronounce {word!r}: only Latin letters can be read. Spell it as it sounds, give its phones "
                '(such as "/O L A/"), or record it with `kws enroll`.'
            )
        return spelling

    def _borrow(self, spelling: str) -> list[Phones]:
        """The English dictionary's first pronunciation, if it has one, in this language's sounds."""
        return [
            tuple(new for phone in phones for new in self._borrow_phone(phone, spelling))
            for phones in look_up(spelling)[:1]
        ]

    def _borrow_phone(self, phone: str, spelling: str) -> list[str]:
        plain, stress = unstressed(phone), "1" if phone.endswith("1") else "0"
        if plain == "AA" and "a" not in spelling:  # Europe says "stop" as Britain does
            plain = "AO"
        borrowed = self._borrowed.get(plain + stress) or self._borrowed.get(plain, plain)
        return [new + stress * (new in VOWELS) for new in borrowed.split("+") if new]

    @cached_property
    def _exceptions(self) -> dict[str, str]:
        return _pairs(self.exceptions)

    @cached_property
    def _borrowed(self) -> dict[str, str]:
        return _pairs(f"AA=A AE=A AH1=A OW=O UW=U DH=D TH=T {self.borrowed_phones}")


def _pairs(text: str) -> dict[str, str]:
    return {key: value for key, _, value in (pair.partition("=") for pair in text.split())}
