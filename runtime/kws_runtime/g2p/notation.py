"""Refusing text that is more than words to say: file names, patterns, lists, settings and unspoken symbols.

Read aloud, each would become a phrase that its writer did not mean.
"""

import re
import unicodedata
from collections.abc import Callable

from kws_runtime.errors import KeywordError
from kws_runtime.phones import CONSONANTS, VOWELS, unstressed

GREETING = re.compile(r"^\W*(hey|hi|hello|ok|okay|yo|oye|hola|ol[aá]|oi|salut|hallo|ciao|hoi)(?![^\W_])[\W_]*", re.I)

_LETTER = r"[^\W\d_]"
# Faces, a wave, sparkles and emoticons at the end add nothing to the words. Nor do trade marks.
_DECORATION = re.compile(r"[™℠®©]|(?:[\U0001f600-\U0001f64f☺👋✨🎉\ufe0f]|\s[:;$()-]{2,}|\s)+$")
_ORDINARY_DOTS_AND_SLASHES = re.compile(
    rf"""
      (?<![\w.]){_LETTER}(?:\.{_LETTER})+(?!{_LETTER})  # initials
    | \b(?:mrs?|ms|dr|st|ph)\.
    | (?<![\w.-])[^\W_]*\.(?:com|org|net)\b
    | (?-i:\b[A-Z]{{1,2}}/[A-Z]{{1,2}}\b)  # AC/DC
    | (?<=\d)/(?=\d)
    """,
    re.IGNORECASE | re.VERBOSE,
)
# What other engines add to a phrase to name its model.
_MODEL_TAIL = re.compile(
    r"""
      [_-]v\d | \ v\d+[._]\d | (?-i:\ v\d+$) | (?<=[^\W_])(?:_\d|-0\.\d)
    | (?:_[a-z]{2})?_(?:linux|mac|windows|raspberry[_-]pi|android|ios|wasm|cortex[_-]m|tflite|onnx|ppn)(?![a-z])
    """,
    re.IGNORECASE | re.VERBOSE,
)
_SUFFIX = re.compile(rf"(?<=\w)\.{_LETTER}|(?<!\.)\.{_LETTER}\w|(?<={_LETTER})\.\d{_LETTER}")
_ONE_EACH = "List each phrase in full, as a keyword of its own."
_REFUSALS = [
    (re.compile(pattern, re.IGNORECASE), reason)
    for pattern, reason in (
        (r"://|\bwww\.|%20\w", "is a web address. Type the words to listen for, as they are said."),
        (
            r"""\S\s*[\t-\r\x85\u2028\u2029]\s*\S|\S["'”\u2019»][\s,;]+["'“\u2018«]\w""",
            f"seems to be several phrases or columns. {_ONE_EACH}",
        ),
        (
            r"^\s*(?:\(?(?:\d+|[a-z]|[ivx]+)\)|\d+\s?[.:\u2013-]\s|\+\s)\s*\D",
            "starts with the number or mark of a list, which would be listened for. Remove it, or write it in words.",
        ),
        (
            rf"[|{{}}\[\]<>()*^\\]|\.[+?]|{_LETTER}\?\w|__|\s(?:_|\?+|\.\.\.)\s|\d\.\.+\d"
            rf"|[$%]{_LETTER}|\s:{_LETTER}|==",
            f"seems to be a pattern, with choices, optional words or slots, but a keyword is fixed words. {_ONE_EACH}",
        ),
        (
            r"^\W*(?:\w+_\w+|name|text|model|language|phrases?|(?:key|wake|hot) ?words?|sensitivity|threshold)"
            r"\W?\s*[:=]",
            "seems to be a setting and its value. Give the phrase alone.",
        ),
        (
            rf"{_LETTER}\W?\s*[:=,;@#]\s*(?:0?\.\d+|1\.0+)$|{_LETTER}\W?\s*[:=]\s*\d+\s?%$"
            rf"|{GREETING.pattern}\w+(?:,? (?:0[.,]\d+|\.\d+|\d+ ?%)|\s*[:=,]\s*[\d.]+)$",
            "seems to be a phrase and a sensitivity. Give the sensitivity apart, or write the number in words.",
        ),
        (
            rf"^[\w-]{{2,}}(?<!\d):{_LETTER}|^(?:english|spanish|portuguese|french|german|italian|dutch)\s*:",
            'has a prefix that is not a language\'s code. Use one like "es:" or "pt-BR:", once, or remove the colon.',
        ),
        (r"\b\d{4}[-/]\d\d?[-/]\d|\b\d\d?[-/]\d\d?[-/]\d{4}", "has a date, which is said in many ways. Use words."),
        (r'^[^"“]*\d["”][^"]*$', "has a mark that may mean inches or seconds. Write it as a word."),
    )
]
_SAID_PUNCTUATION = "#%&@§¶‰†\u2032\u2033"
_APOSTROPHES = "`\u00b4"


