import numpy as np
import pytest

from tests import songs
from upmt_hf.errors import OptionError
from upmt_hf.formats.midi.build import DIVISION, Player, build
from upmt_hf.music.analysis import analyse
from upmt_hf.theory.chords import CHORD_NAMES, chord_symbol
from upmt_hf.theory.keys import key_name, key_sharps, key_shift, parse_key, parse_pitch
from upmt_hf.theory.metre import STEPS


@pytest.mark.parametrize(("song", "key"), [("FAVORITE", "C major"), ("SONG", "G major"), ("WALTZ", "A minor")])
def test_the_key_is_found(song, key):
    assert key_name(analyse(getattr(songs, song)).lead.key) == key


def test_a_key_change_is_followed():
    line = [60, 64, 67, 64, 65, 69, 72, 69, 67, 71, 74, 65, 64, 62, 60, 60] * 3
    chords = "C F G C " * 3 + "Eb Ab Bb Eb " * 3
    keys = analyse(songs.tune(line + [pitch + 3 for pitch in line], chords=chords)).lead.keys
    assert [key_name(key) for key in keys[[0, 47, 48, -1]]] == ["C major", "C major", "Eb major", "Eb major"]


def test_chords_come_from_the_accompaniment():
    lead = analyse(songs.SONG).lead
    names = [CHORD_NAMES[lead.chords[lead.bar_numbers == bar][0]] for bar in (1, 2, 3, 4)]
    assert names == ["G:maj", "E:min", "C:maj", "D:maj"]


def names(lead, quarters):
    return [chord_symbol(chord) for chord in lead.harmony.at(np.array(quarters) * STEPS)]


def test_chords_change_under_held_notes_and_rests():
    lead = analyse(songs.tune([64, 67, None, 64, 62, 60] * 3, [2, 6, 4, 1, 1, 2], chords="C Em F C " * 3)).lead
    assert names(lead, [0, 4, 8, 12]) == ["C", "Em", "F", "C"]


def test_a_lone_melody_gets_the_chords_that_it_implies():
    lead = analyse(songs.tune(*songs.phrase("C4 E4 G4 E4 | F4 A4 C5 A4 | G4 B4 D5 B4 | C5:4"))).lead
    assert (lead.harmony.at(np.arange(4) * 4 * STEPS) % 12).tolist() == [0, 5, 7, 0]


def marked(pitches, **events):
    notes = [(at * DIVISION, (at + 1) * DIVISION, pitch, 80) for at, pitch in enumerate(pitches)]
    return build([Player("Melody", notes)], metres=[(0, 4, 4)], **events)


def test_written_chord_symbols_win_to_the_step():
    symbols = [(0, "Am7"), (3 * DIVISION // 2, "D9/F#"), (4 * DIVISION, "Fmaj7"), (8 * DIVISION, "N.C.")]
    lead = analyse(marked([60, 64, 67, 64] * 3, chord_symbols=symbols)).lead
    assert names(lead, [1, 1.5, 4, 9]) == ["Am7", "D7", "Fmaj7", "C"]


def test_a_key_signature_settles_doubt_but_does_not_overrule_the_notes():
    scores = [f"X:1\nM:4/4\nL:1/4\nK:{key}\n{'GBdc|GEcG|' * 2}".encode() for key in "CG"]
    assert [key_sharps(analyse(score).lead.key) for score in scores] == [0, 1]
    in_e = [64, 68, 71, 69, 68, 66, 63, 64] * 2
    assert key_name(analyse(marked(in_e, keys=[(0, -2, False)])).lead.key) == "E major"


def test_transposing_moves_the_chords_and_keys_too():
    lead = analyse(songs.SONG).lead.transposed(3)
    assert (key_name(lead.key), names(lead, [0, 4])) == ("Bb major", ["Bb", "Gm"])


def test_a_minor_key_shares_its_notes_with_its_relative_major():
    assert key_shift(parse_key("Am"), parse_key("C")) == 0
    assert key_shift(parse_key("G"), parse_key("D minor")) == -2


def test_names_are_read_or_refused():
    assert [parse_pitch(name) for name in ("C4", "bb3", "F#5")] == [60, 58, 78]
    with pytest.raises(OptionError, match="like C"):
        parse_key("H dur")
