import io
import subprocess
import sys

import numpy as np
import pytest

from tests import songs
from tests.formats.smf_bytes import END, chunk, file_of, heard, rmid
from upmt_hf.errors import SongError
from upmt_hf.formats.midi import smf
from upmt_hf.formats.reading import read_song
from upmt_hf.music.analysis import analyse

NOTE = "00 903c40 60 803c00"
GS_ON, XG_ON = "00 f00a 41104212 40007f 00 41f7", "00 f008 43104c 00007e 00f7"


def spans(raw):
    return read_song(raw).notes[["start", "end", "pitch"]].tolist()


def test_events_and_seconds_agree_with_mido():
    slower = [(4, songs.mido.MetaMessage("set_tempo", tempo=750_000))]
    raw = songs.song(songs.track(songs.line(range(60, 72), [1, 0.5]), "Tune", program=5, extra=slower))
    song = read_song(raw)
    for track, expected in zip(song.file.tracks, heard(raw), strict=True):
        assert [(e.tick, e.status) for e in track.events] == [(tick, data[0]) for tick, data in expected]
        assert all(data.endswith(e.data[1:]) for e, (_, data) in zip(track.events, expected, strict=True))
    assert song.seconds(song.notes["end"])[-1] == pytest.approx(songs.mido.MidiFile(file=io.BytesIO(raw)).length)


def test_reads_paths_bytes_and_files(tmp_path):
    path = tmp_path / "Été (2).kar"
    path.write_bytes(songs.WALTZ)
    with path.open("rb") as file:
        sources = [path, str(path), songs.WALTZ, bytearray(songs.WALTZ), io.BytesIO(songs.WALTZ), file]
        assert {read_song(source).file.raw for source in sources} == {songs.WALTZ}


def test_what_cannot_be_opened_is_named_in_one_line(tmp_path):
    for source, message in [
        (tmp_path / "two\nlines.mid", r"two\?lines.mid: no such file"),
        (tmp_path, "is a directory"),
        ("null\0.mid", "null byte"),
        (io.StringIO("MThd"), "opened with 'rb'"),
        (None, "not NoneType"),
    ]:
        with pytest.raises(SongError, match=message):
            read_song(source)


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (b"", "empty"),
        (b"la la la", "not a MIDI file"),
        (b"RIFF\x24\0\0\0WAVEfmt ", "recording is damaged"),
        (b"ID3\4\0", "recording is damaged"),
        (b"\0\0\0\x20ftypM4A ", "recording is damaged"),
        (b'<?xml version="1.0"?><score-partwise/>', "no notes"),
        (b"PK\3\4", "damaged"),
        (songs.SONG[:10], "cut off in its header"),
        (songs.SONG[:14], "no tracks"),
        (songs.SONG[:300], "cut off in the middle"),
        (file_of(NOTE, division=0), "no time resolution"),
        (file_of("ffffffffffff"), "never ends"),
        (file_of("00 b00740" + END), "no notes"),
        (file_of("00 992440 60 892400" * 20), "only drums"),
        (file_of(NOTE), "too few notes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_file_and_the_cause(tmp_path, raw, cause):
    (tmp_path / "bad.mid").write_bytes(raw)
    with pytest.raises(SongError, match=rf"^.*bad\.mid: .*{cause}.*$"):
        analyse(tmp_path / "bad.mid")


def test_a_release_ends_the_oldest_note_and_a_stray_one_nothing():
    assert spans(file_of("00 803c00 00 903c40 10 3c40 10 3c00 10 3c00 10 3c00")) == [(0, 32, 60), (16, 48, 60)]


def test_notes_never_released_last_to_the_next_chord():
    raw = file_of("00 903c40 01 4040 5f 4340 8f00 4540 ff7f ff2f00")
    assert spans(raw) == [(0, 96, 60), (1, 96, 64), (96, 480, 67), (2016, 2208, 69)]


@pytest.mark.parametrize("error", [-3, 5, 2**30])
def test_a_miscounted_track_hides_no_notes(error):
    raw = bytearray(file_of(NOTE + END, "00 914040 60 814000" + END))
    raw[18:22] = (12 + error).to_bytes(4)
    assert spans(bytes(raw)) == [(0, 96, 60), (0, 96, 64)]


def test_chunks_after_the_music_in_a_container_are_skipped():
    assert (
        spans(rmid(file_of(NOTE + END), after=b"LIST\4\0\0\0INFO"))
        == spans(bytes(128) + file_of(NOTE))
        == [(0, 96, 60)]
    )


@pytest.mark.parametrize(
    ("setup", "is_drum"),
    [
        ("", False),
        ("00 f00a 41104212 401115 02 18f7", True),
        ("00 f00a 41104212 401215 02 17f7", False),
        ("00 f00a 41104212 401115 02 18f7 10 f00a 41104212 401115 00 1af7", False),
        ("00 f008 43104c 080007 02f7", True),
        (XG_ON + "00 b0007f 00 c000", True),
        (XG_ON + "00 b0007e 00 c000", True),
        (XG_ON + "00 b0007f 00 c000 00 b00000 00 c000", False),
        ("00 b9007f 00 b0007f 00 c000", True),
        ("00 b00078 00 c000", True),
        (GS_ON + "00 b0007f 00 c000", False),
    ],
    ids=[
        "plain",
        "GS",
        "GS other part",
        "GS undone",
        "XG mode",
        "XG bank",
        "XG effects",
        "XG undone",
        "XG unannounced",
        "GM2",
        "MT-32",
    ],
)
def test_drums_on_other_channels(setup, is_drum):
    assert read_song(file_of(setup + NOTE)).parts[0].is_drum == is_drum


def test_the_program_is_the_one_that_plays_the_first_note():
    assert read_song(file_of("00 c000 10 c049" + NOTE + "00 c001")).parts[0].program == 0x49


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Mélodie", "utf-8"),
        ("Flügelhörner", "latin-1"),
        ("Größe", "latin-1"),
        ("メロディ", "shift_jis"),
        ("主旋律", "shift_jis"),
        ("主旋律", "gb2312"),
        ("Élégie", "cp1252"),
        ("歌", "shift_jis"),
        ("鼓", "gb2312"),
    ],
)
def test_names_in_any_encoding(name, encoding):
    written = smf.meta(smf.NAME, name.encode(encoding))
    assert read_song(file_of("00" + written.hex() + NOTE)).parts[0].name == name


