import io
import json
import re
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

from tests import songs
from upmt_hf.cli import commands as cli
from upmt_hf.formats.reading import read_song


@pytest.fixture
def upmt(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder with three songs, and returns (status, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UPMT_SOUNDFONT", "built-in")
    monkeypatch.setattr(warnings, "showwarning", warnings.showwarning)
    for name, song in (("song", songs.SONG), ("favorite", songs.FAVORITE), ("waltz", songs.WALTZ)):
        Path(f"{name}.mid").write_bytes(song)

    def run(line, *more):
        monkeypatch.setattr(sys, "argv", ["upmt", *line.split(), *more])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return int(stop.value.code or 0), *capsys.readouterr()

    return run


def test_the_demo_writes_midi_sound_a_lead_sheet_and_a_picture(upmt):
    status, out, err = upmt("demo -o shown.mp3")
    assert (status, err) == (0, "")
    assert sorted(path.suffix for path in Path("shown.mp3").iterdir()) == [".mid", ".mp3", ".pdf", ".png"]
    assert re.search(r"Ode to Joy's .* comes at bars", out)


def test_packaged_names_and_a_tune_of_a_book_work_in_place_of_files(upmt):
    names = [song["name"] for song in json.loads(upmt("songs --json")[1])]
    assert all(name in upmt("songs")[1] for name in names)
    tunes = (f"X:{number}\nL:1/4\nK:C\n{bar * 4}\n" for number, bar in ((1, "CDEG|"), (2, "cBAF|")))
    Path("book.abc").write_text("\n".join(tunes))
    assert upmt(f"melody {names[0]} book.abc book.abc#2 -o out")[0] == 0
    assert {path.stem for path in Path("out").iterdir()} == {names[0], "book", "book-2"}
    assert read_song("out/book-2.mid").notes["pitch"][:4].tolist() == [72, 71, 69, 65]


def test_a_misspelled_name_is_told_the_nearest(upmt):
    assert upmt("inspect amazing-grac")[2].endswith("did you mean amazing-grace?\n")
    assert "did you mean" not in upmt("inspect amazing-grace.mid")[2]


def test_a_folder_stands_for_its_favorites_which_are_never_replaced(upmt):
    Path("liked").mkdir()
    for name in ("favorite.mid", "waltz.mid"):
        shutil.move(name, "liked")
    assert upmt("personalize liked --instant -o me")[0] == 0
    assert len(json.loads(Path("me/upmt_profile.json").read_text())["favorites"]) == 2
    assert upmt("transfer song.mid --favorite liked --instant -o out.mid")[0] == 0
    assert upmt("evaluate out.mid --input song.mid --favorite liked")[0] == 0
    assert "overwrite an input" in upmt("transfer song.mid --favorite liked --instant -o liked/waltz.mid")[2]


def test_the_controls_reach_the_result(upmt):
    line = "transfer song.mid --favorite amazing-grace --instant --keep-backing --calm --tempo 50% -o out.mid"
    assert upmt(line)[0] == 0
    before, after = read_song("song.mid"), read_song("out.mid")
    assert 60e6 / after.tempos[0, 1] == pytest.approx(36)
    backings = [song.notes[song.notes["part"] == 1][["start", "pitch"]].tolist() for song in (before, after)]
    assert backings[0] == backings[1]


def test_a_saved_profile_gives_the_same_file_and_evaluate_agrees(upmt, tiny_base_dir):
    model = f"--model {tiny_base_dir}"
    assert upmt(f"personalize favorite.mid -o me {model}")[0] == 0
    record = json.loads(upmt(f"transfer song.mid --profile me -o a.mid --json {model}")[1])
    upmt(f"transfer song.mid --favorite favorite.mid -o b.mid {model}")
    assert Path("a.mid").read_bytes() == Path("b.mid").read_bytes() != songs.SONG
    scores = json.loads(upmt("evaluate a.mid --input song.mid --favorite favorite.mid --json")[1])
    assert {name: scores[name] for name in record["metrics"]} == pytest.approx(record["metrics"])


def test_bad_inputs_get_a_line_each_and_the_rest_are_written(upmt):
    Path("empty.mid").touch()
    Path("[red]text.mid").write_text("C G Am F")
    status, _, err = upmt("transfer gone.mid empty.mid song.mid [red]text.mid --favorite favorite.mid --instant -o out")
    assert status == 1
    assert [line.split(": ")[1] for line in err.splitlines()] == ["gone.mid", "empty.mid", "[red]text.mid"]
    assert [path.name for path in Path("out").iterdir()] == ["song.mid"]


def test_inputs_with_one_stem_and_takes_get_names_of_their_own(upmt):
    Path("more").mkdir()
    Path("more/Song.MID").write_bytes(songs.WALTZ)
    assert upmt("transfer song.mid more --favorite favorite.mid --instant --takes 2 -o out")[0] == 0
    assert {path.stem for path in Path("out").iterdir()} == {"song-1", "song-2", "Song (2)-1", "Song (2)-2"}


@pytest.mark.parametrize(
    "line",
    [
        "transfer song.mid --favorite favorite.mid -o .",
        "transfer song.mid --favorite favorite.mid -o favorite.mid",
        "transfer song.mid --favorite favorite.mid -o link.mid",
        "transfer song.mid --favorite favorite.mid -o absent/../favorite.mid",
        "transfer song.mid --favorite favorite.mid -o absent/..",
        "melody song.mid -o song.mid",
        "melody song.mid -o absent/../song.mid",
        "melody song.mid -o hard.mid",
    ],
)
def test_no_command_overwrites_an_input(upmt, line):
    Path("link.mid").symlink_to("song.mid")
    Path("hard.mid").hardlink_to("song.mid")
    status, _, err = upmt(line)
    assert (status, err.count("\n")) == (1, 1)
    assert "would overwrite an input" in err
    assert (Path("song.mid").read_bytes(), Path("favorite.mid").read_bytes()) == (songs.SONG, songs.FAVORITE)


@pytest.mark.parametrize("own", ["take.mid", "take.wav", "take.png"])
def test_a_file_that_was_not_named_is_replaced_only_if_we_made_it(upmt, own):
    Path("take.midi").write_bytes(songs.WALTZ)
    Path(own).write_bytes(b"mine")
    before = set(Path().iterdir())
    status, _, err = upmt("transfer take.midi --favorite favorite.mid -o . --audio --plot")
    assert (status, err.split(": ")[1], err.count("\n")) == (1, own, 1)
    assert (Path(own).read_bytes(), set(Path().iterdir())) == (b"mine", before)


def test_a_command_can_be_repeated_into_a_folder_within_its_input(upmt):
    for _ in range(2):
        assert upmt("melody . -o tunes")[0] == 0
        assert sorted(path.name for path in Path("tunes").iterdir()) == ["favorite.mid", "song.mid", "waltz.mid"]


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("x" * 300 + ".mid", "name too long"),
        ("x" * 300, "name too long"),
        ("out.flac", ".flac files cannot be written"),
    ],
)
def test_an_output_that_cannot_be_written_gets_one_line(upmt, output, cause):
    status, _, err = upmt(f"transfer song.mid --favorite favorite.mid -o {output}")
    assert (status, err.count("\n"), len(list(Path().iterdir()))) == (1, 1, 3)
    assert cause in err


