"""The phones that pronunciations are written in: CMUdict's ARPAbet, and some that other languages need.

A vowel may carry a stress digit: 0 none, 1 main, 2 secondary. Each model and corpus records which phones it has.
"""

ENGLISH_VOWELS = ("AA", "AE", "AH", "AO", "AW", "AY", "EH", "ER", "EY", "IH", "IY", "OW", "OY", "UH", "UW")
ENGLISH_CONSONANTS = (
    *("B", "CH", "D", "DH", "F", "G", "HH", "JH", "K", "L", "M", "N"),
    *("NG", "P", "R", "S", "SH", "T", "TH", "V", "W", "Y", "Z", "ZH"),
)
ENGLISH_PHONES = ENGLISH_VOWELS + ENGLISH_CONSONANTS

# Each with the nearest English phone, which stands in for it in a model that lacks it.
OTHER_VOWELS = {
    **{"A": "AA", "E": "EY", "O": "OW", "U": "UW"},  # pure, as in Spanish
    **{"UE": "UW", "OE": "ER"},  # y and ø
    **{"AN": "AA", "EN": "EH", "ON": "AO"},  # nasal
}
OTHER_CONSONANTS = {
    **{"DX": "D", "RR": "R", "RH": "HH"},  # a tapped, a trilled and a uvular r
    **{"X": "HH", "CX": "SH", "NY": "N"},  # x, ç and ɲ
}
NEAREST_ENGLISH = OTHER_VOWELS | OTHER_CONSONANTS

VOWELS = (*ENGLISH_VOWELS, *OTHER_VOWELS)
CONSONANTS = (*ENGLISH_CONSONANTS, *OTHER_CONSONANTS)
# A corpus numbers its phones by this order, so new ones go at the end.
PHONES = (*ENGLISH_PHONES, *NEAREST_ENGLISH)

Phones = tuple[str, ...]


def unstressed(phone: str) -> str:
    return phone.rstrip("012")


def index_among(phones: Phones, phone: str) -> int:
    """Where `phone` is in a model's `phones`, or else where its stand-in is."""
    plain = unstressed(phone)
    return phones.index(plain if plain in phones else NEAREST_ENGLISH[plain])
