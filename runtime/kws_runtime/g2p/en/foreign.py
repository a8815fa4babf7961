"""Telling text that is plainly in another language from English with loanwords and names in it."""

import re
import unicodedata

from kws_runtime.g2p.en.text import fold
from kws_runtime.g2p.en.words import in_dictionary

# Common in English commands, and not in the other languages.
_ENGLISH = re.compile(
    "the|and|my|your|you|it|this|that|to|for|with|from|at|off|up|down|what|where|who|how|please|good|wake|turn|open|"
    "close|start|play|call|find|show|tell|ask|order|make|go|get|set|lights?|music|[a-z]+'s"
)
# The dictionary lists many foreign words as surnames, so it cannot vouch for these two kinds.
_LOANWORDS = re.compile(
    "(jalapeno|habanero|pinata|pina|nino|nina|senor|senora|senorita|manana|facade|soupcon|acai|uber|doppelganger|"
    "smorgasbord|naive|naivete|brulee|crepe|fiancee?|souffle|saute|flambe|frappe|canape|voila|chateau|tete|role|"
    "hotel|bjork|motorhead|haagen|skoda|citroen|nestle|cooperate|eclair|protege|touche|ole|anime)s?"
)
_FOREIGN = re.compile(
    "hola|oye|buenas|dias|enciende|apaga|ola|bom|obrigad[oa]|acende|ligar?|desligar?|bonjour|bonsoir|salut|allume|"
    "eteins|ouvre|guten|gute|licht|schalte|bitte|buongiorno|buonasera|accendi|spegni|goedemorgen|uit|aan"
)
_ARTICLES = re.compile("el|la|los|las|una?|uma|les?|une|der|das|ein|eine|il|gli|het|een")
_MARKS_THAT_ENGLISH_KEEPS = "àéèëï"


def is_foreign(text: str) -> bool:
    text = unicodedata.normalize("NFKC", text)
    if "¡" in text or "¿" in text:
        return True
    written = re.findall(r"[^\W\d_]+(?:['\u2019]s\b)?", text)
    words = [fold(word) for word in written]
    if any(map(_ENGLISH.fullmatch, words)) or not all(map(str.isascii, words)):  # other scripts have their own message
        return False
    if len(words) > 1 and any(map(_FOREIGN.fullmatch, words)):
        return True
    accented = [word for word in written if _has_accent(word) and not _LOANWORDS.fullmatch(fold(word))]
    unknown = [word for word in written if not (in_dictionary(word) or _LOANWORDS.fullmatch(fold(word)))]
    if any(map(_ARTICLES.fullmatch, words)) and any(map(str.islower, unknown)):
        return True
    if words[:1] in (["hey"], ["hi"], ["hello"], ["ok"], ["okay"]):  # a name follows, in any case
        return any(word in unknown for word in accented)
    return any(unknown or _FOREIGN.fullmatch(fold(word)) or not _may_be_english(word) for word in accented)


def _has_accent(word: str) -> bool:
    """In a name such as Søren, only a letter of a language that can be typed counts."""
    letters = "[ßà-äç-ïñ-öù-üœ]" if word[0].isupper() else "[^a-z'\u2019\u02bb\u02bc]"
    return bool(re.search(letters, word.lower()))


def _may_be_english(word: str) -> bool:
    is_name = word[0].isupper() and "ß" not in word
    return is_name or all(letter.isascii() or letter in _MARKS_THAT_ENGLISH_KEEPS for letter in word)