def test_the_suffix_chooses_the_format_and_a_slash_makes_a_folder(upmt):
    for output in ("tune.MP3", "tune.musicxml", "take.2", "out.flac/"):
        assert upmt(f"melody waltz.mid -o {output}")[0] == 0
    assert Path("tune.MP3").read_bytes().startswith(b"ID3")
    assert b"<score-partwise" in Path("tune.musicxml").read_bytes()
    assert Path("take.2/waltz.mid").read_bytes() == Path("out.flac/waltz.mid").read_bytes()


def test_a_name_that_the_terminal_cannot_show_stops_nothing(upmt, monkeypatch):
    name = "主旋律".encode().decode("latin-1")  # mido writes Latin-1
    Path("chinese.mid").write_bytes(songs.tune([60, 62, 64, 67] * 4, name=name))
    monkeypatch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), encoding="cp1252"))
    assert upmt("melody chinese.mid song.mid -o out")[0] == upmt("inspect chinese.mid")[0] == 0
    assert b"part 1 (???)" in terminal.buffer.getvalue()
    assert len(list(Path("out").iterdir())) == 2


def test_several_processes_write_and_say_the_same_as_one(upmt):
    Path("empty.mid").touch()
    line = "transfer song.mid empty.mid waltz.mid --favorite favorite.mid -o out --jobs"
    alone = upmt(line, "1"), {path: path.read_bytes() for path in Path("out").iterdir()}
    shutil.rmtree("out")
    assert (upmt(line, "2"), {path: path.read_bytes() for path in Path("out").iterdir()}) == alone
    assert (alone[0][0], len(alone[1])) == (1, 2)


def test_inspect_shows_the_choice_and_takes_overrides(upmt):
    found = json.loads(upmt("inspect waltz.mid --json")[1])
    assert (found["melody"]["part"], found["key"], found["metres"]) == (1, "A minor", ["3/4"])
    assert [part["name"] for part in found["parts"]] == ["Melody", "Piano"]
    out = upmt("inspect waltz.mid --song-key C --metre 6/8")[1]
    assert all(text in out for text in ("Key: C major", "Metre: 6/8", "Hook 1: bar"))


def test_melody_writes_the_melody_alone(upmt):
    assert upmt("melody song.mid -o tune.mid")[0] == 0
    whole, alone = (read_song(name).notes for name in ("song.mid", "tune.mid"))
    fields = ["start", "end", "pitch"]
    assert alone[fields].tolist() == whole[whole["part"] == 0][fields].tolist()


@pytest.mark.parametrize(
    "line",
    [
        "songs",
        "inspect song.mid",
        "evaluate song.mid --input song.mid --favorite waltz.mid",
        "transfer gone.mid --favorite favorite.mid -o out.mid",
    ],
)
def test_quick_commands_do_not_import_torch(upmt, line):
    command = [sys.executable, "-X", "importtime", "-m", "upmt_hf.cli", *line.split()]
    imported = {
        row.split("|")[-1].strip()
        for row in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "typer" in imported
    assert "torch" not in imported
