import io
import subprocess
import sys
import zipfile

import pytest

from upmt_hf.errors import SongError
from upmt_hf.formats.midi import smf
from upmt_hf.formats.reading import read_song
from upmt_hf.formats.score.document import MAX_XML_BYTES

OPENING = "<attributes><divisions>6</divisions><time><beats>3</beats><beat-type>4</beat-type></time>{}</attributes>"
FORWARD = '<barline location="left"><repeat direction="forward"/></barline>'
BACKWARD = '<barline location="right"><repeat direction="backward"/></barline>'


def note(step, sixths=6, more="", before="", octave=4):
    pitch = f"<pitch><step>{step}</step><octave>{octave}</octave></pitch>"
    return f"<note>{before}{pitch}<duration>{sixths}</duration>{more}</note>"


def lyric(text, verse=1, place="single"):
    return f'<lyric number="{verse}"><syllabic>{place}</syllabic><text>{text}</text></lyric>'


def chord(root, kind="major", more=""):
    return f"<harmony><root><root-step>{root}</root-step></root><kind>{kind}</kind>{more}</harmony>"


def ending(number):
    return f'<barline location="left"><ending number="{number}" type="start"/></barline>'


def score(*parts, attributes="", prologue=""):
    listed = "".join(f'<score-part id="P{i}"><part-name>Part {i}</part-name></score-part>' for i in range(len(parts)))
    music = "".join(
        f'<part id="P{i}"><measure>{OPENING.format(attributes)}{"</measure><measure>".join(bars)}</measure></part>'
        for i, bars in enumerate(parts)
    )
    heading = f"<work><work-title>Café</work-title></work><part-list>{listed}</part-list>"
    return f"{prologue}<score-partwise>{heading}{music}</score-partwise>".encode()


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)
    return buffer.getvalue()


