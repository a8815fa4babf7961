"""Matching a folder's name to the phrase that its recordings say."""

import unicodedata


def name_key(name: str) -> str:
    """The same for a phrase and its folder, whatever their case, separators and Unicode form."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFC", name).casefold()))
