"""What the acoustic model's phone outputs mean."""

from kws_runtime.phones import ENGLISH_PHONES as PHONES
from kws_runtime.phones import unstressed

# Silence, then the first and second half of each phone.
SILENCE_UNIT = 0
UNITS = 1 + 2 * len(PHONES)
# The phone head is four distributions side by side: the unit now, the phone before, the phone after, and CTC's
# view, in which each phone is named once. In the last three, 0 is silence or blank and a phone is 1 + its index.
PHONE_HEADS = (UNITS, *(1 + len(PHONES),) * 3)


def half_units(phone: str) -> tuple[int, int]:
    first = 1 + 2 * PHONES.index(unstressed(phone))
    return first, first + 1
