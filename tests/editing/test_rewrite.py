from dataclasses import replace

import numpy as np
import pytest

from tests.editing.melodies import BACKING, TUNE, band, check, doubly_pressed, made_up, rows, with_lines
from tests.songs import song, track
from upmt_hf.editing.rewrite import rewrite
from upmt_hf.music.analysis import analyse


@pytest.mark.parametrize("seed", range(12))
def test_any_new_melody_is_written_and_the_rest_is_kept(seed):
    source, shift = band(seed, piano_channel=seed % 2, division=(480, 96, 960)[seed % 3]), (0, 0, 4, -3)[seed % 4]
    lead = made_up(source, seed, chords=0.3 * (seed % 3))
    output = rewrite(source, lead, shift)
    check(source, lead, output, shift)
    assert output.lead.harmony == lead.transposed(shift).harmony
    assert output.lead.lines == lead.lines


def test_an_unchanged_melody_gives_the_same_bytes():
    source = band(0, piano_channel=0)
    assert rewrite(source, source.lead).song.file.raw == source.song.file.raw


def test_a_shift_only_transposes():
    source = band(0, piano_channel=0)
    assert rows(rewrite(source, source.lead, 5).song) == rows(source.song, shift=5)


def test_new_pitches_change_only_key_bytes():
    source = band(1, piano_channel=1)
    output = rewrite(source, replace(source.lead, pitches=source.lead.pitches[::-1]))
    before, after = (np.frombuffer(each.song.file.raw, np.uint8) for each in (source, output))
    changed = np.flatnonzero(before != after)
    assert len(changed) > 100
    assert np.isin(changed, [source.song.notes["on"], source.song.notes["off"]]).all()


def test_legato_notes_outside_a_new_line_are_not_cut_short():
    source = band(2, piano_channel=1)
    line = source.lead.lines[2]
    onsets = source.lead.onsets[line[0]] + np.arange(0, 48, 6)
    output = rewrite(source, with_lines(source.lead, {2: (onsets, np.full(8, 6), np.arange(60, 68))}))
    outside = np.delete(source.melody.notes, line)
    assert not rows(source.song, outside) - rows(output.song)


def over_a_held_key(**options):
    """A new line strikes, on its second beat, a key that the piano holds on the melody's own channel."""
    source = analyse(song(track(TUNE, "MELODY"), track([(0, 4, 55), *((at, 4, 43) for at in range(0, 112, 4))])))
    lead = with_lines(source.lead, {0: (np.array([0, 9, 12]), np.array([9, 3, 12]), np.array([59, 57, 55]))})
    output = rewrite(source, lead, **options)
    assert not doubly_pressed(output.song)
    starts, ends, pitches = output.timed(output.backing)
    return output.lead.pitches[2], (starts[pitches == 55].tolist(), ends[pitches == 55].tolist())


def test_the_backing_releases_a_key_that_the_melody_needs():
    pitch, (starts, ends) = over_a_held_key()
    assert (pitch, starts, ends) == (55, [0], [pytest.approx(1, abs=0.01)])


@pytest.mark.parametrize("options", [{"keep_backing": True}, {"bars": [(5, 8)]}])
def test_the_melody_takes_another_octave_where_the_backing_must_stay(options):
    assert over_a_held_key(**options) == (67, ([0], [4]))


def test_a_note_whose_key_is_held_takes_the_octave_within_the_melody():
    source = analyse(song(track(TUNE, "MELODY"), track([(0, 16, 85)], "Drone")))
    onsets = source.lead.onsets[0] + np.array([0, 6, 18])
    lead = with_lines(source.lead, {0: (onsets, np.full(3, 6), np.array([84, 85, 84]))})
    assert rewrite(source, lead, keep_backing=True).lead.pitches[:3].tolist() == [84, 73, 84]


def test_a_new_note_waits_for_a_legato_note_on_its_key():
    source = band(3, piano_channel=1)
    old, line = source.lead, source.lead.lines[0]
    first = old.onsets[line[0]]
    onsets, durations = first + np.array([0, 12, 21]), np.array([12, 9, 3])
    output = rewrite(source, with_lines(old, {0: (onsets, durations, np.full(3, old.pitches[0]))}))
    kept, waiting = output.song.notes[output.melody.notes[:2]]
    assert kept["end"] == source.song.notes["end"][source.melody.notes[0]]
    assert (waiting["start"], waiting["pitch"]) == (kept["end"], kept["pitch"])


def test_a_slurred_line_keeps_its_new_pitches_once_any_rhythm_changes():
    source = band(3, piano_channel=1)
    old, line = source.lead, source.lead.lines[0]
    repeated = old.onsets[line], old.durations[line], np.full(len(line), old.pitches[0] + 1)
    other = old.onsets[old.lines[2][0]] + np.arange(0, 48, 6), np.full(8, 6), np.arange(60, 68)
    alone, together = (rewrite(source, with_lines(old, lines)) for lines in ({0: repeated}, {0: repeated, 2: other}))
    assert len(set(alone.lead.pitches[line])) > 1
    assert together.lead.pitches[line].tolist() == repeated[2].tolist()


def test_a_tune_on_rotating_channels_stays_one_part_and_loses_its_old_notes():
    events = [event for at, note in enumerate(TUNE) for event in track([note], channel=1 + at % 6)]
    source = analyse(song(track(name="MELODY", extra=events), track(BACKING, "Piano")))
    lead = made_up(source, 0, share=1)
    heard = analyse(rewrite(source, lead).song.file.raw).lead
    assert (heard.onsets.tolist(), heard.pitches.tolist()) == (lead.onsets.tolist(), lead.pitches.tolist())
