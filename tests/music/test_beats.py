import numpy as np
import pytest

from tests import songs
from upmt_hf.errors import OptionError
from upmt_hf.formats.reading import read_song
from upmt_hf.music.analysis import analyse
from upmt_hf.music.time.grid import find_grid, parse_metre, snap

PITCHES = [67, 72, 71, 69, 64, 65, 62, 67] * 4


def played(raw, move, jitter=0.0, **options):
    """The song's notes at other times, given as a function of quarter notes."""
    song, rng = read_song(raw), np.random.default_rng(0)
    tracks = []
    for number, part in enumerate(song.parts):
        notes = song.notes[song.notes["part"] == number]
        starts = (move(notes["start"] / 480) + rng.uniform(-jitter, jitter, len(notes))).clip(0)
        lengths = 0.85 * (move(notes["end"] / 480) - starts)
        rows = list(zip(starts.tolist(), lengths.tolist(), notes["pitch"].tolist(), strict=True))
        tracks.append(songs.track(rows, part.name, part.channel))
    return songs.song(*tracks, **options)


def rhythm(raw, **options):
    """Each melody note's bar, counted from the first note's, and its step in it."""
    lead = analyse(raw, **options).lead
    bars = lead.bars.index(lead.onsets)
    return list(zip((bars - bars[0]).tolist(), (lead.onsets - lead.bars.starts[bars]).tolist(), strict=True))


def with_signatures(*changes, start=0):
    extra = [songs.signature(*change) for change in changes]
    return songs.song(songs.track(songs.line(PITCHES, 1, start), "Melody", extra=extra), metre=None)


def test_metre_changes():
    bars = analyse(with_signatures((0, (2, 2)), (8, (7, 8)), (11.5, (5, 4)))).lead.bars
    assert bars.starts[:5].tolist() == [0, 48, 96, 138, 198]
    assert bars.metres[:4].tolist() == [[2, 2], [2, 2], [7, 8], [5, 4]]


@pytest.mark.parametrize(("length", "short"), [(1, (1, 4)), (0.5, (1, 8)), (1, (4, 4))])
def test_a_pickup_is_bar_0_whether_short_or_padded(length, short):
    cut = analyse(with_signatures((0, short), (length, (4, 4))))
    padded = analyse(with_signatures((0, (4, 4)), start=4 - length))
    assert cut.lead.bar_numbers[:2].tolist() == padded.lead.bar_numbers[:2].tolist() == [0, 1]
    assert np.array_equal(cut.lead.onsets, padded.lead.onsets)
    assert cut.grid.ticks(np.array(4.0)) == 480 * length


@pytest.mark.parametrize(("start", "bar"), [(0, 1), (0.5, 1), (4, 2), (803, 201)])
def test_other_openings_count_from_1(start, bar):
    assert analyse(with_signatures((0, (4, 4)), start=start)).lead.bar_numbers[0] == bar


@pytest.mark.parametrize("pattern", [[0, 3, 6, 9], [0, 4, 8], [0, 8], [0, 9], [0, 4, 6, 10]])
def test_snap_hears_through_human_timing(pattern):
    steps = (12 * np.arange(1, 60)[:, None] + pattern).ravel()
    jitter = np.random.default_rng(0).uniform(-0.45, 0.45, len(steps))
    assert np.array_equal(snap(steps / 12), steps)
    assert np.mean(snap((steps + jitter) / 12) == steps) > 0.98


def test_snap_keeps_a_lone_triplet_and_separates_grace_notes():
    assert snap(np.array([0, 0.5, 1, 4 / 3, 5 / 3, 2, 2.75])).tolist() == [0, 6, 12, 16, 20, 24, 33]
    assert (np.diff(snap(np.array([0, 0.01, 0.02, 1]))) > 0).all()


@pytest.mark.parametrize("raw", [songs.FAVORITE, songs.SONG], ids=["favorite", "song"])
def test_a_humanly_timed_file_keeps_its_grid(raw):
    human = played(raw, lambda q: q, jitter=0.04)
    assert not find_grid(read_song(human)).estimated
    assert rhythm(human) == rhythm(raw)


@pytest.mark.parametrize(
    ("move", "jitter"),
    [
        (lambda q: q + 1.37, 0),
        (lambda q: q * 1.13, 0),
        (lambda q: q * 0.93 + 2.2, 0.03),
        (lambda q: q * 1.04 + 1.5 * np.sin(q / 14) + 0.7, 0.03),
    ],
    ids=["shifted", "stretched", "steady", "drifting"],
)
@pytest.mark.parametrize("raw", [songs.SONG, songs.WALTZ], ids=["4/4", "3/4"])
def test_beat_and_bars_are_heard_where_notes_ignore_the_grid(raw, move, jitter):
    free = played(raw, move, jitter, tempo=100)  # at 130, half the tempo would be as good an answer
    assert find_grid(read_song(free)).estimated
    assert rhythm(free) == rhythm(raw)


def test_a_heard_grid_leads_back_to_the_players_ticks():
    source = analyse(played(songs.SONG, lambda q: q + 1.5 * np.sin(q / 14) + 0.7))
    starts = source.song.notes["start"][source.melody.notes]
    assert np.abs(source.grid.ticks(source.lead.onsets / 12) - starts).max() < 24


def test_a_compound_metre_is_heard_in_dotted_quarters():
    jig = songs.tune(PITCHES * 5, [1, 0.5, 0.5, 0.5, 0.5], chords="C F G C " * 8, metre=(6, 8), tempo=160)
    assert rhythm(played(jig, lambda q: 1.11 * q + 0.3, metre=(6, 8), tempo=160)) == rhythm(jig)


@pytest.mark.parametrize("metre", [None, (1, 4)])
def test_without_a_signature_the_music_decides(metre):
    for raw in (songs.SONG, songs.WALTZ):
        assert rhythm(played(raw, lambda q: q + 1, metre=metre)) == rhythm(raw)
    assert not analyse(played(songs.SONG, lambda q: q, metre=metre)).grid.estimated


def test_a_given_metre_replaces_the_files():
    assert rhythm(played(songs.WALTZ, lambda q: q + 2), metre=(3, 4)) == rhythm(songs.WALTZ)
    assert set(np.diff(analyse(songs.SONG, metre=(7, 8)).lead.bars.starts)) == {42}


@pytest.mark.parametrize("tempo", [104, None])
def test_smpte_time_finds_the_same_beat(tempo):
    raw = played(songs.FAVORITE, lambda q: q * 60 / 104, division=1000, tempo=tempo)
    smpte = raw[:12] + bytes([256 - 25, 40]) + raw[14:]
    assert rhythm(smpte) == rhythm(songs.FAVORITE)
    assert analyse(smpte).grid.estimated == (tempo is None)


def test_parse_metre():
    assert [parse_metre(text) for text in ("6/8", " 12 / 8 ")] == [(6, 8), (12, 8)]
    for text in ("", "3", "0/4", "4/3", "waltz", "999/4"):
        with pytest.raises(OptionError, match="not a metre"):
            parse_metre(text)
