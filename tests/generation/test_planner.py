"""Roles and quotes. They do not depend on the model."""

from dataclasses import replace
from itertools import pairwise, permutations

import numpy as np
import pytest

from tests import songs
from upmt_hf import demo
from upmt_hf.generation.default import plan_default
from upmt_hf.generation.passage import joined
from upmt_hf.generation.taste import Taste
from upmt_hf.music.analysis import analyse
from upmt_hf.options import Options
from upmt_hf.theory.keys import key_shift

SONG, FAVORITE = analyse(songs.SONG), analyse(songs.FAVORITE)
FIVE = ["Ode to Joy", "Oh! Susanna", "Jingle Bells", "Auld Lang Syne", "Greensleeves"]


@pytest.fixture(scope="module")
def packaged():
    return {title: analyse(demo.SONGS[title]) for title in FIVE}


def plan(song=SONG, favorite=FAVORITE, **options):
    return plan_default(song, Taste([favorite.lead]), Options.parse(**options))


def tune(pitches):
    """The pitches without those struck again, as lyrics may ask."""
    return pitches[np.diff(pitches, prepend=-1) != 0]


def quotes(plan, rank=0):
    return [passage for passage in plan.passages if passage.source and passage.source.rank == rank]


def test_chorus_goes_to_chorus_in_its_own_rhythm_on_its_own_degrees(packaged):
    favorite = packaged["Oh! Susanna"]
    song = packaged["Jingle Bells"]
    choruses = [section.start for section in song.lead.sections if section.chorus]
    found = quotes(plan(song, favorite))
    assert len(found) >= 2
    for passage in found:
        source = favorite.lead[passage.source.notes]
        assert "".join(favorite.words[passage.source.notes.start :]).startswith("Oh! Susanna")
        assert passage.onsets[0] in choruses
        notes = dict(zip(passage.onsets - passage.onsets[0], passage.pitches, strict=True))
        moves = {
            notes[onset] - pitch for onset, pitch in zip(source.onsets - source.onsets[0], source.pitches, strict=True)
        }
        assert [move % 12 for move in moves] == [key_shift(favorite.lead.key, song.lead.key) % 12]


@pytest.mark.parametrize("odd", [(3, 4), (6, 4), (5, 4)])
def test_one_odd_bar_does_not_change_a_quotes_rhythm(packaged, odd):
    song, favorite = packaged["Oh! Susanna"], packaged["Ode to Joy"]
    usual, bars = quotes(plan(song, favorite)), song.lead.bars
    metres = bars.metres.copy()
    metres[bars.index(np.array([each.onsets[0] for each in usual]))] = odd
    found = quotes(plan(replace(song, lead=replace(song.lead, bars=replace(bars, metres=metres))), favorite))
    assert [each.onsets.tolist() for each in found] == [each.onsets.tolist() for each in usual]


def test_a_chorus_opens_as_one_song_or_the_other(packaged):
    song = packaged["Jingle Bells"]
    starts = [
        notes.start for each, notes in zip(song.lead.sections, song.lead.section_notes, strict=True) if each.chorus
    ]
    passages = plan(song, packaged["Ode to Joy"]).passages
    assert {each.role for each in passages for start in starts if start in each.replaces} == {"keep", "quote"}


def test_a_chorus_takes_the_quote_where_no_verse_returns(packaged):
    song = packaged["Oh! Susanna"]
    sections = [
        each if each.chorus else replace(each, label=label)
        for each, label in zip(song.lead.sections, "CDEFGH", strict=False)
    ]
    found = quotes(plan(replace(song, lead=replace(song.lead, sections=tuple(sections))), packaged["Ode to Joy"]))
    assert [each.onsets[0] for each in found] == [each.start for each in sections if each.chorus]


def test_any_packaged_song_quotes_any_other_twice_and_keeps_its_ends(packaged):
    for song, favorite in permutations(packaged.values(), 2):
        planned = plan(song, favorite)
        passages, lead = planned.passages, joined(song.lead, planned.passages)
        assert [note for passage in passages for note in passage.replaces] == list(range(len(song.lead)))
        assert (np.diff(lead.onsets) > 0).all()
        assert passages[0].role == passages[-1].role == "keep"
        assert planned.to_write
        assert len(quotes(planned)) >= 2
        for passage in quotes(planned):
            moves = (tune(passage.pitches) - tune(favorite.lead.pitches[passage.source.notes])) % 12
            assert set(moves) == {key_shift(favorite.lead.key, song.lead.key) % 12}


def test_chords_give_way_only_under_quotes_and_only_if_allowed(packaged):
    song, favorite = packaged["Oh! Susanna"], packaged["Greensleeves"]
    changed = [passage for passage in plan(song, favorite).passages if passage.chords]
    assert {passage.role for passage in changed} == {"quote"}
    for options in ({"keep_backing": True}, {"events": "pitch"}):
        held = plan(song, favorite, **options)
        assert quotes(held)
        assert joined(song.lead, held.passages).harmony == song.lead.harmony


@pytest.mark.parametrize("events", [None, "pitch"])
@pytest.mark.parametrize("hook", ["1-2", "3-4", "6-7", "9-12", "1-2,9-10"])
def test_a_named_hook_is_always_quoted(packaged, hook, events):
    for title in FIVE[1:]:
        planned = plan(packaged[title], packaged[FIVE[0]], hook=hook, events=events)
        assert all(quotes(planned, rank) for rank in range(hook.count("-")))


def test_a_hook_may_be_named_by_its_time():
    seconds_a_bar = 4 * 60 / 104
    by_time = plan(hook=f"0:{4 * seconds_a_bar - 0.1:04.1f}-0:{6 * seconds_a_bar - 0.1:04.1f}")
    assert {each.source.notes for each in quotes(by_time)} == {each.source.notes for each in quotes(plan(hook="5-6"))}


@pytest.mark.parametrize(
    ("options", "setting"), [({"bars": "5", "hook": "1-4"}, "more bars"), ({"range": "C4-G4"}, "wider range")]
)
def test_a_setting_that_leaves_the_hook_no_room_is_named(options, setting):
    planned = plan(**options)
    assert not quotes(planned)
    assert setting in planned.notices[-1]


def test_strength_adds_line_after_line(packaged):
    def changed(strength):
        passages = plan(packaged["Auld Lang Syne"], packaged["Ode to Joy"], strength=strength).passages
        return {note for passage in passages if passage.role != "keep" for note in passage.replaces}

    steps = [changed(strength) for strength in (0, 0.05, 0.2, 0.4, 0.7, 1)]
    assert not steps[0]
    assert all(less < more for less, more in pairwise(steps))
