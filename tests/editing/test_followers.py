from dataclasses import replace

import numpy as np
import pytest

from tests.editing.melodies import BACKING, TUNE, made_up, rows
from tests.songs import song, track
from upmt_hf.editing.rewrite import rewrite
from upmt_hf.music.analysis import analyse

G_MAJOR = [pitch for pitch in range(128) if pitch % 12 in (7, 9, 11, 0, 2, 4, 6)]


def moved(notes, semitones=0, degrees=0, delay=0):
    return [(at + delay, length, G_MAJOR[G_MAJOR.index(pitch) + degrees] + semitones) for at, length, pitch in notes]


def with_part(extra, melody=TUNE):
    return analyse(song(track(melody, "MELODY"), track(BACKING, channel=1), track(extra, channel=2, velocity=40)))


def other_pitches(source, seed=0):
    return replace(source.lead, pitches=np.random.default_rng(seed).choice(G_MAJOR[35:46], len(source.lead)))


def other_rhythm(source, seed=0):
    return made_up(source, seed)


def part(output, number):
    return output.song.notes[output.song.notes["part"] == number]


@pytest.mark.parametrize("new", [other_pitches, other_rhythm])
@pytest.mark.parametrize(("semitones", "delay"), [(0, 0), (12, 0), (-24, 0), (0, 0.75), (12, 0.25)])
def test_a_doubling_or_an_echo_keeps_its_interval_delay_and_level(new, semitones, delay):
    source = with_part(moved(TUNE, semitones, delay=delay))
    output = rewrite(source, new(source))
    tune, doubling = part(output, 0), part(output, 2)
    assert doubling["pitch"].tolist() == (tune["pitch"] + semitones).tolist()
    assert doubling["start"].tolist() == (tune["start"] + 480 * delay).tolist()
    assert doubling["end"].tolist() == (tune["end"] + 480 * delay).tolist()
    assert set(doubling["velocity"]) == {40}
    assert rows(output.song, output.backing) == rows(source.song, source.backing)
    assert output.followers.leaders.tolist() == list(range(len(tune)))


@pytest.mark.parametrize("new", [other_pitches, other_rhythm])
@pytest.mark.parametrize("degrees", [-2, 2, -5])
def test_a_parallel_line_stays_consonant_in_key_and_on_its_side(new, degrees):
    source = with_part(moved(TUNE, degrees=degrees))
    output = rewrite(source, new(source))
    tune, harmony = part(output, 0), part(output, 2)
    assert harmony["start"].tolist() == tune["start"].tolist()
    intervals = harmony["pitch"] - tune["pitch"]
    assert np.isin(harmony["pitch"], G_MAJOR).all()
    assert np.isin(intervals % 12, [0, 3, 4, 5, 7, 8, 9]).all()
    assert np.isin(intervals % 12, [3, 4, 8, 9]).mean() > 0.8
    assert (np.sign(intervals) == np.sign(degrees)).all()


def test_a_part_that_doubles_one_passage_follows_only_there():
    source = with_part(moved(TUNE[20:45], 12))
    starts = part(rewrite(source, made_up(source, 0, share=1)), 2)["start"] / 480
    assert len(starts) > 12
    assert TUNE[19][0] <= starts.min() < starts.max() <= TUNE[45][0]


def test_only_the_followers_of_changed_notes_move():
    source = with_part(moved(TUNE, degrees=-2) + moved(TUNE, 12))
    pitches = source.lead.pitches.copy()
    pitches[5] += 3
    changed = rows(rewrite(source, replace(source.lead, pitches=pitches)).song) - rows(source.song)
    assert [start / 480 for _, _, start, *_ in changed] == [TUNE[5][0]] * 3


def test_followers_stay_within_midi_by_octaves():
    source = with_part(moved(TUNE, 48))
    doubling = part(rewrite(source, replace(source.lead, pitches=source.lead.pitches + 20)), 2)["pitch"]
    assert (doubling % 12 == (source.lead.pitches + 20) % 12).all()


GRACED = with_part([], [*TUNE[:2], (1.5, 0.4, 69), (1.92, 0.08, 72), *TUNE[3:]])  # C before the B on beat 3


def test_a_grace_note_follows_its_note_by_a_step_of_the_scale():
    pitches = GRACED.lead.pitches.copy()
    pitches[3] = 67
    output = rewrite(GRACED, replace(GRACED.lead, pitches=pitches))
    assert part(output, 0)["pitch"][3:5].tolist() == [69, 67]


def test_a_grace_note_goes_with_its_note():
    lead = made_up(GRACED, 0, share=1)
    assert len(part(GRACED, 0)) == len(GRACED.lead) + 1
    assert len(part(rewrite(GRACED, lead), 0)) == len(lead)
