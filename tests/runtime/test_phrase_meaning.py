"""A keyword is heard as its writer meant it, or refused with the cause."""

import re

import pytest

from kws_runtime.errors import KeywordError
from kws_runtime.g2p import languages, pronounce, pronounce_word
from kws_runtime.keywords.advice import advice_for


def usual(words):
    return tuple(pronounce_word(word)[0] for word in words.split())


@pytest.mark.parametrize(
    "name",
    [
        *("hey_jarvis.tflite", "hey jarvis.ppn", "HeyJarvis.umdl", "hey-jarvis.PMDL", "hey_jarvis.pb.params"),
        *("hey_jarvis_v0.1", "hey_jarvis_v0.1.tflite", "hey jarvis v0.1", "hey-jarvis-v2", "hey jarvis v2"),
        *("Hey-Jarvis_en_raspberry-pi_v3_0_0.ppn", "hey jarvis_linux", "hey_jarvis_20240105", "hey-jarvis.net"),
        *("/opt/models/hey_jarvis.h5", "C:\\models\\hey_jarvis.table", "~/hey jarvis (1).wav", "'hey_jarvis.onnx'"),
        "hey_jarvis_tflite",
    ],
)
def test_the_name_of_a_file_is_refused_with_its_phrase(name):
    with pytest.raises(KeywordError, match='such as "hey jarvis"'):
        pronounce(name)


REFUSED = {
    "name of a file": ["x.ppn", "x.umdl", ".tflite", "character.ai"],
    "web address": ["https://example.com/hey.tflite", "www.example.com"],
    "pattern.*List each phrase": [
        *("lights (on|off)", "timer for {n} minutes", "timer for * minutes", "[please] stop", "call <name>"),
        *("hey (there) computer", "^hey computer$", "hey.*computer", "colou?r", r"hey\s+computer", "hey $name"),
        *("play %s", "timer for ___ minutes", "timer for ... minutes", "call :name", '["yes", 1]', "on \uff5c off"),
        *("timer for ? minutes", "timer for 1..10 minutes"),
    ],
    "slash": ["lights on/off", "models/hey_jarvis", "/opt/models/jarvis", "hey /JH AA R/ now", "60 km/h"],
    "several phrases": [
        *("lights on, lights off", "alexa,jarvis", "alexa, hey jarvis", "stop; go", "hey computer\nlights off"),
        *('"hey computer" "stop"', "'alexa', 'jarvis'", "volume up, heat up", "hey jarvis, ok nabu"),
        *("lights on. lights off.", "lights on\u3001lights off", "alexa\tjarvis", "alexa\u2028jarvis"),
    ],
    "between slashes": ["HH EY K AH M P Y UW T ER", "hh ey1 jh aa1 r v ih0 s", "ALEXA AH L EH K S AH"],
    "mark of a list": ["1. hey computer", "2) hey computer", "(a) hey computer", "3 - hey computer", "+ hey computer"],
    "setting": ["wake_word: hey computer", "- name: alexa", "keyword=alexa"],
    "sensitivity": [
        "hey computer: 0.7",
        "hey computer,0.7",
        "hey computer=70%",
        "hey computer @.5",
        "hey computer 70%",
        *("hey computer 0,7", "hey computer:70", "hey computer, 70", "hey computer=1", "hey computer :1.5"),
    ],
    "not a language's code": ["spa:hola", "Spanish: hola", "en:en:hey"],
    "inches": ['12" pizza'],
    "date": ["2024-01-05", "on 1/2/2024"],
    "Cannot tell how": ["I ❤ NY", "turn on the 💡", "5 \u00d7 3", "¥500", "5€", "C#", "m²", "ke$ 5", "on → off", "§ 5"],
    "cyrillic small letter o": ["hey c\u043emputer"],
    "--language.*language=.*prefix": [
        *("Küche", "¡Oye, cariño!", "oye cariño", "Olá", "allume la lumière", "hey Küche", "Straße", "schön"),
        *("hola casa", "guten Morgen", "abre la ventana", "Ku\u0308che", "¿que hora es?", "öffne die Tür"),
    ],
}


@pytest.mark.parametrize(("phrase", "cause"), [(phrase, cause) for cause in REFUSED for phrase in REFUSED[cause]])
def test_what_would_be_misread_is_refused_with_the_cause(phrase, cause):
    with pytest.raises(KeywordError, match=cause):
        pronounce(phrase)


@pytest.mark.parametrize("code", languages())
@pytest.mark.parametrize("phrase", ["marina.tflite", "marina (a|b)", "marina 💡", "1. marina", "marina привет"])
def test_every_language_refuses_the_same(phrase, code):
    with pytest.raises(KeywordError):
        pronounce(phrase, code)


@pytest.mark.parametrize("code", languages())
def test_a_dotted_name_is_a_word_too_in_every_language(code):
    assert pronounce("marina", code)[0] in pronounce("M.A.R.I.N.A.", code)[1:]


@pytest.mark.parametrize("code", languages())
def test_a_name_in_camel_case_is_its_parts_too_in_every_language(code):
    assert pronounce("radio marina", code)[0] in pronounce("RadioMarina", code)


