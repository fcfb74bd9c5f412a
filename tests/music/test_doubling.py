import pytest

from tests.songs import SONG, song, track
from upmt_hf.music.analysis import analyse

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


@pytest.mark.parametrize(
    "change",
    [{}, {"semitones": 12}, {"semitones": -24}, {"delay": 0.75}, {"semitones": 12, "delay": 0.25}]
    + [{"degrees": degrees} for degrees in (-2, 2, -5)],
    ids=str,
)
def test_a_doubling_an_echo_or_a_parallel_line_follows_note_for_note(change):
    analysis = with_part(moved(TUNE, **change))
    assert analysis.followers.leaders.tolist() == list(range(len(TUNE)))
    assert set(analysis.song.notes["part"][analysis.backing]) == {1}


def test_a_piano_follows_only_where_it_doubles():
    doubled = moved(TUNE[20:45], 12)
    analysis = with_part([], piano=BACKING + doubled)
    starts, _, pitches = analysis.timed(analysis.followers.notes)
    assert list(zip(starts, pitches, strict=True)) == [(at, pitch) for at, _, pitch in doubled]


@pytest.mark.parametrize("extra", [[], TUNE[::3], TUNE[10:14] + moved(TUNE[14:40], 1)])
def test_coincidences_stay(extra):
    assert not len(with_part(extra).followers.notes)


def test_an_alto_of_mixed_intervals_stays():
    alto = [moved([note], degrees=(-2, -2, -3, -5, -2, -4)[i % 6])[0] for i, note in enumerate(TUNE)]
    assert not len(with_part(alto).followers.notes)


def test_a_note_struck_twice_at_once_is_one():
    at, length, pitch = TUNE[4]
    assert with_part([], melody=[*TUNE, (at + 0.05, length, pitch)]).followers.leaders.tolist() == [4]
