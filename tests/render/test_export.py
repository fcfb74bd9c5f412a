import io
import zipfile
from pathlib import Path

import pytest

from tests.songs import WALTZ
from upmt_hf.errors import OptionError, UPMTError
from upmt_hf.music.analysis import analyse
from upmt_hf.render.export import FORMATS, Piece, format_of, save


@pytest.fixture
def piece(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UPMT_SOUNDFONT", "built-in")
    for name in ("waltz.mid", "favorite.mid"):
        Path(name).write_bytes(WALTZ)
    return Piece(analyse("waltz.mid"), brackets=[(range(4), "A favorite")], inputs=[tmp_path / "favorite.mid"])


def test_each_suffix_gives_its_format(piece):
    files = {path.suffix: path.read_bytes() for path in save(piece, "out.v2.mid", FORMATS)}
    assert sorted(path.name for path in Path().glob("out*")) == sorted(f"out.v2{suffix}" for suffix in FORMATS)
    assert files[".mid"] == WALTZ
    for suffix, start in {".pdf": b"%PDF", ".mp3": b"ID3", ".wav": b"RIFF", ".png": b"\x89PNG"}.items():
        assert files[suffix].startswith(start)
    assert b"A favorite" in files[".musicxml"]
    assert "META-INF/container.xml" in zipfile.ZipFile(io.BytesIO(files[".mxl"])).namelist()


def test_a_suffix_is_refused_only_if_it_looks_like_a_format():
    names = ["a.MIDI", "a.xml", "a", "take.2", "mix.v2", "my.songs", "Mr. Blue"]
    assert list(map(format_of, names)) == [".mid", ".musicxml", *[None] * 5]
    for suffix in (".flac", ".m4a", ".ogg", ".abc", ".mscz", ".ly", ".jpg"):
        with pytest.raises(OptionError, match=f"{suffix} files cannot be written"):
            format_of(f"a{suffix}")


@pytest.mark.parametrize("path", ["../waltz.mid", "absent/../../waltz.mid", "../favorite.mid"])
def test_an_input_is_not_replaced_from_any_folder(piece, monkeypatch, path):
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    with pytest.raises(OptionError, match="would overwrite an input"):
        save(piece, path)


def test_a_companion_replaces_our_own_file_until_the_user_edits_it(piece):
    Path("out.mid").write_bytes(b"named, so it may go")
    for _ in range(2):
        assert save(piece, "out.mid", [".musicxml"]) == [Path("out.mid"), Path("out.musicxml")]
    edited = Path("out.musicxml").read_bytes().replace(b"A favorite", b"My own tag")
    Path("out.musicxml").write_bytes(edited)
    Path("out.mid").unlink()
    with pytest.raises(UPMTError, match=r"^out\.musicxml: exists"):
        save(piece, "out.mid", [".musicxml"])
    assert (Path("out.musicxml").read_bytes(), Path("out.mid").exists()) == (edited, False)


def test_a_result_replaces_neither_its_song_nor_its_favorite(piece, pipe):
    result = pipe("waltz.mid", favorite="favorite.mid", instant=True)
    for name in ("waltz.mid", "favorite.mid"):
        with pytest.raises(OptionError, match="would overwrite an input"):
            result.save(f"absent/../{name}")
        assert Path(name).read_bytes() == WALTZ
