import pytest

from kws.recording_folders import recordings_by_phrase
from kws_runtime.errors import KwsError


@pytest.mark.parametrize("phrases", [[], ["stop"]])
def test_an_empty_folder_is_neither_dropped_nor_filled_from_another(phrases, tmp_path):
    for name in ("lights-on", "stop"):
        (tmp_path / name).mkdir()
    (tmp_path / "lights-on" / "a.wav").touch()
    with pytest.raises(KwsError, match="stop has no audio"):
        recordings_by_phrase(tmp_path, phrases)
    assert recordings_by_phrase(tmp_path, ["lights on"]) == {"lights on": [tmp_path / "lights-on" / "a.wav"]}
