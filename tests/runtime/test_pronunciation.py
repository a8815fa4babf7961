import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kws_runtime.errors import KeywordError
from kws_runtime.g2p import in_dictionary, pronounce, pronounce_word, split_words
from kws_runtime.g2p.en import read_tokens
from kws_runtime.g2p.en.lexicon import LEXICON_PATH, look_up
from kws_runtime.g2p.phrases import MAX_ALTERNATIVES, MAX_CHARACTERS
from kws_runtime.phones import CONSONANTS, VOWELS, unstressed

STRESSED_PHONES = {*CONSONANTS, *(vowel + stress for vowel in VOWELS for stress in "012")}
quick = settings(derandomize=True, deadline=None, max_examples=150)


def said(word):
    return [" ".join(phones) for phones in pronounce_word(word)]


def usual(words):
    return tuple(pronounce_word(word)[0] for word in words.split())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("HEY, Computer!", "hey computer"),
        ("\ufeff Café\u00a0NAÏVE Straße smørrebrød", "cafe naive strasse smorrebrod"),
        ("cafe\u0301 com\u00adputer \uff28\uff49 Robo™", "cafe computer hi robo"),
        ("“what’s” 'up' dogs' it\u00b4s", "what's up dogs it's"),
        ("wake-up—now_please...ok", "wake up now please ok"),
        ("Wi-Fi", "wi-fi"),
        ("R2D2 C-3PO", "r two d two c three po"),
        ("U.S.A. at 9 a.m.", "u s a at nine a m"),
        ("0 13 40 99 101", "zero thirteen forty ninety nine one hundred one"),
        ("1984 1905 2005 2024", "nineteen eighty four nineteen oh five two thousand five twenty twenty four"),
        ("1,984 1,000,000", "one thousand nine hundred eighty four one million"),
        ("1,2,3", "one two three"),
        ("1st 2ND 12th 20th 23rd 100th", "first second twelfth twentieth twenty third one hundredth"),
        ("3.14 .5 1.2.3", "three point one four point five one point two point three"),
        ("Go to 5. Stop", "go to five stop"),
        ("the 1980s, 90's", "the nineteen eighties nineties"),
        ("7:05 12:30 6:00", "seven oh five twelve thirty six o'clock"),
        ("$1 £2.50 $0.99 €3 million", "one dollar two pounds fifty ninety nine cents three million euros"),
        ("R&B 50% C++ #1 -5° ½", "r and b fifty percent c plus plus number one minus five degrees one half"),
        ("me@example.com", "me at example dot com"),
        ("hey привет", "hey привет"),
        ("?! -- 🙂", ""),
    ],
)
def test_text_becomes_spoken_words(text, words):
    assert split_words(text) == words.split()


def test_a_very_long_number_is_read_digit_by_digit():
    assert split_words("7" * 5000) == ["seven"] * 5000


@pytest.mark.parametrize(
    ("phrase", "readings"),
    [
        ("2000", ["two thousand"]),
        ("100", ["one hundred", "a hundred"]),
        ("101", ["one hundred one", "one hundred and one", "one oh one"]),
        ("1984", ["nineteen eighty four", "one thousand nine hundred eighty four", "one nine eight four"]),
        ("007", ["zero zero seven", "oh oh seven", "double oh seven"]),
        ("2.0", ["two point zero", "two point oh"]),
        ("911", ["nine hundred eleven", "nine eleven", "nine one one"]),
    ],
)
def test_numbers_have_their_readings(phrase, readings):
    alternatives = pronounce(phrase)
    assert alternatives[0] == usual(readings[0])
    assert {usual(reading) for reading in readings} <= set(alternatives)


@quick
@given(st.integers(0, 10**15 - 1))
def test_numbers_are_read_in_dictionary_words(number):
    assert all(map(in_dictionary, split_words(f"{number} {number:,} {1 + number % 1000}th")))


def test_the_lexicon_finds_its_first_last_and_sampled_entries():
    lines = LEXICON_PATH.read_text().splitlines()[1:]
    assert lines == sorted(lines)
    for line in lines[:3] + lines[::97] + lines[-3:]:
        word, *ways = line.split("\t")
        assert [" ".join(phones) for phones in look_up(word)] == ways
    assert not any(map(in_dictionary, ["", "#", "zzzzzz", "zorblat", "comput", "привет"]))