def part(song, name="MELODY"):
    """Rows of (start, end, pitch), in sixths of a quarter note."""
    notes = song.notes[[song.parts[number].name == name for number in song.notes["part"]]]
    return [(n["start"] // 80, n["end"] // 80, n["pitch"]) for n in notes]


def test_pickup_ties_triplets_and_grace_notes():
    triplet = "<time-modification><actual-notes>3</actual-notes><normal-notes>2</normal-notes></time-modification>"
    grace = "<note><grace/><pitch><step>B</step><octave>4</octave></pitch></note>"
    held = note("F", 12, '<notations><tied type="start"/></notations>')
    song = read_song(
        score([note("G"), grace + "".join(note(step, 2, triplet) for step in "CDE") + held, note("F", 18)])
    )
    assert part(song) == [(0, 6, 67), (6, 8, 60), (8, 10, 62), (10, 12, 64), (12, 42, 65)]
    assert [(tick, data[0]) for tick, data in song.metas(smf.METRE)] == [(0, 1), (480, 3)]
    assert (song.title, song.origin) == ("Café", "score")


def test_each_pass_takes_its_ending_and_its_verse():
    words = lyric("1. Mor", place="begin") + lyric("Eve", 2, "begin")
    bars = [FORWARD + note("C", 18, words), ending(1) + note("D", 18, lyric("ning")) + BACKWARD]
    song = read_song(score([*bars, ending(2) + note("E", 18, lyric("ning"))]))
    assert [pitch for _, _, pitch in part(song)] == [60, 62, 60, 64]
    assert "".join(text for _, text in song.syllables) == "Morning Evening "


def test_a_bar_that_a_repeat_sign_cuts_in_two_keeps_the_metre():
    song = read_song(score([note("C"), note("D", 18), note("E", 12) + BACKWARD, note("F"), note("G", 18)]))
    assert [data[0] for _, data in song.metas(smf.METRE)] == [1, 3]
    assert len(part(song)) == 8


def test_a_jump_in_words_is_followed():
    fine, again = (
        f"<direction><direction-type><words>{w}</words></direction-type></direction>" for w in ("Fine", "D.C.")
    )
    song = read_song(score([note("C", 18) + fine, note("D", 18) + again]))
    assert [pitch for _, _, pitch in part(song)] == [60, 62, 60]


def test_the_melody_is_the_top_of_the_first_voice():
    upper = note("C", 18, "<voice>1</voice>") + note("E", 18, "<voice>1</voice>", before="<chord/>")
    lower = "<backup><duration>18</duration></backup>" + "".join(note(step, 9, "<voice>2</voice>") for step in "DG")
    song = read_song(score([upper + lower]))
    assert part(song) == [(0, 18, 64)]
    assert len(part(song, "Lower voices")) == 3


def test_the_sung_part_is_the_melody_and_a_written_accompaniment_gets_no_second_one():
    song = read_song(score([note("G", 18, octave=5)], [chord("C") + note("E", 18, lyric("la"))]))
    assert [each.name for each in song.parts] == ["Part 0", "MELODY"]


def test_a_transposing_instrument_sounds_as_it_should_with_its_chords():
    clarinet = "<transpose><diatonic>-1</diatonic><chromatic>-2</chromatic></transpose>"
    song = read_song(score([chord("D", "minor") + note("D", 18), chord("G") + note("G", 18)], attributes=clarinet))
    assert [pitch for _, _, pitch in part(song)] == [60, 65]
    assert [text for _, text in song.chord_symbols] == ["Cm", "F"]


def test_chords_over_one_note_share_it():
    bass = "<bass><bass-step>B</bass-step></bass>"
    song = read_song(score([chord("C") + chord("G", "dominant", bass) + note("G", 12) + note("A")]))
    assert song.chord_symbols == [(0, "C"), (480, "G7/B")]
    assert part(song, "Bass") == [(0, 6, 36), (6, 18, 47)]


def test_every_way_of_saving_gives_the_same_song():
    plain = score([note("C", 18)])
    utf16 = ('<?xml version="1.0" encoding="UTF-16"?>' + plain.decode()).encode("utf-16")
    songs = [read_song(data) for data in (plain, b"\xef\xbb\xbf" + plain, utf16, zipped(a_xml=plain))]
    assert {(song.title, *part(song)) for song in songs} == {("Café", (0, 18, 60))}


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: zipped(song_mscx="<museScore/>"), "MuseScore file.*Export"),
        (lambda: b'<?xml version="1.0"?><museScore/>', "MuseScore file.*Export"),
        (lambda: b"<html></html>", "not a MusicXML score"),
        (lambda: score([note("C")])[:-30], "damaged"),
        (lambda: zipped(a_xml=score([note("C")]))[:-30], "damaged"),
        (lambda: zipped(a_txt="words"), "no MusicXML score"),
        (lambda: zipped(a_xml=b" " * (MAX_XML_BYTES + 1)), "larger than the limit"),
        (lambda: score([""]), "no notes"),
        (lambda: score([note("H")]), "cannot be read"),
        (lambda: score([note("C")]).replace(b"<beats>3", b"<beats>999999999"), "limit"),
        (lambda: score([note("C")], attributes="<staves>999999999</staves>"), "limit"),
    ],
)
def test_what_cannot_be_read_gets_one_line(make, cause):
    with pytest.raises(SongError, match=cause) as raised:
        read_song(make())
    assert "\n" not in str(raised.value)


def test_xml_reads_no_other_file(tmp_path):
    (tmp_path / "other.dtd").write_text('<!ENTITY other "leaked">')
    (tmp_path / "other.txt").write_text("leaked")
    linked = score([note("C")], prologue=f'<!DOCTYPE score-partwise SYSTEM "{(tmp_path / "other.dtd").as_uri()}">')
    assert read_song(linked.replace(b"Caf", b"&other;")).title == "é"
    declared = f'<!DOCTYPE score-partwise [<!ENTITY other SYSTEM "{(tmp_path / "other.txt").as_uri()}">]>'
    with pytest.raises(SongError, match="entities"):
        read_song(score([note("C")], prologue=declared))


def test_music21_loads_only_for_musicxml():
    code = "import sys; from upmt_hf.formats.reading import read_song as r; r('clementine'); r(b'X:1\\nK:C\\nC')"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'music21' not in sys.modules"], check=True)
