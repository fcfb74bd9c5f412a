from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import songs
from upmt_hf import OptionError, SongError, UPMTPipeline
from upmt_hf.formats.midi import smf
from upmt_hf.theory.keys import key_name


@pytest.fixture(scope="module")
def profile(pipe):
    return pipe.personalize(songs.FAVORITE)


def pitches(result):
    return result.output.lead.pitches


def test_with_pitch_alone_only_the_melodys_key_bytes_change(pipe, profile):
    result = pipe(songs.SONG, profile=profile, events="pitch")
    changed = np.flatnonzero(np.frombuffer(result.midi, np.uint8) != np.frombuffer(songs.SONG, np.uint8))
    track = result.source.song.file.tracks[1]
    assert len(changed)
    assert set(changed) <= {event.end - 2 for event in track.events if event.status < smf.AFTERTOUCH}


def test_the_seed_decides(pipe, profile):
    files = [pipe(songs.SONG, profile=profile, seed=seed).midi for seed in (0, 1, 2, 3, 0)]
    assert len(set(files)) == 4
    assert files[0] == files[-1]


def test_the_summary_leads_with_what_one_hears(pipe, tmp_path):
    (tmp_path / "My Song.mid").write_bytes(songs.FAVORITE)
    assert pipe(songs.SONG, favorite=tmp_path / "My Song.mid", instant=True).summary[0].startswith("My Song's ")
    result = pipe(songs.SONG, favorite="oh-susanna", instant=True)
    assert result.summary[0].startswith("Oh! Susanna's chorus comes at bars 9-")
    assert any(sentence.startswith("The song keeps its own tune in bars 1-") for sentence in result.summary)
    assert [note for line in result.lines for note in line.notes] == list(range(len(result.output.lead)))
    assert [line.bars for line in result.lines if line.role == "quote"] == [quote.bars for quote in result.quotes]


@pytest.mark.parametrize("role", ["keep", "write"])
def test_revising_a_line_moves_no_other(pipe, profile, role):
    def notes(result, line):
        lead = result.output.lead[result.lines[line].notes]
        return lead.onsets.tolist(), lead.pitches.tolist()

    result = pipe(songs.SONG, profile=profile)
    for line in (index for index, each in enumerate(result.lines) if each.role != "keep" and len(each.notes) > 3):
        revised = pipe.revise(result, line, role, seed=5)
        assert revised.lines[line].role == role
        assert [other for other in range(len(result.lines)) if notes(result, other) != notes(revised, other)] == [line]


def test_a_line_that_the_tuned_model_is_sure_of_is_still_written_differently():
    pipe = UPMTPipeline.from_pretrained()
    result = pipe("auld-lang-syne", favorite="ode-to-joy")
    for line in (index for index, each in enumerate(result.lines) if each.role == "write"):
        assert pipe.revise(result, line).midi != result.midi


def test_the_inherited_methods_work(pipe, profile):
    expected = pipe(songs.SONG, profile=profile).midi
    assert pipe.postprocess(pipe.forward(pipe.preprocess(songs.SONG), profile=profile)).midi == expected
    assert [each.midi for each in pipe([songs.SONG] * 2, profile=profile, batch_size=2)] == [expected] * 2
    assert UPMTPipeline(pipe.base, profile=profile).predict(songs.SONG).midi == expected


def test_a_profile_keeps_its_own_events(pipe):
    assert pipe(songs.SONG, profile=pipe.personalize(songs.FAVORITE, events="pitch")).options.events == ("pitch",)
    assert pipe(songs.SONG, favorite=songs.FAVORITE).options.events == ("pitch", "duration", "position")


def test_a_songs_result_does_not_depend_on_its_batch(pipe, profile):
    assert pipe([songs.WALTZ, songs.SONG], profile=profile)[1].midi == pipe(songs.SONG, profile=profile).midi


