import pytest

from tests import songs
from upmt_hf.errors import OptionError
from upmt_hf.music.analysis import analyse
from upmt_hf.theory.chords import CHORD_NAMES
from upmt_hf.theory.keys import key_name, key_shift, parse_key, parse_pitch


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


def test_a_minor_key_shares_its_notes_with_its_relative_major():
    assert key_shift(parse_key("Am"), parse_key("C")) == 0
    assert key_shift(parse_key("G"), parse_key("D minor")) == -2


def test_names_are_read_or_refused():
    assert [parse_pitch(name) for name in ("C4", "bb3", "F#5")] == [60, 58, 78]
    with pytest.raises(OptionError, match="like C"):
        parse_key("H dur")
