import pytest

from upmt_hf.theory.chords import CHORD_NAMES, NO_CHORD, chord_symbol, moved_symbol, parse_chord
from upmt_hf.theory.keys import parse_key, parse_pitch, pitch_name


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("F#m7/A", "F#:min7"),
        ("Bb6", "Bb:maj"),
        ("C6/9", "C:maj"),
        ("CM7", "C:maj7"),
        ("Cmaj", "C:maj"),
        ("Cm(maj7)", "C:min"),
        ("Bm7b5", "B:dim"),
        ("E♭7(♭9)", "Eb:7"),
        ("G7sus4", "G:sus4"),
        ("Dsus2", "A:sus4"),
        ("C7#5", "C:aug"),
        ("Cb", "B:maj"),
    ],
)
def test_a_symbol_is_read_as_the_nearest_chord(symbol, name):
    assert CHORD_NAMES[parse_chord(symbol)] == name


def test_other_text_is_no_chord():
    assert [parse_chord(text) for text in ("N.C.", "Amen", "Chorus", "", "H7")] == [NO_CHORD, None, None, None, None]


def test_every_chord_is_read_back_under_every_signature():
    for sharps in range(-7, 8):
        assert all(parse_chord(chord_symbol(chord, sharps)) == chord for chord in range(NO_CHORD, len(CHORD_NAMES)))


def test_symbols_are_spelled_for_the_key():
    assert [chord_symbol(parse_chord("Ab7"), sharps) for sharps in (-3, 4)] == ["Ab7", "G#7"]
    assert moved_symbol("F#m9/A", 1, sharps=-2) == "Gm9/Bb"
    assert moved_symbol("Amen", 2) == "Amen"


def test_pitches_are_spelled_for_the_key():
    assert [pitch_name(68, parse_key(key)) for key in ("E", "Eb", "Am")] == ["G#4", "Ab4", "G#4"]
    assert all(parse_pitch(pitch_name(pitch, key)) == pitch for pitch in range(58, 74) for key in range(24))
