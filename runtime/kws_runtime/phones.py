"""The ARPAbet phones, as CMUdict writes them. A vowel may carry a stress digit: 0 none, 1 main, 2 secondary."""

VOWELS = ("AA", "AE", "AH", "AO", "AW", "AY", "EH", "ER", "EY", "IH", "IY", "OW", "OY", "UH", "UW")
CONSONANTS = (
    *("B", "CH", "D", "DH", "F", "G", "HH", "JH", "K", "L", "M", "N"),
    *("NG", "P", "R", "S", "SH", "T", "TH", "V", "W", "Y", "Z", "ZH"),
)
PHONES = VOWELS + CONSONANTS

Phones = tuple[str, ...]


def unstressed(phone: str) -> str:
    return phone.rstrip("012")
