"""Advice on a keyword that can be listened for, but probably not as well as its writer hopes."""

from kws_runtime.g2p import Spoken, without_prefix
from kws_runtime.g2p.notation import GREETING
from kws_runtime.phones import VOWELS, unstressed

RELIABLE_PHONES, RELIABLE_SYLLABLES = 6, 2

_GREETING_PHONES = {"hey": 2, "okay": 3}


def advice_for(name: str, ways: list[Spoken]) -> str | None:
    """What to change about the keyword `name`, which is said in these `ways`, the most usual first."""
    phones = [unstressed(phone) for word in ways[0] for phone in word]
    syllables, text = sum(phone in VOWELS for phone in phones), without_prefix(name)
    if len(phones) >= RELIABLE_PHONES and syllables >= RELIABLE_SYLLABLES:
        return _advice_on_commas(name, text)
    size = "one syllable" if syllables == 1 else f"{len(phones)} sound{'s' * (len(phones) != 1)}"
    advice = (
        f"{name!r} is short, with only {size}, so ordinary speech often sounds like it. Its threshold is strict, and "
        f"it will {'often' if len(phones) > 3 else 'nearly always'} be missed. "
    )
    if GREETING.match(text) and not GREETING.fullmatch(text):
        return f"{advice}Choose a longer name, or add a word after it."
    enough = [word for word, count in _GREETING_PHONES.items() if len(phones) + count >= RELIABLE_PHONES]
    is_plain = text == name and text.isascii() and "/" not in text and not GREETING.match(text)
    remedy = f'Put a word before it, as in "{enough[0]} {text}".' if enough and is_plain else "Add a word or two."
    return f"{advice}{remedy} If the device is already awake, use Listener.command, or awake=True."


def _advice_on_commas(name: str, text: str) -> str | None:
    """Nothing tells "ready, set, go" from a list of three keywords, so say which it was taken for."""
    parts = [part for part in text.split(",") if part.strip() and not GREETING.fullmatch(part)]
    if len(parts) < 2 or not all(part.startswith(" ") for part in parts[1:]):
        return None
    return f"{name!r} is listened for as one phrase. If it is several, give each as a keyword of its own."
