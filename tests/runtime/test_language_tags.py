import subprocess
import sys
from types import SimpleNamespace

import pytest

from kws_runtime.errors import KeywordError
from kws_runtime.g2p import guessed_words, languages, pronounce, split_language, tags


@pytest.fixture
def made_up(monkeypatch):
    """The language "xx", whose one word has two pronunciations."""
    ways = [("S", "AA1"), ("TH", "AA1")]
    module = SimpleNamespace(
        read_tokens=lambda text: [[word] for word in text.split()],
        pronounce_word=lambda word, region="": ways[::-1] if region == "ES" else ways,
    )
    monkeypatch.setitem(sys.modules, "kws_runtime.g2p.xx", module)
    monkeypatch.setattr(tags, "languages", lambda: ("en", "xx"))
    return [(way,) for way in ways]


@pytest.mark.parametrize(
    ("phrase", "language", "expected"),
    [
        ("za", "XX", ("xx", "za")),
        ("za", "xx_mx", ("xx-MX", "za")),
        (" Xx-419: za ", "en", ("xx-419", "za")),
        ("en:hey", "xx", ("en", "hey")),
        ("note: call me", "en", ("en", "note: call me")),
        ("OK: lights on", "en", ("en", "OK: lights on")),
        ("7:05", "xx", ("xx", "7:05")),
    ],
)
def test_a_prefix_overrides_the_language(made_up, phrase, language, expected):
    assert split_language(phrase, language) == expected


def test_a_language_module_says_its_phrases_and_the_region_orders_them(made_up):
    assert pronounce("za", "xx") == pronounce("xx:za") == made_up
    assert pronounce("xx-ES:za", "xx-MX") == made_up[::-1]
    assert pronounce("xx:/HH EY/") == [(("HH", "EY"),)]


@pytest.mark.parametrize(
    ("phrase", "language"),
    [("ru:privet", "en"), ("sv-SE: hej", "en"), ("hey", "Spanish"), ("hey", ""), ("hey", None), ("en:hey", "../en")],
)
def test_an_unknown_language_is_refused_with_the_known_ones(phrase, language):
    with pytest.raises(KeywordError, match=", ".join(languages())):
        pronounce(phrase, language)


@pytest.mark.parametrize("code", languages())
def test_every_language_reads_a_word_and_a_number(code):
    assert tags.load_language(code).NAME.istitle()
    assert len(pronounce("marina 3", code)[0]) == 2


def test_english_imports_no_other_language():
    script = "import sys, kws_runtime.g2p as g; g.pronounce('hey'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert [code for code in languages() if f"kws_runtime.g2p.{code}" in loaded] == ["en"]


def test_guessed_words_are_the_english_ones_that_the_dictionary_lacks(made_up):
    assert guessed_words("Zorblat A1, hey zorblat") == ["zorblat"]
    assert guessed_words("xx:zorblat") == guessed_words("/HH EY/") == []
