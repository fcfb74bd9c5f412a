from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import songs
from upmt_hf import OptionError, SongError
from upmt_hf.formats.midi import smf
from upmt_hf.theory.keys import key_name


@pytest.fixture(scope="module")
def profile(pipe):
    return pipe.personalize(songs.FAVORITE)


def pitches(result):
    return result.output.lead.pitches


def test_only_the_melodys_key_bytes_change_and_the_seed_decides(pipe, profile):
    result = pipe(songs.SONG, profile=profile)
    changed = np.flatnonzero(np.frombuffer(result.midi, np.uint8) != np.frombuffer(songs.SONG, np.uint8))
    track = result.source.song.file.tracks[1]
    assert len(changed)
    assert set(changed) <= {event.end - 2 for event in track.events if event.status < smf.AFTERTOUCH}
    assert pipe(songs.SONG, profile=profile).midi == result.midi
    assert len({pipe(songs.SONG, profile=profile, seed=seed).midi for seed in range(4)}) > 1


def test_a_songs_result_does_not_depend_on_its_batch(pipe, profile):
    assert pipe([songs.WALTZ, songs.SONG], profile=profile)[1].midi == pipe(songs.SONG, profile=profile).midi


def test_strength_goes_from_the_input_to_the_favorite(pipe, profile):
    results = [pipe(songs.SONG, profile=profile, strength=strength) for strength in (0, 0.2, 0.5, 1)]
    assert results[0].midi == songs.SONG
    likeness = [result.metrics["ps4"] for result in results]
    assert likeness == sorted(set(likeness))


def test_key_favorite_moves_the_whole_song(pipe, profile):
    result = pipe(songs.SONG, profile=profile, key="favorite")
    before, after = (each.song.notes[each.song.notes["part"] == 1]["pitch"] for each in (result.source, result.output))
    assert (after - before == 5).all()
    assert key_name(result.output.lead.key) == "C major"
    assert result.metrics["d_n"] > 0.7


def test_transpose_moves_the_same_result(pipe, profile):
    moved, plain = (pipe(songs.SONG, profile=profile, transpose=shift) for shift in (-3, 0))
    assert (moved.output.song.notes["pitch"] - plain.output.song.notes["pitch"] == -3).all()


def test_bars_rewrites_only_those_and_joins_them_smoothly(pipe, profile):
    result = pipe(songs.SONG, profile=profile, bars="5-8,21-24")
    lead = result.source.lead
    inside = np.isin(lead.bar_numbers, [5, 6, 7, 8, 21, 22, 23, 24])
    changed = pitches(result) != lead.pitches
    assert changed[inside].mean() > 0.5
    assert not changed[~inside].any()
    assert np.abs(np.diff(pitches(result)))[inside[1:] != inside[:-1]].max() <= 12


def test_hook_names_what_is_quoted(pipe, profile):
    quotes = [quote for quote in pipe(songs.SONG, profile=profile, hook="2-3").quotes if quote.hook == 0]
    assert len(quotes) >= 2
    assert {quote.source_bars for quote in quotes} == {(2, 3)}


@pytest.mark.parametrize("transpose", [0, 4])
def test_range_holds_the_melody_and_suggests_a_key(pipe, profile, transpose):
    result = pipe(songs.SONG, profile=profile, range="A2-B3", transpose=transpose)
    assert 45 <= pitches(result).min() <= pitches(result).max() <= 59
    assert "transpose -5" in result.notices[0]


@pytest.mark.parametrize("events", ["pitch", "pitch,duration,position"])
def test_takes_differ_and_come_best_first(pipe, profile, events):
    takes = pipe(songs.SONG, profile=profile, takes=3, events=events)
    assert [take.merit for take in takes] == sorted((take.merit for take in takes), reverse=True)
    notes = [
        set(take.output.song.notes[take.output.melody.notes][["start", "end", "pitch"]].tolist()) for take in takes
    ]
    assert all(len(first - second) >= len(first) / 4 for first, second in combinations(notes, 2))


def test_each_of_several_favorites_is_quoted(pipe):
    result = pipe(songs.SONG, favorite=[songs.FAVORITE, songs.WALTZ], instant=True)
    assert {quote.favorite for quote in result.quotes} == {0, 1}


def test_a_song_with_no_room_for_the_hook_says_so(pipe, profile):
    short = songs.tune([60, 62, 64, 65, 67, 65, 64, 62, 64, 60, 59, 60], chords="C G C")
    assert "rhythm mode" in pipe(short, profile=profile).notices[-1]


@pytest.mark.parametrize(
    ("options", "allowed"),
    [
        ({"strength": 1.5}, "from 0 to 1"),
        ({"strength": float("nan")}, "from 0 to 1"),
        ({"method": "best"}, "'default' or 'paper'"),
        ({"events": "pitch,tempo"}, "pitch, duration and position"),
        ({"bars": "8-4"}, "like 9-16"),
        ({"bars": "90-94"}, "from bar 1 to 28"),
        ({"hook": "90-94"}, "from bar 1 to 24"),
        ({"range": "C4-D4"}, "like C4-E5"),
        ({"takes": 0}, "from 1 to 8"),
        ({"seed": -1}, "from 0 to"),
        ({"transpose": 1.5}, "whole number"),
        ({"key": "favorite", "transpose": 2}, "use one of them"),
        ({"method": "paper", "instant": True}, "default method"),
        ({"events": "duration", "range": "C4-E5"}, "needs 'pitch'"),
        ({"favorite": songs.FAVORITE}, "either a profile or a favorite"),
    ],
)
def test_a_wrong_option_is_told_what_is_allowed(pipe, profile, options, allowed):
    with pytest.raises(OptionError, match=allowed):
        pipe(songs.SONG, profile=profile, **options)


tunes = st.builds(
    songs.tune,
    st.lists(st.integers(55, 75) | st.integers(0, 127), min_size=12, max_size=40),
    st.lists(st.sampled_from([0.125, 0.25, 1 / 3, 0.5, 1, 1.5, 4, 9]), min_size=1, max_size=5),
    chords=st.sampled_from([None, "C F G C", "Am Bb"]),
    metre=st.sampled_from([(4, 4), (6, 8), (7, 8)]),
)
controls = st.fixed_dictionaries(
    {"events": st.sampled_from(["pitch", "pitch,duration,position", "pitch,position"]), "strength": st.floats(0.1, 1)},
    optional={"key": st.just("favorite"), "range": st.just("C4-A4")},
)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(tunes, tunes, controls)
def test_any_two_tunes_give_a_playable_melody(pipe, song, favorite, options):
    try:
        result = pipe(song, favorite=favorite, instant=True, **options)
    except SongError:
        return
    assert all(0 <= value <= 1 + 1e-9 for value in result.metrics.values())
    assert all(quote.notes[-1] < len(result.output.lead) for quote in result.quotes)
    if "range" in options:
        assert 60 <= pitches(result).min() <= pitches(result).max() <= 69
    if options["events"] == "pitch":
        assert len(result.midi) == len(song)
