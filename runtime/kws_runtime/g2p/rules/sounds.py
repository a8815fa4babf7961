"""From the IPA that rules write to phones, with the conventions of the training labels."""
# ruff: noqa: RUF001

import re

from kws_runtime.phones import VOWELS, Phones, unstressed

STRESS = "ˈ"  # stands just before its vowel

_PHONES = dict(
    pair.split("=")
    for row in (
        "aɪ=AY aʊ=AW eɪ=EY oɪ=OY oʊ=OW a=A ɑ=AA ə=AH e=E ɛ=EH i=IY ɪ=IH o=O ɔ=AO u=U ʊ=UH y=UE ø=OE ã=AN ẽ=EN õ=ON",
        "p=P b=B t=T d=D k=K g=G f=F v=V θ=TH s=S z=Z ʃ=SH ʒ=ZH ʧ=CH ʤ=JH x=X ç=CX h=HH",
        "m=M n=N ŋ=NG ɲ=NY l=L j=Y w=W ɾ=DX r=RR ʁ=RH ɹ=R",
    )
    for pair in row.split()
)
_SOUND = re.compile(f"({STRESS}?)({'|'.join(_PHONES)}|.)")


def as_phones(ipa: str) -> Phones:
    """A doubled sound is one phone. A full stop keeps two vowels from being a diphthong."""
    phones: list[str] = []
    for stress, sound in _SOUND.findall(ipa):
        if sound != ".":
            phone = _PHONES[sound]
            if phones and unstressed(phones[-1]) == phone and phones.pop().endswith("1"):
                stress = STRESS
            phones.append(phone + ("1" if stress else "0") * (phone in VOWELS))
    return tuple(phones)
