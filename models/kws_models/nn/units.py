"""What the acoustic model's phone outputs mean."""

SILENCE_UNIT = 0


def phone_heads(phones: int) -> tuple[int, int, int, int]:
    """The sizes of the phone head's four distributions, for a model with this many phones.

    The first is the unit now: silence, then the first and second half of each phone. Then come the phone before, the
    phone after, and CTC's view, in which each phone is named once: 0 is silence or blank, and a phone is 1 + its index.
    """
    return 1 + 2 * phones, 1 + phones, 1 + phones, 1 + phones


def half_units(phone_index: int) -> tuple[int, int]:
    return 1 + 2 * phone_index, 2 + 2 * phone_index