def test_names_are_short_and_hold_no_control_characters():
    written = smf.meta(smf.NAME, "\x1b[2J\u202eLead\r\nline\0".encode() + b"!" * 999)
    name = read_song(file_of("00" + written.hex() + NOTE)).parts[0].name
    assert name.startswith("[2JLead line!") and len(name) <= 80


def test_smpte_time():
    song = read_song(file_of("00 903c40 8768 803c00", division=-25 * 256 + 40))
    assert song.seconds(song.notes["end"]) == np.array([1.0])


_CAPPED = """
import resource, sys
from upmt_hf.errors import SongError
from upmt_hf.music.analysis import analyse
resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))
for path in sys.argv[1:]:
    try:
        analyse(path)
        print("accepted")
    except SongError as error:
        print(error)
"""


def past_the_limits():
    """Files by the cause for which each is refused."""
    return {
        "16 MB": file_of(NOTE) + bytes(smf.MAX_BYTES),
        "400,000 MIDI events": file_of("00 c000" + "0000" * 500_000),
        "4,096 tracks": file_of(NOTE) + chunk(b"MTrk", b"") * 100_000,
        "512 parts": file_of(*[NOTE] * 600),
        "100,000 notes": file_of(NOTE * 100_001),
        "200,000 changes": file_of(NOTE + "00 f005 7e7f0901f7" * 20_000),
        "held at once": file_of("00 903c40" + "003e40" * 20_000),
        "40,000 quarter notes": file_of(NOTE * 20 + "ffffff7f 903c40"),
        "10,000 bars": file_of("01 ff5804 04021808" * 20_000, NOTE * 5000, division=12),
        "2 hours": file_of("00 ff5103 ffffff" + "".join(f"{40 + n * n % 83:02x} 903c40 05 803c00" for n in range(999))),
        "cut off": file_of("00 ff01 ffffff7f")[:18] + b"\xff" * 4 + bytes.fromhex("00 ff01 ffffff7f"),
    }


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_limits_hold_under_a_memory_cap(tmp_path):
    files = past_the_limits()
    paths = [tmp_path / f"{number}.mid" for number in range(len(files))]
    for path, raw in zip(paths, files.values(), strict=True):
        path.write_bytes(raw)
    run = subprocess.run([sys.executable, "-c", _CAPPED, *paths], capture_output=True, text=True, check=True)
    for cause, line in zip(files, run.stdout.splitlines(), strict=True):
        assert cause in line
