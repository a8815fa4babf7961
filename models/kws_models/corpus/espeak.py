"""Model-labelled pronunciations for training speech in other languages, from the espeak-ng program."""
# ruff: noqa: RUF001

import re
import shutil
import subprocess
import unicodedata
from collections.abc import Iterable

from kws_runtime.errors import KwsError
from kws_runtime.phones import VOWELS, Phones

# The aligner chooses among these accents, word by word.
VOICES = {"es": ("es", "es-419"), "pt": ("pt-br", "pt")}
NASAL = "\N{COMBINING TILDE}"


def _table(rows: str) -> dict[str, Phones]:
    """From rows such as "x χ=X; ʎ=L Y"."""
    pairs = (row.split("=") for row in unicodedata.normalize("NFD", rows).split(";"))
    return {sound: tuple(phones.split()) for sounds, phones in pairs for sound in sounds.split()}


# Length, palatalisation and other marks are dropped, and a doubled phone is one.
SOUNDS = _table(
    "a=A; ɑ ɒ=AA; æ=AE; ə ɐ ɜ ʌ ɤ=AH; e=E; ɛ=EH; i=IY; ɪ ɨ ɯ=IH; o=O; ɔ=AO; u=U; ʊ=UH; y ʏ ʉ=UE; ø œ ɵ=OE;"
    "aɪ ai aɨ ɑɨ=AY; aʊ au ʌʊ=AW; eɪ ei ɛɪ=EY; oɪ oi ɔɪ ɔø ɔɨ=OY; oʊ ou əʊ=OW;"
    "ã ɑ̃ ɐ̃=AN; ɛ̃ ẽ œ̃=EN; ɔ̃ õ=ON; ĩ=IY NG; ũ=U NG; ʊ̃=W;"
    "p=P; b β=B; t ʈ=T; d ɖ=D; k c q=K; ɡ g ɟ ɣ=G; f ɸ=F; v ʋ=V; θ=TH; ð=DH; s=S; z=Z; ʃ ʂ ɕ ɬ S=SH; ʒ ʐ ʑ Z=ZH;"
    "tʃ tɕ tS=CH; dʒ dʑ dZ=JH; x χ=X; ç=CX; h ɦ=HH; m ɱ=M; n ɳ=N; ŋ N=NG; ɲ=NY; l ɫ ɭ=L; ʎ=L Y; j ʝ=Y; w ɥ=W;"
    "r ɾ ɽ=DX; ʁ ʀ=RH; ɹ=R"
)
SOUNDS_BY_LANGUAGE = {
    "es": _table("r=RR; ð=D; ʎ jj=Y; ɛ=E; ɔ=O; ŋ=N"),
    "ca": _table("r=RR; ð=D"),
    "eu": _table("r=RR; ð=D"),
    "pt": _table("x=RH; ɹ r ɾə=DX; y ɪ=IY; ʊ=U; æ=AH; ɑ=A; eɪŋ eŋ=EN; oŋ=ON; ɐ̃ŋ=AN; ũŋ=U NG"),
    "it": _table("rr rɾ ɾr rː=RR; ɪ=IY; ʊ=U"),
    "de": _table("r ɾ=RH; ɑ=A; ??=UH RH"),  # espeak-ng has no symbol for a short "ur"
    "nl": _table("r ɾ=RR; ɣ=X; ɔː=O"),
}


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\s!-&(-/:-@\[-`{-¿‐-‘‚-‧।]+", text.lower().replace("’", "'"))


def pronunciations(words: Iterable[str], language: str) -> dict[str, list[Phones]]:
    """Each word's, in each of the language's accents. A word that espeak-ng reads as foreign has none."""
    if not shutil.which("espeak-ng"):
        raise KwsError("Speech in other languages than English is labelled by espeak-ng. Install that program.")
    found: dict[str, list[Phones]] = {word: [] for word in words}
    for voice in VOICES.get(language, (language,)):
        command = ["espeak-ng", "-q", "--ipa", "-v", voice]
        result = subprocess.run(command, input="\n".join(found) + "\n", capture_output=True, encoding="utf-8")
        if result.returncode:
            raise KwsError(f"espeak-ng has no voice for the language {language!r}. See `espeak-ng --voices`.")
        if len(lines := result.stdout.splitlines()) != len(found):
            return _in_halves(list(found), language)
        for known, ipa in zip(found.values(), lines, strict=True):
            if "(" not in ipa and (phones := from_ipa(ipa, language)) and phones not in known:
                known.append(phones)
    return found


def _in_halves(words: list[str], language: str) -> dict[str, list[Phones]]:
    """Finds the word that did not come out as one line."""
    if len(words) < 2:
        return {word: [] for word in words}
    return pronunciations(words[::2], language) | pronunciations(words[1::2], language)


def from_ipa(ipa: str, language: str) -> Phones:
    sounds = SOUNDS | SOUNDS_BY_LANGUAGE.get(language, {})
    longest_first = [re.escape(sound) for sound in sorted(sounds, key=len, reverse=True)]
    # A vowel that is marked nasal belongs to no diphthong.
    pattern = "|".join(["ˈ", *(f"{sound}(?!{NASAL})" for sound in longest_first), *longest_first])
    phones, stress = list[str](), "0"
    for sound in re.findall(pattern, unicodedata.normalize("NFD", ipa)):
        if sound not in sounds:
            stress = "1"
        for phone in sounds.get(sound, ()):
            if not phones or phones[-1].rstrip("01") != phone:
                phones.append(phone + stress * (phone in VOWELS))
            stress = "0" if phone in VOWELS else stress
    return tuple(phones)