def check_notation(text: str) -> None:
    """Raise KeywordError, with the cause, unless the text is one phrase of fixed words."""
    plain = unicodedata.normalize("NFKC", _DECORATION.sub("", text)).replace("\u3001", ",")
    marks = _ORDINARY_DOTS_AND_SLASHES.sub("", plain)
    # After a greeting, a comma or dots are only a pause.
    paused = GREETING.sub(lambda greeting: re.sub("[,;]|[.]{3}", " ", greeting[0]), plain)
    reason = next((reason for pattern, reason in _REFUSALS if pattern.search(paused)), None)
    if not re.search(r"://|\bwww\.|[|{\[<*^\n]", plain) and (_SUFFIX.search(marks) or _MODEL_TAIL.search(plain)):
        reason = (
            "looks like the name of a file or of another engine's model. A keyword file ends in .onnx, .ort or .kws, "
            f'and a phrase needs none: type it as it is said, such as "{_phrase_in_name(plain)}".'
        )
    elif not reason and "/" in marks:
        reason = (
            "has a slash, as a path or a choice does. Name a keyword file with its suffix, list each phrase as a "
            "keyword of its own, or put the whole phrase's phones between two slashes."
        )
    elif not reason and _is_list(paused):
        reason = f"seems to be several phrases. {_ONE_EACH} If it is one, remove the punctuation."
    elif not reason and _has_bare_phones(plain):
        reason = 'seems to hold phones. Put them between slashes, with no words, as in "/HH AH L OW/".'
    if reason:
        raise KeywordError(f"{text!r} {reason}")


def check_symbols(text: str, read_tokens: Callable[[str], list[list[str]]]) -> None:
    """Raise KeywordError for a symbol that means something, if the language reads the text alike without it."""
    text = _DECORATION.sub("", text)
    for place, symbol in enumerate(text):
        category = unicodedata.category(symbol)
        is_meant = symbol in _SAID_PUNCTUATION or (category.startswith(("S", "Co")) and symbol not in _APOSTROPHES)
        is_raised_or_ringed = category == "No" and symbol not in "½¼¾"  # "m²" is not "m two"
        if is_raised_or_ringed or (
            is_meant and read_tokens(f"{text[:place]} {text[place + 1 :]}") == read_tokens(text)
        ):
            name = unicodedata.name(symbol, "a symbol").lower()
            raise KeywordError(f"Cannot tell how {symbol!r} ({name}) in {text!r} is said. Use words, or remove it.")


def _phrase_in_name(name: str) -> str:
    stem = re.sub(r"\(\d+\)", "", re.split(r"[/\\]", name)[-1])
    stem = _MODEL_TAIL.split(_SUFFIX.split(stem)[0])[0]
    return " ".join(re.findall(rf"{_LETTER}+|\d+", re.sub("(?<=[a-z])(?=[A-Z])", " ", stem))).lower() or "hey computer"


def _has_bare_phones(text: str) -> bool:
    """Four in a row. Vowels of one letter do not count, since letters may be spelt out."""
    words = map(unstressed, text.upper().split())
    kinds = "".join("c" if word in CONSONANTS else "v" if word in VOWELS and word[1:] else " " for word in words)
    return any(len(run) >= 4 and len(set(run)) == 2 for run in kinds.split())


def _is_list(text: str) -> bool:
    """A comma is often a pause, but not with no space after it, or between phrases that start or end alike."""
    if re.search(rf"\w\W*;\W*\w|\w [·•] \w|{_LETTER},{_LETTER}", text):
        return True
    items = [tuple(words) for item in re.split(r",|[.!?] ", text.lower()) if (words := re.findall(r"[\w']+", item))]
    items = list(dict.fromkeys(items))
    if len(items) < 2 or min(map(len, items)) < 2:
        return any(len(item) > 1 and GREETING.fullmatch(item[0]) for item in items[1:])
    starts, ends = {item[0] for item in items}, {item[-1] for item in items}
    return min(len(starts), len(ends)) < len(items) or any(GREETING.fullmatch(item[0]) for item in items[1:])
