import random
import re

import pytest

from kws_runtime.errors import KeywordError
from kws_runtime.g2p import pronounce
from kws_runtime.g2p.rules import Rules
from kws_runtime.g2p.tags import load_language
from kws_runtime.phones import CONSONANTS, VOWELS

CODES = ("es", "pt", "fr", "de", "it", "nl")
WRITTEN_PHONES = {*CONSONANTS, *(vowel + stress for vowel in VOWELS for stress in "01")}


def said(phrase):
    return [" | ".join(map(" ".join, way)) for way in pronounce(phrase)]


def readings(phrase):
    code, text = phrase.split(":", 1)
    return load_language(code).read_tokens(text)


@pytest.mark.parametrize(
    ("phrase", "phones"),
    [
        ("es:¡Oye, cariño!", "O1 Y E0 | K A0 DX IY1 NY O0"),
        ("es:guitarra pingüino", "G IY0 T A1 RR A0 | P IY0 N G W IY1 N O0"),
        ("es:país aire reloj", "P A0 IY1 S | AY1 DX E0 | RR E0 L O1 X"),
        ("es:México", "M E1 X IY0 K O0"),
        ("es-ES:enciende la luz", "E0 N TH Y E1 N D E0 | L A1 | L U1 TH"),
        ("es-AR:llave", "SH A1 B E0"),
        ("pt:boa noite", "B O1 AH0 | N OY1 CH IY0"),
        ("pt-PT:boa noite", "B O1 AH0 | N OY1 T IH0"),
        ("pt:coração do filho", "K O0 DX A0 S AN1 W | D U0 | F IY1 L Y U0"),
        ("pt:rainha", "RH A0 IY1 NY AH0"),
        ("fr:éteins la lumière", "E0 T EN1 | L A1 | L UE0 M Y EH1 RH"),
        ("fr:les amis", "L E1 Z | A0 M IY1"),
        ("fr:les volets", "L E1 | V AO0 L EH1"),
        ("fr:c’est l’eau qu'ils ouvrent", "S EH1 | L O1 | K IY1 L Z | U1 V RH"),
        ("de:Küchenlicht aus", "K UE1 CX AH0 N L IH0 CX T | AW1 S"),
        ("de:Buch verstanden", "B U1 X | F EH0 RH SH T A1 N D AH0 N"),
        ("de:Straße weiter", "SH T RH A1 S AH0 | V AY1 T AH0"),
        ("it:chiudi l'acqua", "K Y U1 D IY0 | L A1 K W A0"),
        ("it:musica perché famiglia", "M U1 Z IY0 K A0 | P E0 DX K E1 | F A0 M IY1 L Y A0"),
        ("nl:goedemorgen huis", "X U1 D AH0 M AO0 RR X AH0 N | HH OE1 UE0 S"),
        ("nl:bedankt 't bed", "B AH0 D AA1 NG K T | AH0 T | B EH1 T"),
    ],
)
def test_the_usual_pronunciation(phrase, phones):
    assert said(phrase)[0] == phones


@pytest.mark.parametrize(
    ("word", "first", "second"),
    [
        ("cepillo", "es-ES", "es-MX"),
        ("tarde", "pt-BR", "pt-PT"),
        ("wagen", "nl-NL", "nl-BE"),
        ("sonnig", "de", "de-AT"),
    ],
)
def test_a_region_orders_the_variants_and_drops_none(word, first, second):
    one, other = said(f"{first}:{word}"), said(f"{second}:{word}")
    assert one[0] != other[0]
    assert set(one) == set(other)


@pytest.mark.parametrize(
    ("phrase", "phones"),
    [
        ("es:hey", "EY1"),
        ("es:ok", "O0 K EY1"),
        ("es:play", "P L EY1"),
        ("pt:hey", "HH EY1"),
        ("fr:okay", "AO0 K E1"),
        ("de:Computer", "K AO0 M P Y U1 T AH0"),
        ("it:weekend", "W IY1 K EH0 N D"),
        ("nl:hi", "HH AY1"),
    ],
)
def test_loan_words_are_said_as_natives_say_them(phrase, phones):
    assert phones in said(phrase)


def test_a_french_ending_that_may_be_a_verb_is_read_both_ways():
    assert "EH1 M" in said("fr:aiment")
    assert said("fr:vraiment")[0] == "V RH EH0 M AN1"
    assert said("fr:lentement") == ["L AN0 T M AN1", "L AN0 T AH0 M AN1"]


def test_a_native_word_that_english_also_has_is_not_read_as_english():
    assert said("es:come") == ["K O1 M E0"]


