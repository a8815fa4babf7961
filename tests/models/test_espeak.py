# ruff: noqa: RUF001
import pytest

from kws_models.corpus import espeak
from kws_runtime.errors import KwsError
from kws_runtime.phones import PHONES
from support.tools import require_programs


def test_every_sound_is_made_of_known_phones():
    tables = [espeak.SOUNDS, *espeak.SOUNDS_BY_LANGUAGE.values()]
    assert {phone for table in tables for phones in table.values() for phone in phones} <= set(PHONES)


@pytest.mark.parametrize(
    ("ipa", "language", "phones"),
    [
        ("pˈero", "es", "P E1 RR O0"),
        ("pˈeɾo", "es", "P E1 DX O0"),
        ("bɔ̃ʒˈuʁ", "fr", "B ON0 ZH U1 RH"),
        ("lˈɪçt", "de", "L IH1 CX T"),
        ("hˈaʊs", "de", "HH AW1 S"),
        ("tʃˈitːa", "it", "CH IY1 T A0"),
        ("nˈonna", "it", "N O1 N A0"),
        ("ˈaĩ", "pt", "A1 IY0 NG"),
    ],
)
def test_ipa_becomes_phones(ipa, language, phones):
    assert " ".join(espeak.from_ipa(ipa, language)) == phones


def test_words_keep_their_accents_and_apostrophes():
    assert espeak.words_of("¿Qué tal? «L’été», peut-être…") == ["qué", "tal", "l'été", "peut", "être"]


def test_each_accent_gives_a_pronunciation():
    require_programs("espeak-ng")
    found = espeak.pronunciations(["casa", "cena"], "es")
    assert found == {"casa": [("K", "A1", "S", "A0")], "cena": [("TH", "E1", "N", "A0"), ("S", "E1", "N", "A0")]}


def test_a_word_that_takes_two_lines_or_is_foreign_does_not_shift_the_others():
    require_programs("espeak-ng")
    found = espeak.pronunciations(["oui", "un. Deux", "football", "non"], "fr")
    assert found == {"oui": [("W", "IY1")], "un. Deux": [], "football": [], "non": [("N", "ON1")]}


def test_a_missing_voice_or_program_is_named(monkeypatch):
    require_programs("espeak-ng")
    with pytest.raises(KwsError, match="no voice for the language 'zz'"):
        espeak.pronunciations(["a"], "zz")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(KwsError, match="Install that program"):
        espeak.pronunciations(["a"], "es")