def test_key_favorite_moves_the_whole_song(pipe, profile):
    result = pipe(songs.SONG, profile=profile, key="favorite", keep_backing=True)
    before, after = (each.song.notes[each.song.notes["part"] == 1]["pitch"] for each in (result.source, result.output))
    assert (after - before == 5).all()
    assert key_name(result.output.lead.key) == "C major"


def test_strength_zero_changes_nothing_but_the_key(pipe, profile):
    assert pipe(songs.SONG, profile=profile, strength=0).midi == songs.SONG
    low = songs.tune(*songs.phrase("C3 E3 G3 E3 | F3 A3 G3:2 | E3 D3 C3 E3 | D3 B2 C3:2"))
    result = pipe(songs.SONG, favorite=low, instant=True, key="favorite", strength=0)
    assert set(result.output.song.notes["pitch"] - result.source.song.notes["pitch"]) == {5}


def test_transpose_moves_the_same_result(pipe, profile):
    moved, plain = (pipe(songs.SONG, profile=profile, transpose=shift) for shift in (-3, 0))
    assert (moved.output.song.notes["pitch"] - plain.output.song.notes["pitch"] == -3).all()


@pytest.mark.parametrize("events", [None, "pitch", "duration"])
def test_nothing_changes_outside_the_chosen_bars(pipe, profile, events):
    result = pipe(songs.SONG, profile=profile, bars="6-11,21-24", events=events)
    before, after = (
        set(each.song.notes[["start", "end", "pitch"]].tolist()) for each in (result.source, result.output)
    )
    bars = {start // (4 * songs.DIVISION) + 1 for start, _, _ in before ^ after}
    assert set() < bars <= {*range(6, 12), *range(21, 25)}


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
    likelihoods = [result.take.likelihood for result in takes]
    assert likelihoods == sorted(set(likelihoods), reverse=True)
    assert all(result.quotes for result in takes)
    written = ([note for line in take.lines if line.role == "write" for note in line.notes] for take in takes)
    notes = [
        set(take.output.song.notes[take.output.melody.notes[next(written)]][["start", "pitch"]].tolist())
        for take in takes
    ]
    assert all(len(first - second) >= len(first) / 4 for first, second in combinations(notes, 2))


def test_each_of_several_favorites_is_quoted(pipe):
    result = pipe(songs.SONG, favorite=[songs.FAVORITE, songs.WALTZ], instant=True)
    assert {quote.favorite for quote in result.quotes} == {0, 1}


def test_a_song_with_no_room_for_the_hook_says_so(pipe, profile):
    short = songs.tune([60, 62, 64, 65, 67, 65, 64, 62, 64, 60, 59, 60], chords="C G C")
    assert "a longer song" in pipe(short, profile=profile).notices[0]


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
        ({"bars": (1, 8)}, "like '1-8'"),
        ({"range": (60, 72)}, "like 'C4-E5'"),
        ({"song_key": 3}, "like 'F# minor'"),
        ({"strength": "high"}, "from 0 to 1, not 'high'"),
        ({"calm": "no"}, "True or False"),
        ({"hook": "1:10-1:02"}, "like 1:02-1:10"),
        ({"hook": "9:00-9:10"}, "from 0:00 to 0:5"),
        ({"quotes": [(0, 99)]}, "no hook 99"),
        ({"quotes": [1]}, "pairs"),
        ({"pattern_length": 4}, "paper's method"),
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
    optional={"key": st.just("favorite"), "range": st.just("C4-A4"), "bars": st.just("1-3")},
)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(tunes, tunes, controls)
def test_any_two_tunes_give_a_playable_melody(pipe, song, favorite, options):
    try:
        result = pipe(song, favorite=favorite, instant=True, **options)
    except (SongError, OptionError):
        return
    assert all(0 <= value <= 1 + 1e-9 for value in result.metrics.values())
    assert all(quote.notes[-1] < len(result.output.lead) for quote in result.quotes)
    if "range" in options and "bars" not in options:
        assert 60 <= pitches(result).min() <= pitches(result).max() <= 69
    if options["events"] == "pitch":
        assert len(result.midi) == len(song)
