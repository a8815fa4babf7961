import pytest
from click.testing import CliRunner

from kws.cli.main import main
from kws.cli.options import load_detector
from kws_runtime.detector import Detector
from kws_runtime.errors import KeywordError
from support.speech import clip_path


def test_the_option_is_for_every_phrase_with_no_prefix(tmp_path):
    (tmp_path / "list.txt").write_text("en:hey computer, 0.7\noye cariño\n", encoding="utf-8")
    detector, settings = load_detector(["hola casa"], tmp_path / "list.txt", [], "tiny", "es_mx")
    assert detector.keywords == ("hola casa", "en:hey computer", "oye cariño")
    assert list(detector.languages) == list(Detector(**settings).languages) == ["es-MX", "en", "es-MX"]


def test_a_sensitivity_may_leave_out_the_prefix_unless_two_keywords_then_match():
    _, settings = load_detector(["es:hola casa", "smart mirror"], None, ["hola casa=0.7"], "tiny")
    assert settings["sensitivity"] == {"es:hola casa": 0.7, "smart mirror": 0.5}
    with pytest.raises(KeywordError, match="not among"):
        load_detector(["es:marina", "en:marina"], None, ["marina=0.7"], "tiny")


@pytest.mark.parametrize(
    "command",
    [
        ["listen"],
        ["serve", "--uri", "tcp://127.0.0.1:0"],
        ["export", "-o", "out.onnx"],
        ["profile"],
        ["detect", str(clip_path("hey computer").parent), "-k"],
        ["evaluate", str(clip_path("hey computer").parent), "-k"],
    ],
    ids=lambda command: command[0],
)
def test_every_command_passes_the_language_on(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, [*command, "hey computer", "--language", "zz"])
    assert result.exit_code == 1
    assert "'zz' is not a language" in result.output
