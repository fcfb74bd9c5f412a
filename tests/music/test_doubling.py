import numpy as np
import pytest

from tests.songs import SONG, song, track
from upmt_hf.music.analysis import analyse
from upmt_hf.music.melody.doubling import follow

CLEAN = analyse(SONG)
TUNE, BACKING = (
    [(start, end - start, int(pitch)) for start, end, pitch in zip(*CLEAN.timed(notes), strict=True)]
    for notes in (CLEAN.melody.notes, CLEAN.backing)
)
G_MAJOR = [pitch for pitch in range(128) if pitch % 12 in (7, 9, 11, 0, 2, 4, 6)]


def moved(notes, semitones=0, degrees=0, delay=0):
    return [(at + delay, length, G_MAJOR[G_MAJOR.index(pitch) + degrees] + semitones) for at, length, pitch in notes]


def with_part(extra, piano=BACKING, melody=TUNE):
    return analyse(song(track(melody, "MELODY"), track(piano, channel=1), track(extra, channel=2)))


def other_tune(analysis, seed=0):
    return np.random.default_rng(seed).choice(G_MAJOR[35:46], len(analysis.lead))


def part(analysis, pitches, number):
    return pitches[analysis.song.notes["part"] == number]


@pytest.mark.parametrize(("semitones", "delay"), [(0, 0), (12, 0), (-24, 0), (0, 0.75), (12, 0.25)])
def test_a_doubling_or_an_echo_keeps_its_interval(semitones, delay):
    analysis = with_part(moved(TUNE, semitones, delay=delay))
    new = other_tune(analysis)
    pitches = follow(analysis, new)
    assert part(analysis, pitches, 0).tolist() == new.tolist()
    assert part(analysis, pitches, 2).tolist() == (new + semitones).tolist()
    assert (part(analysis, pitches, 1) == part(analysis, analysis.song.notes["pitch"], 1)).all()
    assert set(analysis.song.notes["part"][analysis.backing]) == {1}


def test_a_piano_follows_only_where_it_doubles():
    doubled = moved(TUNE[20:45], 12)
    analysis = with_part([], piano=BACKING + doubled)
    starts, _, pitches = analysis.timed(analysis.followers.notes)
    assert list(zip(starts, pitches, strict=True)) == [(at, pitch) for at, _, pitch in doubled]


@pytest.mark.parametrize("extra", [[], TUNE[::3], TUNE[10:14] + moved(TUNE[14:40], 1)])
def test_coincidences_stay(extra):
    analysis = with_part(extra)
    changed = np.flatnonzero(follow(analysis, other_tune(analysis)) != analysis.song.notes["pitch"])
    assert len(changed)
    assert np.isin(changed, analysis.melody.notes).all()


@pytest.mark.parametrize("degrees", [-2, 2, -5])
@pytest.mark.parametrize("seed", range(3))
def test_a_parallel_line_stays_consonant_in_key_and_on_its_side(degrees, seed):
    analysis = with_part(moved(TUNE, degrees=degrees))
    new = other_tune(analysis, seed)
    harmony = part(analysis, follow(analysis, new), 2)
    assert np.isin(harmony, G_MAJOR).all()
    assert np.isin((harmony - new) % 12, [0, 3, 4, 5, 7, 8, 9]).all()
    assert np.isin((harmony - new) % 12, [3, 4, 8, 9]).mean() > 0.8
    assert (np.sign(harmony - new) == np.sign(degrees)).all()


def test_an_alto_of_mixed_intervals_stays():
    alto = [moved([note], degrees=(-2, -2, -3, -5, -2, -4)[i % 6])[0] for i, note in enumerate(TUNE)]
    assert not len(with_part(alto).followers.notes)


def test_only_the_followers_of_changed_notes_move():
    analysis = with_part(moved(TUNE, degrees=-2) + moved(TUNE, 12))
    old, new = analysis.song.notes["pitch"], analysis.lead.pitches.copy()
    assert (follow(analysis, new) == old).all()
    new[5] += 3
    assert analysis.timed(np.flatnonzero(follow(analysis, new) != old))[0].tolist() == [TUNE[5][0]] * 3


def test_a_note_struck_twice_at_once_moves_as_one():
    at, length, pitch = TUNE[4]
    analysis = with_part([], melody=[*TUNE, (at + 0.05, length, pitch)])
    new = analysis.lead.pitches + 1
    assert part(analysis, follow(analysis, new), 0).tolist() == np.insert(new, 4, new[4]).tolist()


def test_followers_stay_within_midi_by_octaves():
    analysis = with_part(moved(TUNE, 48))
    doubling = part(analysis, follow(analysis, analysis.lead.pitches + 20), 2)
    assert doubling.max() <= 127
    assert (doubling % 12 == (analysis.lead.pitches + 20) % 12).all()