def test_every_dictionary_pronunciation_is_given():
    assert said("Tomato") == ["T AH0 M EY1 T OW2", "T AH0 M AA1 T OW2"]
    assert pronounce("read live") == [
        (("R", "EH1", "D"), ("L", "AY1", "V")),
        (("R", "IY1", "D"), ("L", "AY1", "V")),
        (("R", "EH1", "D"), ("L", "IH1", "V")),
        (("R", "IY1", "D"), ("L", "IH1", "V")),
    ]


@quick
@given(st.lists(st.sampled_from(["to", "the", "with", "when", "read", "hey", "because"]), min_size=1, max_size=20))
def test_capped_alternatives_still_use_every_variant(words):
    alternatives = pronounce(" ".join(words))
    assert alternatives[0] == usual(" ".join(words))
    assert len(set(alternatives)) == len(alternatives) <= MAX_ALTERNATIVES
    for word, used in zip(words, zip(*alternatives, strict=True), strict=True):
        assert set(used) == set(pronounce_word(word))


def test_a_letter_in_a_code_is_said_by_name():
    assert pronounce("A1") == [(("EY1",), ("W", "AH1", "N"))]
    assert pronounce("A.I.") == [(("EY1",), ("AY1",))]


@pytest.mark.parametrize(
    ("word", "phones"),
    [
        ("zorblat", "Z AO1 R B L AE0 T"),
        ("fooble", "F UW1 B AH0 L"),
        ("zorblat's", "Z AO1 R B L AE0 T S"),
        ("fridge's", "F R IH1 JH IH0 Z"),
        ("galileos", "G AE2 L AH0 L IY1 OW0 Z"),
        ("heyyy", "HH EY1"),
        ("kws", "K EY1 D AH1 B AH0 L Y UW0 EH1 S"),
        ("gpu", "JH IY1 P IY1 Y UW1"),
    ],
)
def test_unknown_words_are_guessed(word, phones):
    assert not in_dictionary(word)
    assert said(word)[0].translate(str.maketrans("", "", "012")).split() == list(map(unstressed, phones.split()))


def test_a_short_word_may_be_an_acronym_and_a_long_one_a_compound():
    assert "AY1 OW1 T IY1" in said("iot")
    halves = [unstressed(phone) for word in usual("recipe choir") for phone in word]
    assert halves in [list(map(unstressed, phones)) for phones in pronounce_word("recipechoir")]


@quick
@given(st.text(string.ascii_lowercase, min_size=1, max_size=20))
def test_any_letters_get_real_phones(word):
    ways = pronounce_word(word)
    assert ways
    assert in_dictionary(word) or len(ways) <= 2 or word.endswith("s")
    assert all(phones and set(phones) <= STRESSED_PHONES for phones in ways)


@quick
@given(st.text(max_size=30) | st.text("as10 '.,-:$/é", max_size=12))
def test_any_text_is_pronounced_or_refused(text):
    try:
        alternatives = pronounce(text)
    except KeywordError:
        return
    assert 1 <= len(alternatives) <= MAX_ALTERNATIVES
    assert all(words and all(words) for words in alternatives)


@quick
@given(st.text(string.ascii_letters + string.digits + " '.-", max_size=20))
def test_letter_case_changes_nothing(text):
    assert read_tokens(f"hey {text.upper()}") == read_tokens(f"HEY {text.lower()}")


def test_changing_a_result_leaves_the_cache_alone():
    pronounce_word("hey").clear()
    assert said("hey") == ["HH EY1"]


def test_phones_between_slashes_are_one_word():
    assert pronounce(" /hh EY1  k ah m/ ") == [(("HH", "EY1", "K", "AH", "M"),)]


@pytest.mark.parametrize(
    ("phrase", "advice"),
    [
        ("", "no words"),
        (" ?!… ", "no words"),
        ("hey привет", "kws enroll"),
        ("你好", "kws enroll"),
        ("/HH EI/", "'EI' in .* is not a phone"),
        ("/HH1 EY/", "'HH1' in .* is not a phone"),
        ("/HH EY", "between two slashes"),
        ("//", "between two slashes"),
        pytest.param("a" * 10**6, f"limit is {MAX_CHARACTERS}", id="too long"),
    ],
)
def test_unusable_phrases_get_advice(phrase, advice):
    with pytest.raises(KeywordError, match=advice):
        pronounce(phrase)
