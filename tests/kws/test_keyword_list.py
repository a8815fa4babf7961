import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kws.cli.keyword_list import read_keyword_list
from kws_runtime.errors import KeywordError, KwsError


def read(folder, text, encoding="utf-8"):
    (folder / "list.csv").write_bytes(text.encode(encoding))
    return read_keyword_list(folder / "list.csv")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "hey computer,0.7\nlights off",
        "# kitchen, hall\r\n\r\n  hey  computer , 0.7 \r\nlights\xa0off\r\n",
        'Keyword,Sensitivity\r\n"hey computer","0,7"\r\n"lights off",\r\n,\r\n',
        "sep=;\rMy list;\r;\rkeyword;sensitivity\rhey computer;0,7\rlights off;\r",
        "Room,Sensitivity,Phrase\nhall,0.7,hey computer\nkitchen,,lights off\n",
        '---\nwake_words:\n  - hey computer, 0.7\n  - "lights off"\n',
        "* hey computer;70 %\n• lights off\n",
        "\they computer\t70%\n\tlights off\t\n",
        "keyword,sens\nhey computer,0.7\n\ufeffkeyword,sens\nlights off\n",
        "keyword\nhey computer,0.7\u2028keyword\flights off\n",
    ],
)
def test_lists_read_the_same_however_they_were_saved(text, encoding, tmp_path):
    assert read(tmp_path, text, encoding) == {"hey computer": 0.7, "lights off": None}


def test_phrases_that_look_like_headings_or_comments_are_kept(tmp_path):
    phrases = ["hey computer", "wake word", "#1 fan", "version 2.0", "dim to 50%", "channel 1", "note: call me"]
    assert read(tmp_path, "\n".join(phrases)) == dict.fromkeys(phrases)
    assert list(read(tmp_path, "1 minute\n2 minutes")) == ["1 minute", "2 minutes"]
    assert read(tmp_path, "keyword,count\nhey computer,1") == {"hey computer": None}


def test_files_are_found_beside_the_list(tmp_path):
    assert read(tmp_path, 'voices\\me.kws\n"yes, please"') == {
        str(tmp_path / "voices/me.kws"): None,
        "yes, please": None,
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lights on\nyes, please", "line 2.*double quotes"),
        ("lights on,7", "line 1.*from 0 to 1"),
        ("lights on,0,7", "line 1.*columns"),
        ("lights on,0.2\nlights on,0.3", "line 2.*twice"),
        ("keyword,sensitivity\nlights on,0,7", "line 2.*columns"),
        ('"lights on\nlights off', "not closed"),
        ("hey computer 0.7", "comma between"),
        ("hey computer 70%", "line 1.*comma between"),
        ("hey computer 1.0", "comma between"),
        ("hey computer: 1", "comma between"),
        ("hey computer\n0.7", "line 2.*comma between"),
        ("Phrase,Language\nhola casa,es", "prefix"),
        ("0.7 hey computer", "comma between"),
        ("hey computer 0,1", "sensitivity"),
        ("lights on\n1. hey computer", "line 2.*mark of a list"),
        ("a. hey computer", "letter of a list"),
        ("1 hey computer\n2 lights on", "numbered"),
        ("My wake words:\nhey computer", "title"),
        ("hey computer - wakes it", "comment"),
        ('["hey computer", "lights on"]', "JSON"),
        ("keywords:\n- name: hey computer", "line 2.*setting"),
        ("lights on\nlights (on|off)", "line 2.*pattern"),
        ("models/hey_jarvis.tflite", '"hey jarvis"'),
        ("lights on\nzz:privet", "line 2.*not a language"),
        ("hey computer=1", "comma between"),
        ("hey computer # main", "comment"),
        ("room 2,000", "double quotes"),
        ("keyword,threshold\nlights on,0.9", "not a threshold"),
        ("keyword,confidence\nlights on,0.9", "not a threshold"),
        ("keyword,enabled\nlights on,0\nlights off,1", "line 1.*turns a keyword off"),
        ("keyword,pronunciation\nzorb,Z AO R B", "phones as the keyword"),
        ("; kitchen\nlights on", "comment with #"),
        ("lights on\n-- hall", "comment with #"),
        ("Command\nlights on", "heading"),
        ("My wake words\n\nhey computer", "heading"),
        ("0 hey computer\n1 lights on", "numbered"),
        ("# nothing\n", "no keywords"),
    ],
)
def test_doubtful_lists_are_refused(text, message, tmp_path):
    with pytest.raises(KeywordError, match=message):
        read(tmp_path, text)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(text=st.text('ab ,;\t"\n\r#.01%\0'))
def test_any_text_gives_usable_entries_or_a_message(text, tmp_path_factory):
    try:
        entries = read(tmp_path_factory.getbasetemp(), text)
    except KwsError as error:
        assert "list.csv" in str(error)
    else:
        assert all(keyword.strip() and (value is None or 0 <= value <= 1) for keyword, value in entries.items())
