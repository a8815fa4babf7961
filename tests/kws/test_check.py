"""`kws check`: pronunciations, sound-alikes, predictions and advice."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from kws.checking.guesses import guess_notices
from kws.checking.vocabulary import vocabulary, word_rates
from kws.cli.main import main
from kws_runtime.g2p.en.lexicon import look_up
from kws_runtime.phones import ENGLISH_PHONES, unstressed

OLD_MODEL = Path(__file__).parents[1] / "support" / "stored" / "open-1.onnx"


def run(*arguments):
    return CliRunner().invoke(main, ["check", *map(str, arguments)], catch_exceptions=False)


def reports(*arguments):
    result = run("--json", *arguments)
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_each_phrase_gets_a_line_and_a_short_one_is_rated_worse():
    short, long = reports("go", "hey computer")
    assert (short["phrase"], short["pronunciations"]) == ("go", ["G OW1"])
    assert 0 < 3 * long["expected_misses"] < short["expected_misses"] <= 1
    assert long["false_alarms_an_hour"] > 0
    assert "very word" in str(short["advice"]) and "very word" not in str(long["advice"])
    assert "Try -s" not in str(short["advice"])  # none makes it usable


@pytest.mark.parametrize(("phrase", "alike"), [("computer", "commuter"), ("ice cream", "i scream"), ("stop", "top")])
def test_sound_alikes_are_words_and_phrases_other_than_its_own(phrase, alike):
    found = reports(phrase)[0]["sounds_like"]
    assert alike in found and len(set(found)) == len(found)
    assert not any(f" {phrase} " in f" {each} " for each in found)


def test_sensitivity_trades_misses_for_false_alarms():
    low, usual, high = (reports("smart mirror", "-s", value)[0] for value in (0, 0.5, "smart mirror=1"))
    assert low["expected_misses"] > usual["expected_misses"] > high["expected_misses"]
    assert low["false_alarms_an_hour"] < usual["false_alarms_an_hour"] < high["false_alarms_an_hour"]
    assert any(line.startswith("Try -s") for line in high["advice"])


@pytest.mark.parametrize(("phrase", "longer"), [("max", "ok max"), ("es:luz", "es:ok luz")])
def test_a_suggested_phrase_is_rated_as_promised(phrase, longer):
    own, suggested = reports(phrase, longer)
    assert suggested["expected_misses"] < own["expected_misses"]
    assert f'Try "{longer}": {run(longer).stdout.split("Expect")[1].split(" of speech")[0].strip()}.' in own["advice"]


def test_the_prediction_follows_the_model():
    default, tiny = (reports("hey computer", "--model", model)[0] for model in ("default", "tiny"))
    assert any(default[key] != tiny[key] for key in ("expected_misses", "false_alarms_an_hour"))


def test_languages_and_phones():
    by_option, by_prefix, phones = reports("--language", "es", "hola casa", "es:hola casa", "/K AE T/")
    assert by_option["pronunciations"] == by_prefix["pronunciations"] == ["O1 L A0 K A1 S A0"]
    assert by_option["expected_misses"] == by_prefix["expected_misses"]
    assert phones["sounds_like"][0] == "cat"


def test_only_guessed_english_words_are_noticed(tmp_path):
    (tmp_path / "frobnitz.kws").touch()
    keywords = ["hey zorblat", "zorblat stop", "es:hola quorb", "/K AE T/", str(tmp_path / "frobnitz.kws")]
    (notice,) = guess_notices(keywords, "en")
    assert notice.startswith("'zorblat'") and "/Z AO1 R B L" in notice
    assert notice in run("hey zorblat").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [([], "at least one"), (["on/off"], "slash"), (["hello", "--model", OLD_MODEL], "earlier kws")],
)
def test_bad_input_is_refused_with_its_cause(arguments, cause):
    result = run(*arguments)
    assert result.exit_code and cause in result.stderr and not result.stdout


def test_a_keyword_file_is_refused(tmp_path):
    (tmp_path / "mine.kws").touch()
    assert "only typed phrases" in run("hey computer", tmp_path / "mine.kws").stderr


def test_the_arrays_hold_what_the_dictionary_does():
    for words in (vocabulary(), vocabulary().common()):
        for entry in np.random.default_rng(0).integers(len(words.words), size=300):
            phones = [ENGLISH_PHONES[column[entry]] for column in words.columns if entry < len(column)]
            assert phones in [list(map(unstressed, way)) for way in look_up(words.words[entry])]
            assert words.rates[entry] == pytest.approx(word_rates().get(words.words[entry], 0))


def test_it_needs_only_the_base_install():
    command = [sys.executable, "-X", "importtime", "-m", "kws", "check", "hey computer"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "numpy" in loaded and not loaded & {"torch", "onnx", "scipy", "numba", "kws_models"}
