import pytest

from kws.cli.recording_folders import recordings_by_phrase
from kws_runtime.errors import KwsError


@pytest.mark.parametrize("phrases", [[], ["stop"]])
def test_an_empty_folder_is_neither_dropped_nor_filled_from_another(phrases, tmp_path):
    for name in ("lights-on", "stop"):
        (tmp_path / name).mkdir()
    (tmp_path / "lights-on" / "a.wav").touch()
    with pytest.raises(KwsError, match="stop has no audio"):
        recordings_by_phrase(tmp_path, phrases)
    assert recordings_by_phrase(tmp_path, ["lights on"]) == {"lights on": [tmp_path / "lights-on" / "a.wav"]}


def test_a_folder_named_as_macos_saves_it_matches_its_phrase(tmp_path):
    (folder := tmp_path / "cafe\u0301-open").mkdir()
    (folder / "a.wav").touch()
    assert recordings_by_phrase(tmp_path, ["caf\u00e9 open", "stop"])["caf\u00e9 open"] == [folder / "a.wav"]
