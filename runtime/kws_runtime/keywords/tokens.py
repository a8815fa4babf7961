"""Pronunciations as the symbols that a model's speller reads: a row of phone, stress and place for each state."""

from collections.abc import Iterable

from kws_runtime.phones import ENGLISH_PHONES as PHONES
from kws_runtime.phones import Phones, unstressed

# Symbol 0 is the state before a phrase, 1 to 39 are the phones, and then comes the state after it.
BEFORE, AFTER = 0, len(PHONES) + 1
UNSTRESSED, STRESSED, ANY_STRESS = range(AFTER + 1, AFTER + 4)
INSIDE_WORD, STARTS_WORD, ANY_PLACE = range(ANY_STRESS + 1, ANY_STRESS + 4)
SYMBOLS = ANY_PLACE + 1

Tokens = tuple[tuple[int, int, int], ...]


def spell(words: tuple[Phones, ...]) -> Tokens:
    """One chain. Phones typed without stress digits say nothing of stress, nor of where words begin."""
    is_marked = any(phone[-1].isdigit() for word in words for phone in word)
    rows = [
        (
            1 + PHONES.index(unstressed(phone)),
            (STRESSED if phone[-1] in "12" else UNSTRESSED) if is_marked else ANY_STRESS,
            (INSIDE_WORD if index else STARTS_WORD) if is_marked else ANY_PLACE,
        )
        for word in words
        for index, phone in enumerate(word)
    ]
    return ((BEFORE, ANY_STRESS, ANY_PLACE), *rows, (AFTER, ANY_STRESS, ANY_PLACE))


def spell_variants(alternatives: Iterable[tuple[Phones, ...]]) -> list[Tokens]:
    """A chain for each distinct run of phones. Those that differ only in stress score alike, so the first serves."""
    chains: dict[tuple[int, ...], Tokens] = {}
    for chain in map(spell, alternatives):
        chains.setdefault(tuple(phone for phone, _, _ in chain), chain)
    return list(chains.values())
