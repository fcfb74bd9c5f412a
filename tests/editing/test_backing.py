from dataclasses import replace

import mido
import numpy as np
import pytest

from tests.editing.melodies import rows, with_chord_at
from tests.songs import line, song, strum, track
from upmt_hf.editing.rewrite import rewrite
from upmt_hf.music.analysis import analyse
from upmt_hf.theory.chords import CHORD_TONES, parse_chord
from upmt_hf.theory.timeline import Timeline

TUNE = line([79, 74, 72, 79] * 4, [1, 0.5, 0.5, 2])
DRUMS = track([(beat, 0.25, 40) for beat in range(16)], "Drums", channel=9)


def in_c(backing, program=0, extra=()):
    """Four bars over C major."""
    source = analyse(song(track(TUNE, "MELODY", extra=extra), track(backing, channel=1, program=program), DRUMS))
    return replace(source, lead=replace(source.lead, harmony=Timeline.constant(parse_chord("C"))))


def with_chord(source, symbol, start=4, end=8, **options):
    harmony = with_chord_at(source.lead.harmony, parse_chord(symbol), 12 * start, 12 * end)
    return rewrite(source, replace(source.lead, harmony=harmony), **options)


def notes(output, start=0, end=16):
    found = zip(*(each.tolist() for each in output.timed(output.backing)), strict=True)
    return [(at, stop - at, pitch) for at, stop, pitch in found if start <= at < end]


STRUMMED = in_c(strum("C C C C"))


@pytest.mark.parametrize(
    ("symbol", "pitches"),
    [("F", [41, 48, 53, 57]), ("G", [31, 47, 50, 55]), ("Am", [33, 48, 52, 55]), ("Cm", [36, 48, 51, 55])],
)
def test_the_backing_takes_the_nearest_tones_with_the_root_in_the_bass(symbol, pitches):
    assert [pitch for _, _, pitch in notes(with_chord(STRUMMED, symbol), 4, 5)] == pitches


@pytest.mark.parametrize("symbol", ["F", "G", "Dm", "Em", "Bb", "G7"])
def test_rhythm_drums_and_other_bars_stay(symbol):
    output = with_chord(STRUMMED, symbol)
    assert [note[:2] for note in notes(output)] == [note[:2] for note in notes(STRUMMED)]
    assert notes(output, 0, 4) + notes(output, 8) == notes(STRUMMED, 0, 4) + notes(STRUMMED, 8)
    assert rows(output.song, ~output.song.pitched) == rows(STRUMMED.song, ~STRUMMED.song.pitched)
    assert np.mean([CHORD_TONES[parse_chord(symbol), pitch % 12] for _, _, pitch in notes(output, 4, 8)]) > 0.7


HELD = [(0, 16, 36), (0, 16, 60), (0, 16, 64)]


def test_strings_move_for_the_new_chord_and_come_back():
    bass, third = [(0, 4, 36), (4, 4, 41), (8, 8, 36)], [(0, 4, 64), (4, 4, 65), (8, 8, 64)]
    assert sorted(notes(with_chord(in_c(HELD, program=48), "F"))) == sorted([*bass, *third, (0, 16, 60)])


def test_a_piano_lets_go_of_the_wrong_note_and_strikes_only_the_bass_again():
    bass = [(0, 4, 36), (4, 4, 41), (8, 8, 36)]
    assert sorted(notes(with_chord(in_c(HELD), "F"))) == sorted([*bass, (0, 4, 64), (0, 16, 60)])


def test_a_chord_that_comes_an_eighth_early_moves_whole():
    source = in_c([(at - 0.5, 4, pitch) for at in (4, 8, 12) for pitch in (36, 60, 64)])
    assert notes(with_chord(source, "F"), 0, 7) == [(3.5, 4, 41), (3.5, 4, 60), (3.5, 4, 65)]


@pytest.mark.parametrize("options", [{"keep_backing": True}, {"bars": [(2, 2)]}])
def test_notes_that_must_not_change_do_not(options):
    source = in_c(HELD, program=48)
    assert with_chord(source, "F", **options).song.file.raw == source.song.file.raw


def test_a_counter_melody_steps_out_of_a_quotes_way_but_may_pass_a_weak_note():
    source = in_c([*strum("C C C C"), (2, 1, 66), (5.5, 0.5, 59), (6, 1, 66)])  # F# under a long G, B under a weak C
    output = rewrite(source, source.lead, quoted=(source.lead.onsets >= 48) & (source.lead.onsets < 96))
    assert set(notes(source)) - set(notes(output)) == {(6, 1, 66)}
    assert set(notes(output)) - set(notes(source)) == {(6, 1, 67)}


def test_chord_symbols_change_with_the_backing_and_move_with_the_song():
    source = in_c(
        strum("C C C C"),
        extra=[(at, mido.MetaMessage("marker", text=name)) for at, name in enumerate(["C", "C7", "Cmaj7", "C"])],
    )
    assert with_chord(source, "Am", shift=2).song.chord_symbols[-2:] == [(4 * 480, "Bm"), (8 * 480, "D")]
