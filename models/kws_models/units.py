"""What the acoustic model's outputs mean."""

from kws_runtime.phones import PHONES, unstressed

# Silence, then the first and second half of each phone.
SILENCE_UNIT = 0
UNITS = 1 + 2 * len(PHONES)


def half_units(phone: str) -> tuple[int, int]:
    first = 1 + 2 * PHONES.index(unstressed(phone))
    return first, first + 1
