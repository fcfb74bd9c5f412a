from dataclasses import replace

import numpy as np
import pytest

from tests.editing.melodies import with_lines
from tests.songs import song, track
from upmt_hf.editing.rewrite import rewrite
from upmt_hf.music.analysis import analyse

PITCHES = [60, 64, 62, 67, 65, 69, 67, 64, 62, 65, 64, 60]


def player(places=(0, 0.5), held=1.0, late=0.0, velocity=lambda at: 80, others=()):
    """Eight lines of two bars, with a note at these places in each of a line's first six beats."""
    notes = []
    for start in range(0, 64, 8):
        times = [start + beat + place for beat in range(6) for place in places]
        gaps = np.diff(times, append=start + 6)
        notes += [(at + late, gap * held, PITCHES[n % 12]) for n, (at, gap) in enumerate(zip(times, gaps, strict=True))]
    events = [event for note in notes for event in track([note], velocity=velocity(note[0] - late))]
    bass = track([(at, 1, 36) for at in range(64)], channel=1)
    return analyse(song(track(name="MELODY", extra=events), bass, *others))


def written(source, steps, at=192, durations=None, **options):
    """The starts and lengths, in steps from `at`, and the velocities of new notes in place of two bars."""
    old, onsets = source.lead, at + np.array(steps)
    old = replace(old, line_starts=old.onsets % 96 == 0)
    durations = np.diff(onsets, append=onsets[-1] + 6) if durations is None else np.array(durations)
    lead = with_lines(old, {at // 96: (onsets, durations, np.full(len(steps), 72))})
    output = rewrite(source, lead, **options)
    new = output.song.notes[output.melody.notes[output.lead.pitches == 72]]
    return new["start"] / 40 - at, (new["end"] - new["start"]) / 40, new["velocity"]


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        ((0, 0.5), [0, 3, 6, 9, 12, 18]),
        ((0, 2 / 3), [0, 4, 8, 10, 12, 20]),
        ((0, 0.6), [0, 3.6, 7.2, 9.6, 12, 19.2]),
        ((0, 1 / 3, 0.5, 5 / 6), [0, 4, 6, 10, 12, 18]),
        ((0, 0.75), [0, 3, 6, 9, 12, 18]),
    ],
    ids=["straight", "swung", "lightly swung", "shuffled", "dotted"],
)
def test_new_notes_swing_as_the_song_does(places, expected):
    assert written(player(places), [0, 3, 6, 9, 12, 18])[0] == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("places", [(0, 0.5), (0, 2 / 3)])
def test_triplets_stay_even(places):
    assert written(player(places), [0, 4, 8, 12])[0] == pytest.approx([0, 4, 8, 12], abs=0.05)


def test_a_melody_in_quarter_notes_takes_its_swing_from_the_band():
    ride = track([(beat + place, 0.1, 51) for beat in range(64) for place in (0, 2 / 3)], channel=9)
    assert written(player((0,), others=[ride]), [0, 6, 12])[0] == pytest.approx([0, 8, 12], abs=0.05)


def test_new_notes_lie_as_far_behind_the_beat():
    assert written(player(late=0.05), [0, 3, 9, 15])[0] == pytest.approx([0.6, 3.6, 9.6, 15.6], abs=0.05)


@pytest.mark.parametrize(("held", "expected"), [(1, [3, 6, 24]), (0.5, [1.5, 3, 18])])
def test_new_notes_are_as_detached_as_their_neighbours(held, expected):
    assert written(player(held=held), [0, 3, 9, 33])[1][:3] == pytest.approx(expected, abs=0.05)


def test_a_rest_stays_a_rest():
    assert written(player(), [3, 27, 33], durations=[12, 6, 6])[1] == pytest.approx([12, 6, 6], abs=0.05)


def test_as_written_neither_swings_nor_detaches():
    starts, lengths, _ = written(player((0, 2 / 3), held=0.5), [0, 6, 12], as_written=True)
    assert (starts.tolist(), lengths.tolist()) == ([0, 6, 12], [6, 6, 6])


def test_new_lengths_on_the_old_onsets_are_kept():
    source = player(held=0.5)
    output = rewrite(source, replace(source.lead, durations=np.full(len(source.lead), 5)))
    assert analyse(output.song.file.raw).lead.durations.tolist() == [5] * len(source.lead)


def test_new_notes_are_as_loud_as_their_passage_and_stressed_alike():
    source = player((0,), velocity=lambda at: (50 if at < 32 else 95) + 15 * (at % 4 == 0))
    soft, loud = (written(source, [3, 6, 72, 84], at)[2] for at in (96, 576))
    assert 45 <= soft.min() <= soft.max() <= 65
    assert 85 <= loud.min() <= loud.max() <= 110
    assert soft[2] > soft[0]  # the middle of a bar, against a sixteenth


def test_lines_that_repeat_each_other_come_out_alike():
    source = player((0, 0.6), held=0.7, velocity=lambda at: 70 + 20 * (at % 2 == 0))
    first, second = (np.array(written(source, [0, 3, 6, 18, 21, 30, 42], at)) for at in (192, 480))
    assert first == pytest.approx(second, abs=0.05)
