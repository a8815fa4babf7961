"""All that `kws check` says of a phrase."""

from collections.abc import Iterator
from typing import NamedTuple

from kws.checking.guesses import guess_notices
from kws.checking.neighbours import sounds_like
from kws.checking.prediction import Prediction, Traits
from kws.checking.vocabulary import word_rates
from kws_runtime.g2p import Spoken, pronounce, split_language, split_words
from kws_runtime.g2p.notation import GREETING
from kws_runtime.keywords.set import TYPED_THRESHOLD
from kws_runtime.model.file import Model
from kws_runtime.sensitivity import other_of

GOOD = Prediction(misses=0.1, false_alarms=0.5)
MOST_USABLE_MISSES = 0.3
WORTH_CHANGING = 0.7  # a suggestion must leave no more than this share of a fault
GREETINGS, MOST_PHONES_AFTER_GREETING = ("hey", "ok"), 10
SENSITIVITIES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


class Report(NamedTuple):
    phrase: str
    pronunciations: list[str]
    sounds_like: list[str]
    expected_misses: float
    false_alarms_an_hour: float
    advice: list[str]


def check(phrase: str, language: str, model: Model, threshold: float) -> Report:
    ways, (tag, text) = pronounce(phrase, language), split_language(phrase, language)
    words = [] if text.startswith("/") or not tag.startswith("en") else split_words(text)
    traits = Traits.of(ways, words, model)
    expected = traits.predict(threshold)
    advice = guess_notices([phrase], language)
    if len(words) == 1 and (rate := word_rates().get(words[0], 0)) > GOOD.false_alarms:
        advice.append(f"An hour of speech also says this very word about {_figure(rate)} times. Choose a rarer one.")
    if traits.phones <= MOST_PHONES_AFTER_GREETING and not GREETING.match(text) and not text.startswith("/"):
        for greeting, longer in _greeted(ways, words, tag, model):
            if _is_better(other := longer.predict(threshold), expected):
                advice.append(f'Try "{phrase.strip().removesuffix(text)}{greeting} {text}": {summary(other)}.')
    advice += _other_sensitivity(traits, expected)
    return Report(
        phrase,
        list(dict.fromkeys(" ".join(phone for word in way for phone in word) for way in ways)),
        sounds_like(ways[0], words, model),
        *_rounded(expected),
        advice,
    )


def _rounded(expected: Prediction) -> Prediction:
    return Prediction(round(expected.misses, 3), float(f"{expected.false_alarms:.2g}"))


def summary(expected: Prediction) -> str:
    expected = _rounded(expected)  # as a report holds it, so that a suggestion reads the same when it is checked
    alarms = _figure(expected.false_alarms) if expected.false_alarms >= 0.01 else "under 0.01"
    return f"{min(max(expected.misses, 0.01), 0.99):.0%} missed, {alarms} false alarms an hour"


def _figure(value: float) -> str:
    return f"{float(f'{value:.2g}'):g}"


def _greeted(ways: list[Spoken], words: list[str], tag: str, model: Model) -> Iterator[tuple[str, Traits]]:
    for greeting in GREETINGS:
        longer = [(*first, *rest) for first in pronounce(greeting, tag) for rest in ways]
        yield greeting, Traits.of(longer, words and [greeting, *words], model)


def _is_better(other: Prediction, expected: Prediction) -> bool:
    """It mends a fault, and brings none."""
    faults = list(zip(other, expected, GOOD, strict=True))
    mends = any(old > good and new < WORTH_CHANGING * old for new, old, good in faults)
    return mends and all(new <= max(old, good) for new, old, good in faults)


def _other_sensitivity(traits: Traits, expected: Prediction) -> list[str]:
    """The highest at which false alarms stay rare, if that would do better."""
    for value in reversed(SENSITIVITIES):
        other = traits.predict(float(other_of(TYPED_THRESHOLD, value)))
        if other.false_alarms <= GOOD.false_alarms:
            is_quieter = expected.false_alarms > 2 * GOOD.false_alarms and other.misses < MOST_USABLE_MISSES
            return [f"Try -s {value}: {summary(other)}."] if is_quieter or _is_better(other, expected) else []
    return []
