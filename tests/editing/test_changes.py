from dataclasses import replace

import numpy as np
import pytest

from tests.editing.melodies import BACKING, TUNE, band, made_up, with_chord_at
from tests.songs import WALTZ, song, track
from upmt_hf.editing.changes import Change, changed_parts
from upmt_hf.editing.recognise import recognise
from upmt_hf.editing.rewrite import rewrite
from upmt_hf.music.analysis import analyse
from upmt_hf.theory.chords import parse_chord


@pytest.mark.parametrize("shift", [0, -4])
def test_each_changed_part_is_named_with_its_kind_and_bars(shift):
    octave = [(at, length, pitch + 12) for at, length, pitch in TUNE]
    source = analyse(song(track(TUNE, "MELODY"), track(octave, "Flute", 1), track(BACKING, "Piano", 2)))
    old = source.lead
    harmony = with_chord_at(old.harmony, parse_chord("Dm"), 4 * 48, 5 * 48)
    lead = replace(old, pitches=old.pitches + 2 * np.isin(old.bar_numbers, [2, 3, 5]), harmony=harmony)
    assert changed_parts(source, rewrite(source, old, shift), shift) == []
    assert changed_parts(source, rewrite(source, lead, shift), shift) == [
        Change(0, "MELODY", "melody", ((2, 3), (5, 5))),
        Change(1, "Flute", "doubling", ((2, 3), (5, 5))),
        Change(2, "Piano", "backing", ((5, 5),)),
    ]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("source", [band(0, 1), analyse(song(track(TUNE + BACKING, "Piano")))], ids=["band", "piano"])
def test_a_saved_output_is_recognised(source, seed):
    output = rewrite(source, made_up(source, seed, chords=0.3), shift=seed % 2 * 3)
    found = recognise(source, output.song.file.raw).melody.notes
    assert len(np.setxor1d(found, output.melody.notes)) <= 0.03 * len(found)


def test_new_pitches_are_recognised_even_below_the_backing():
    source = analyse(song(track(TUNE + BACKING, "Piano")))
    output = rewrite(source, replace(source.lead, pitches=source.lead.pitches - 36))
    assert recognise(source, output.song.file.raw).lead.pitches.tolist() == output.lead.pitches.tolist()


def test_another_song_is_analysed_for_itself():
    assert recognise(band(0, 1), WALTZ).lead.pitches.tolist() == analyse(WALTZ).lead.pitches.tolist()


def test_a_transcriptions_overtones_follow_and_are_not_taken_for_the_new_melody():
    overtones = track([(at, length, pitch + 19) for at, length, pitch in TUNE], velocity=30)
    source = analyse(song(track(TUNE, velocity=100, extra=overtones)))
    lead = made_up(source, 0)
    output = rewrite(source, lead)
    assert output.song.notes["pitch"][output.followers.notes].tolist() == (lead.pitches + 19).tolist()
    assert recognise(source, output.song.file.raw).lead.pitches.tolist() == lead.pitches.tolist()
