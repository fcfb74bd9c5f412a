import os

import pytest

from upmt_hf.errors import UPMTError
from upmt_hf.files import files_below, write_atomically


def test_makes_folders_and_leaves_only_the_file(tmp_path):
    write_atomically(tmp_path / "a" / "b" / "song.mid", b"new")
    assert [(path.name, path.read_bytes()) for path in (tmp_path / "a" / "b").iterdir()] == [("song.mid", b"new")]


def test_an_interruption_keeps_the_previous_file(tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    (tmp_path / "song.mid").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_atomically(tmp_path / "song.mid", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_writes_through_a_link_and_keeps_permissions(tmp_path):
    real, link = tmp_path / "real.mid", tmp_path / "link.mid"
    real.touch(0o600)
    link.symlink_to(real)
    write_atomically(link, b"new")
    assert (link.is_symlink(), real.read_bytes(), real.stat().st_mode & 0o777) == (True, b"new", 0o600)


@pytest.mark.parametrize("name", ["folder", "file/song.mid", "x" * 300])
def test_a_failure_is_one_line_with_the_path(tmp_path, name):
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(UPMTError, match=rf"^.*{name}: cannot be written: .+$"):
        write_atomically(tmp_path / name, b"new")


def test_a_write_protected_file_is_never_replaced(tmp_path):
    (tmp_path / "song.mid").write_bytes(b"old")
    (tmp_path / "song.mid").chmod(0o444)
    for spelling in ("song.mid", "absent/../song.mid"):
        with pytest.raises(UPMTError, match="write-protected"):
            write_atomically(tmp_path / spelling, b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_folder_gives_its_files_in_order_without_hidden_ones(tmp_path):
    for name in ("b.MID", "a/c.mid", "._b.MID", ".trash/d.mid", "notes.txt"):
        write_atomically(tmp_path / name, b"")
    assert files_below(tmp_path, {".mid"}) == [tmp_path / "a/c.mid", tmp_path / "b.MID"]
