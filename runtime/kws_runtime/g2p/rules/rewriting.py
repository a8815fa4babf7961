"""Context-sensitive rewrite rules, in the phonologist's notation.

    c -> θ / _[ei] @spain

turns "c" into "θ" before "e" or "i", in an accent that has the feature "spain". The target and both contexts are
regular expressions, in which a capital letter stands for a named class. In the result, "&" is the target itself and
"0" is nothing. Rules are parted by new lines or semicolons, and "#" starts a comment.

Blank lines part the passes. A pass goes from left to right and applies the first rule that fits, or else copies a
character. Its contexts see what the pass was given, so its rules do not feed each other.
"""

import re
from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

_RULE = re.compile(r"(\S+) -> (\S+)(?: / (\S*)_(\S*))?(?: @(\w+))?")


class _Rule(NamedTuple):
    target: re.Pattern[str]  # looks ahead at the right context
    left: re.Pattern[str]
    result: str
    feature: str | None


class Rules:
    def __init__(self, text: str, **classes: str) -> None:
        self._text = text
        self._classes = {ord(name): f"(?:{pattern})" for name, pattern in classes.items()}

    def apply(self, word: str, features: Collection[str] = ()) -> str:
        for rules in self._passes:
            word = _rewrite(word, [rule for rule in rules if not rule.feature or rule.feature in features])
        return word

    @cached_property
    def _passes(self) -> list[list[_Rule]]:
        blocks = (re.split("[;\n]", re.sub("#.*", "", block)) for block in self._text.split("\n\n"))
        return [[self._parse(rule.strip()) for rule in block if rule.strip()] for block in blocks]

    def _parse(self, rule: str) -> _Rule:
        if not (parts := _RULE.fullmatch(rule)):
            raise ValueError(f"{rule!r} is not of the form 'target -> result / left_right @feature'.")
        target, left, right = ((part or "").translate(self._classes) for part in parts.group(1, 3, 4))
        result = parts[2].replace("0", "").replace("&", r"\g<0>")
        return _Rule(re.compile(f"(?:{target})(?={right})"), re.compile(f"(?:{left})$"), result, parts[5])


def _rewrite(word: str, rules: list[_Rule]) -> str:
    rules = [rule for rule in rules if rule.target.search(word)]
    output, position = "", 0
    while position < len(word):
        for rule in rules:
            if (found := rule.target.match(word, position)) and found[0] and rule.left.search(word, 0, position):
                output, position = output + found.expand(rule.result), found.end()
                break
        else:
            output, position = output + word[position], position + 1
    return output