@pytest.mark.parametrize(
    ("phrase", "usual", "other"),
    [
        ("es:21", "veintiuno", "veintiún"),
        ("es:201", "doscientos uno", "doscientas una"),
        ("es:100", "cien", "cien"),
        ("es:31.000", "treinta y un mil", "treinta y uno punto cero cero cero"),
        ("es:3,14", "tres coma catorce", "tres coma uno cuatro"),
        ("es:1:05", "una y cinco", "una cinco"),
        ("es:1.º", "primero", "primer"),
        ("es:007", "cero cero siete", "cero cero siete"),
        ("pt:16", "dezesseis", "dezasseis"),
        ("pt:1100", "mil e cem", "mil e cem"),
        ("pt:1202", "mil duzentos e dois", "mil duzentas e duas"),
        ("fr:71", "soixante et onze", "septante et un"),
        ("fr:81", "quatre vingt un", "quatre vingt une"),
        ("fr:97", "quatre vingt dix sept", "nonante sept"),
        ("fr:10\u202f000", "dix mille", "dix zéro zéro zéro"),
        ("fr:21h", "vingt et une heures", "vingt et une heures"),
        ("de:101", "ein hundert eins", "hundert eins"),
        ("de:1981", "ein tausend neun hundert einundachtzig", "neunzehn hundert einundachtzig"),
        ("it:28", "ventotto", "ventotto"),
        ("it:2023", "due mila ventitré", "due zero due tre"),
        ("nl:42", "twee en veertig", "twee en veertig"),
        ("nl:3de", "derde", "derde"),
    ],
)
def test_numbers_are_spelt_out(phrase, usual, other):
    (ways,) = readings(phrase)
    assert ways[0] == usual
    assert other in ways


@pytest.mark.parametrize(
    ("phrase", "words"),
    [
        ("es:R2D2", "erre dos de dos"),
        ("es:Sr. García & TV 🙂", "señor garcía y te uve"),
        ("es:NIN\u0303O", "niño"),
        ("de:3. Stock, -5 °", "dritte stock minus fünf grad"),
        ("it:€5 al 100%", "cinque euro al cento per cento"),
    ],
)
def test_letters_and_symbols(phrase, words):
    assert " ".join(ways[0] for ways in readings(phrase)) == words


@pytest.mark.parametrize("code", CODES)
@pytest.mark.parametrize("text", ["1/2", "½", "$", "2,50 €", "1.2.3", "25:61", "5 km", "XIV", "²", "٣", "привет", "家"])
def test_what_cannot_be_read_is_refused_by_name(code, text):
    with pytest.raises(KeywordError, match=re.escape(repr(text.replace("½", "1\u20442")))):
        pronounce(f"casa {text}", code)


@pytest.mark.parametrize("code", CODES)
def test_different_numbers_have_different_readings(code):
    chance = random.Random(0)
    numbers = {*range(300), *(chance.randrange(10 ** chance.randint(3, 12)) for _ in range(300))}
    usual = {readings(f"{code}:{number}")[0][0] for number in numbers}
    assert len(usual) == len(numbers)
    for word in {word for reading in usual for word in reading.split()}:
        assert any(phone.endswith("1") for phone in load_language(code).pronounce_word(word)[0]) or word == "e"


@pytest.mark.parametrize("code", CODES)
def test_any_text_gives_known_phones_or_a_clear_error(code):
    chance, read = random.Random(0), 0
    characters = "abcdefghijklmnopqrstuvwxyz" + "aeiou" * 3 + "áàâãäæçéèêëíìîïñóòôõöœßúùûüİ'-.,: 0129ºXH"
    for _ in range(200):
        try:
            ways = pronounce("".join(chance.choices(characters, k=chance.randint(1, 8))), code)
        except KeywordError:
            continue
        assert all(word and set(word) <= WRITTEN_PHONES for way in ways for word in way)
        read += 1
    assert read > 120


def test_rules_feed_later_passes_but_not_their_own():
    assert Rules("a -> b; b -> c").apply("ab") == "bc"
    assert Rules("a -> b\n\nb -> c").apply("ab") == "cc"


def test_a_rule_needs_its_contexts_and_its_feature():
    rules = Rules("s -> 0 / V_$ @casual; s -> &z / ^_V", V="[ao]")
    assert (rules.apply("sosas"), rules.apply("sosas", ["casual"])) == ("szosas", "szosa")


def test_a_malformed_rule_is_named():
    with pytest.raises(ValueError, match="a => b"):
        Rules("a => b").apply("a")
