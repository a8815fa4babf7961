"""Pronunciations as the tokens that a keyword encoder reads: a row of phone, stress and place for each state."""

from collections.abc import Iterable

from kws_runtime.g2p import Spoken
from kws_runtime.phones import Phones, index_among

# The states before and after a phrase, the marks, and then as many phones as the model has.
BEFORE, AFTER, UNSTRESSED, STRESSED, ANY_STRESS, INSIDE_WORD, STARTS_WORD, ANY_PLACE, FIRST_PHONE = range(9)

Tokens = tuple[tuple[int, int, int], ...]


def tokenise(words: Spoken, phones: Phones) -> Tokens:
    """One chain, for a model with these `phones`. Phones without stress digits say nothing of stress or of words."""
    is_marked = any(phone[-1].isdigit() for word in words for phone in word)
    rows = [
        (
            FIRST_PHONE + index_among(phones, phone),
            (STRESSED if phone[-1] in "12" else UNSTRESSED) if is_marked else ANY_STRESS,
            (INSIDE_WORD if index else STARTS_WORD) if is_marked else ANY_PLACE,
        )
        for word in words
        for index, phone in enumerate(word)
    ]
    return ((BEFORE, ANY_STRESS, ANY_PLACE), *rows, (AFTER, ANY_STRESS, ANY_PLACE))


def tokenise_variants(ways: Iterable[Spoken], phones: Phones) -> list[Tokens]:
    """A chain for each distinct run of phones. Those that differ only in stress score alike, so the first serves."""
    chains: dict[tuple[int, ...], Tokens] = {}
    for chain in (tokenise(words, phones) for words in ways):
        chains.setdefault(tuple(phone for phone, _, _ in chain), chain)
    return list(chains.values())