@pytest.mark.parametrize(
    ("phrase", "readings"),
    [
        ("SmartMirror", "smart mirror, smartmirror"),
        ("OkNabu", "ok nabu"),
        ("hey LiveKit", "hey live kit"),
        ("hey OpenAI", "hey open a. i."),
        ("ChatGPT's", "chat g. p. t.'s"),
        ("heyJARVIS", "hey jarvis"),
        ("call AT&T", "call a. t. and t."),
        ("iRobot", "i. robot"),
        ("BBCNews", "b. b. c. news"),
        ("C-3PO", "c. three p. o., c. three po"),
        ("J.A.R.V.I.S.", "j. a. r. v. i. s., jarvis"),
        ("hey F. R. I. D. A. Y.", "hey friday"),
        ("K-I-T-T", "kitt, k. i. t. t."),
        ("Henry VIII", "henry eight, henry the eighth"),
        ("rocky v", "rocky v, rocky five"),
        ("bowl LVIII", "bowl fifty eight"),
        ("5 km", "five kilometers"),
        ("1kg", "one kilogram"),
        ("10 min timer", "ten minute timer"),
        ("30s", "thirties, thirty seconds"),
        ("5G", "five g., five grams"),
        ("20°C", "twenty degrees celsius, twenty degrees"),
        ("2x4", "two by four"),
        ("5-10", "five to ten, five ten"),
        ("1½ 2/3", "one and a half two thirds"),
        ("$5k", "five thousand dollars"),
        ("No. 5", "number five"),
        ("LED on", "l. e. d. on"),
        ("cats vs. dogs", "cats versus dogs"),
    ],
)
def test_compressed_writing_is_heard_as_it_is_said(phrase, readings):
    assert {usual(reading) for reading in readings.split(", ")} <= set(pronounce(phrase))


@pytest.mark.parametrize(
    ("phrase", "words"),
    [
        ("Mr.Robot", "mr robot"),
        ("note: call me", "note call me"),
        ("mirror, mirror on the wall", "mirror mirror on the wall"),
        ("thank you, thank you", "thank you thank you"),
        ("okay computer, lights on", "okay computer lights on"),
        ("I mix CD", "i mix cd"),
        ("YouTube", "youtube"),
        ("en:¡Oye, cariño!", "en:oye carino"),
        ("en:Küche", "kuche"),
    ],
)
def test_punctuation_and_case_change_nothing_else(phrase, words):
    assert pronounce(phrase) == pronounce(words)


@pytest.mark.parametrize(
    "phrase",
    [
        *("Hey, Computer!", "hey,computer", "hey ... computer", "hey_computer", '"hey computer"', "• hey computer"),
        *("- hey computer", "hEy CoMpUtEr", "hey computer 🙂", "hey computer :)", "hey computer®", "hey—computer?"),
    ],
)
def test_decoration_is_silent(phrase):
    assert pronounce(phrase) == pronounce("hey computer")


@pytest.mark.parametrize(
    "phrase",
    [
        *("café", "naïve", "Beyoncé", "jalapeño", "JALAPEÑOS", "crème brûlée", "piña colada", "pokémon go", "déjà vu"),
        *("hey Søren", "hey björn", "São Paulo", "play Sigur Rós", "El Niño", "Los Angeles", "hasta la vista", "hola"),
        *("Hey, R2D2!", "007", "2.0", "2,000", "7:05", "$2.50", "£5", "1/2", "24/7", "A.I.", "N.V.M.E.", "AC/DC", "V8"),
        *("R&B", "volume 50%", "C++", "me@example.com", ".com", "2 + 2 = 4", "-5°", "#1 fan", "9 a.m.", "GPT-3.5"),
        *("what\u2019s up", "it\u00b4s on", "rock 'n' roll", "wait... what?", "ready, set, go", "1-2-3", "3, 2, 1"),
        *("b b c d", "ah ah ah ah", "J A R V I S", "hey robot 2", "call Dr. Who", "Stop! Hammer time!"),
    ],
)
def test_ordinary_phrases_are_accepted(phrase):
    assert all(pronounce(phrase))


@pytest.mark.parametrize(
    ("phrase", "fits", "does_not_fit"),
    [
        ("marina", 'only 5 sounds.*"hey marina"', "syllable"),
        ("hey kit", "longer name", '"hey|"okay|before'),
        ("stop", 'one syllable.*"hey stop"', "always"),
        ("go", "always be missed. Add a word or two", '"hey|"okay'),
        ("okay", "Add a word", '"hey|longer name'),
        ("/G OW IH NG/", "Add a word", '"hey'),
        ("alexa, jarvis", "one phrase", "short"),
    ],
)
def test_advice_fits_the_phrase(phrase, fits, does_not_fit):
    advice = advice_for(phrase, pronounce(phrase))
    assert re.search(fits, advice)
    assert not re.search(does_not_fit, advice)
    for suggestion in re.findall('as in "(.*?)"', advice):
        assert advice_for(suggestion, pronounce(suggestion)) is None


@pytest.mark.parametrize("phrase", ["Hey, computer!", "alexa", "room 2,000"])
def test_a_good_phrase_gets_no_advice(phrase):
    assert advice_for(phrase, pronounce(phrase)) is None
