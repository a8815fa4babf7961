"""Matching a folder's name to the phrase that its recordings say."""

import re
import unicodedata

from kws_runtime.g2p.tags import without_prefix


def name_key(name: str) -> str:
    """The same for a phrase and its folder, whatever their language prefix, case, separators and Unicode form."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFC", without_prefix(name)).casefold()))


def folder_phrase(name: str) -> str:
    """The phrase that a folder is named for: hyphens and underscores are spaces, except in a prefix like "pt-BR:"."""
    prefix, colon, text = name.partition(":") if without_prefix(name) != name.strip() else ("", "", name)
    return prefix + colon + re.sub(r"[-_\s]+", " ", text).strip()
