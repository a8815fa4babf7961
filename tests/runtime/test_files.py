import os
import stat
from pathlib import Path

import pytest

import kws
from kws_runtime.errors import FileError, KwsError, ModelError
from kws_runtime.files import read_text, replacing


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("old", [0o600, 0o700, 0o755])
def test_a_replaced_file_keeps_its_mode_and_is_private_meanwhile(old, tmp_path):
    (path := tmp_path / "a.kws").touch()
    path.chmod(old)
    with replacing(path) as scratch:
        scratch.write_text("new")
        assert mode(scratch) == 0o600
    assert (mode(path), path.read_text(), list(tmp_path.iterdir())) == (old, "new", [path])


def test_a_new_file_has_the_usual_mode_and_may_have_the_longest_name(tmp_path):
    (tmp_path / "usual").touch()
    with replacing(path := tmp_path / ("a" * 251 + ".txt")) as scratch:
        scratch.write_text("new")
    assert mode(path) == mode(tmp_path / "usual")


def test_links_and_pipes_stay_what_they_are(tmp_path):
    (tmp_path / "real").write_text("old")
    (tmp_path / "link").symlink_to("real")
    os.mkfifo(tmp_path / "pipe")
    with replacing(tmp_path / "link") as scratch, replacing(tmp_path / "pipe"):
        scratch.write_text("new")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "real").read_text() == "new"
    assert (tmp_path / "pipe").is_fifo()


def test_a_failed_write_names_the_file_and_keeps_the_old_one(tmp_path):
    (path := tmp_path / "a.txt").write_text("old")
    with pytest.raises(FileError, match=r"a\.txt cannot be written: No space left\.$"), replacing(path):
        raise OSError(28, "No space left")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_an_unreadable_file_is_not_called_damaged(tmp_path, monkeypatch):
    def read_bytes(path, real=Path.read_bytes):  # root may read any file
        if path.parent == tmp_path:
            raise PermissionError(13, "Permission denied")
        return real(path)

    (path := tmp_path / "a.kws").touch()
    monkeypatch.setattr(Path, "read_bytes", read_bytes)
    with pytest.raises(FileError, match=r"a\.kws cannot be read: Permission denied"):
        read_text(path)
    with pytest.raises(ModelError, match=r"a\.kws cannot be read: Permission denied"):
        kws.Detector(str(path))


def test_a_read_only_file_is_not_replaced(tmp_path):
    (path := tmp_path / "kept.txt").write_text("old")
    path.chmod(0o444)
    with pytest.raises(KwsError, match="read-only"), replacing(path) as scratch:
        scratch.write_text("new")
    assert path.read_text() == "old"
