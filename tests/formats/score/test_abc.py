import random

import pytest

from upmt_hf.errors import SongError
from upmt_hf.formats.reading import read_song
from upmt_hf.theory.keys import pitch_name


def read(music, header="L:1/4\nM:4/4\nK:C"):
    return read_song(f"X:1\nT:Tune\n{header}\n{music}\n".encode())


def part(song, name="MELODY"):
    """Rows of (start, length, pitch name), in quarter notes."""
    notes = song.notes[[song.parts[number].name == name for number in song.notes["part"]]]
    return [(n["start"] / 480, (n["end"] - n["start"]) / 480, pitch_name(n["pitch"])) for n in notes]


def letters(song):
    return "".join(name[0] for _, _, name in part(song))


@pytest.mark.parametrize(
    ("music", "played"),
    [
        ("|: C4 | D4 :| E4 |]", "CDCDE"),
        ("C4 | D4 :: E4 :|", "CDCDEE"),
        ("C4 || D4 :|", "CDD"),
        ("|: C4 |1 D4 :|2 E4 || F4 :|", "CDCEFF"),
        ("|: C4 |[1-2 D4 :|[3 E4 |]", "CDCDCE"),
        ("|: C4 |1 D4 :|3 E4 |]", "CDCDCE"),
        ("|: C4 |1 D4 :| E4 |]", "CDCE"),
        ("|: C4 |1 D4 :|2 E4 :|3 F4 |]", "CDCECF"),
        ("|: C4 :| D4 !fine!|| E4 !D.C.!|]", "CCDECD"),
        ('C4 | !segno!D4 | E4 "^To Coda"| F4 "^D.S. al Coda"|| !coda!G4 |]', "CDEFDEG"),
        ("|: C4 |1 D4 !fine!:|2 E4 || F4 !D.C.!|]", "CDCEFCD"),
    ],
)
def test_repeats_are_unfolded(music, played):
    song = read(music)
    assert (letters(song), song.notices) == (played, ())


@pytest.mark.parametrize(
    "music", ["|: C4 | D4 | E4 |]", "|: C4 |: D4 :| E4 :|", "C4 |2 D4 :|2 E4 |]", "C4|D4|E4!D.S.!|"]
)
def test_malformed_repeats_are_read_straight_through_with_a_notice(music):
    song = read(music)
    assert letters(song) == "CDE"
    assert "straight through" in song.notices[0]


def test_parts_come_in_the_order_of_the_header_each_with_its_next_verse():
    song = read("P:A\nC4|\nw:one\nw:two\nP:B\nD4|\nw:all", "P:(AB)2A\nL:1/4\nK:C")
    assert letters(song) == "CDCDC"
    assert "".join(text for _, text in song.syllables) == "one all two all one "


def test_accidentals_last_to_the_bar_line_and_through_a_tie():
    song = read("F ^G G ^c'- | c' G [K:Gdor] B =B,|", "L:1/4\nK:D")
    assert [name for _, _, name in part(song)] == ["F#4", "Ab4", "Ab4", "C#6", "G4", "Bb4", "B3"]
    assert [name for _, _, name in part(read("C2 D ^G- | G G"))][2:] == ["Ab4", "G4"]


def test_lengths_tuplets_and_broken_rhythms():
    lengths = [length for _, length, _ in part(read("C>D (3E/F/G/ {g}A// B3/4 | c<d z [CE]-[CE]/ x/ | Z | C4"))]
    assert lengths == pytest.approx([1.5, 0.5, 1 / 3, 1 / 3, 1 / 3, 0.25, 0.75, 0.5, 1.5, 1.5, 4])


def test_the_metre_gives_the_unit_and_the_tempo_counts_its_own_beat():
    assert part(read("C", "M:2/4\nK:C"))[0][1] == 0.25
    song = read("C", "M:6/8\nQ:3/8=40\nK:C")
    assert (part(song)[0][1], song.tempos[0, 1]) == (0.5, 1_000_000)


def test_words_follow_holds_skips_and_bar_lines():
    song = read("C D E F | G A B c | d4 |\nw: Fr\\`e-re_ * of~a | end")
    assert song.syllables == [(0, "Frè"), (480, "re "), (1920, "of a "), (3840, "end ")]


def test_the_voice_with_words_is_the_melody_and_voices_transpose():
    song = read(
        "[V:low] C D |\n[V:top] c d |\nw: la la", 'L:1/4\nV:low name="Horn" transpose=-7\nV:top clef=treble-8\nK:C'
    )
    assert [name for _, _, name in part(song)] == ["C4", "D4"]
    assert part(song, "Horn") == [(0, 1, "F3"), (1, 1, "G3")]


def test_chord_symbols_are_accompanied_and_other_text_is_not():
    song = read('"^softly"G | "Am7/G"c2 "Breathe"d2 | "N.C."e4 |')
    assert song.chord_symbols == [(480, "Am7/G"), (2400, "N.C.")]
    assert part(song, "Bass") == [(1, 2, "G2"), (3, 2, "G2")]
    assert {name[:-1] for _, _, name in part(song, "Piano")} == {"A", "C", "E", "G"}


def test_a_book_gives_its_first_tune_or_the_one_that_is_named(tmp_path):
    book = tmp_path / "book.abc"
    book.write_bytes(b"Notes.\r\n\r\nX:1\r\nT:First\r\nK:C\r\nC\r\n\r\nA face.\r\nX:7\r\nT:The Second\r\nK:C\r\nD\r\n")
    first = read_song(book)
    assert (first.title, letters(first)) == ("First", "C")
    assert "#7" in first.notices[0]
    assert letters(read_song(f"{book}#7")) == letters(read_song(f"{book}#second")) == "D"
    with pytest.raises(SongError, match="no tune with the number or title '2'"):
        read_song(f"{book}#2")


@pytest.mark.parametrize(
    ("music", "header"), [("Z9999|Z9999|", "K:C"), ("C999|" * 99, "L:1\nK:C"), ("P:A\nC|", "P:((((A9)9)9)9)9\nK:C")]
)
def test_a_short_text_cannot_ask_for_an_endless_song(music, header):
    with pytest.raises(SongError, match="limit"):
        read(music, header)


def test_damaged_text_is_read_or_refused_in_one_line():
    rng, outcomes = random.Random(0), set()
    for _ in range(300):
        text = list('|:"G"(3abc d>e [ceg]2-[ceg]|1 z4:|2 a&b|]\nw:a-b c_ * | d\nV:2\n[M:6/8][Q:3/8=60]!D.C.!abc|')
        for _ in range(8):
            text.insert(rng.randrange(len(text)), rng.choice([*'|:[]()"!019/<>-^_&\nZ', "K:", "\nM:0/4\n", "\n\n"]))
        try:
            outcomes.add(len(read("".join(text)).notes) > 0)
        except SongError as error:
            outcomes.add("\n" not in str(error))
    assert outcomes == {True}
