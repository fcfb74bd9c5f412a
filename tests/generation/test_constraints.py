"""Each rule is tried on an untrained model, which breaks it unless the rule is there."""

from dataclasses import replace

import mido
import numpy as np
import pytest
from transformers import SequenceBiasLogitsProcessor

from tests import songs
from upmt_hf.generation import weights
from upmt_hf.generation.default import RULES, plan_default
from upmt_hf.generation.taste import Taste
from upmt_hf.model.remi import remi
from upmt_hf.music.analysis import analyse
from upmt_hf.music.metrics import pattern_similarity
from upmt_hf.music.structure.repeats import windows
from upmt_hf.options import Options
from upmt_hf.theory.chords import CHORD_TONES

SONG, TASTE = analyse(songs.SONG), Taste([analyse(songs.FAVORITE).lead])
TUNE = [67, 69, 71, 74, 72, 71, 69, 67, 64, 67, 69, 71, 69]


def written(take):
    return [passage for passage in take.passages if passage.role == "write"]


def notes(take, field):
    return np.concatenate([getattr(passage, field)[:-1] for passage in written(take)])


def longest_copy(pitches, favorite):
    return max(length + 1 for length in range(1, 40) if length == 1 or pattern_similarity(pitches, [favorite], length))


@pytest.fixture
def only_with(tiny_base):
    """Check that something holds of a take with a rule, and does not without it."""

    def check(rule, holds, song=SONG, taste=TASTE, **options):
        assert rule in RULES
        plans = (plan_default(song, taste, Options.parse(**options), without=out) for out in ((), {rule}))
        with_it, without_it = (plan.run(tiny_base.model) for plan in plans)
        assert holds(with_it)
        assert not holds(without_it)

    return check


def test_no_note_leaves_the_range(only_with):
    only_with("range", lambda take: np.isin(take.lead.pitches, range(60, 77)).all(), range="C4-E5")


def test_a_line_stays_near_the_one_that_it_replaces(tiny_base):
    pitches = [pitch + 12 * octaves for octaves in (-1, 1, -1, 1) for pitch in TUNE]
    song = analyse(songs.tune(pitches, [0.5] * 12 + [2]))
    take = plan_default(song, without_hooks(TASTE), Options(bars=((1, 8),))).run(tiny_base.model)
    assert len(written(take)) > 1
    assert all(np.abs(each.pitches - song.lead.pitches[each.replaces].mean()).max() < 12 for each in written(take))


def test_a_held_note_is_in_its_chord_and_none_leaves_the_key(only_with):
    def holds(take):
        onsets, pitches = notes(take, "onsets"), notes(take, "pitches")
        held = (notes(take, "durations") > 12) & (onsets % 48 + notes(take, "durations") <= 48)
        in_chord = CHORD_TONES[SONG.lead.harmony.at(onsets), pitches % 12]
        return held.any() and in_chord[held].all() and set(pitches % 12) <= {7, 9, 11, 0, 2, 4, 6}

    only_with("harmony", holds, strength=1)


def test_a_rhythm_is_on_the_grid_and_not_too_fast(only_with):
    def holds(take):
        onsets = notes(take, "onsets")
        return notes(take, "durations").min() >= 3 and ((onsets % 3 == 0) | (onsets % 4 == 0)).all()

    only_with("singable", holds)


def test_no_note_takes_a_key_that_its_instrument_holds(only_with):
    pedal = [(bar * 4, 4, pitch) for bar in range(28) for pitch in (67, 71, 74, 76)]
    tune = [(start / 12, length / 12, pitch + 12 * (pitch in (67, 71, 74, 76))) for start, length, pitch in
            zip(SONG.lead.onsets, SONG.lead.durations, SONG.lead.pitches.tolist(), strict=True)]  # fmt: skip
    song = analyse(songs.song(songs.track(tune, "MELODY"), songs.track(pedal, "Piano")))
    only_with("keys", lambda take: not np.isin(notes(take, "pitches"), (67, 71, 74, 76)).any(), song)


def test_words_get_their_notes_from_the_model_and_not_from_striking_one_again(tiny_base):
    sung = songs.line(TUNE * 4, [0.5] * 12 + [2])
    words = [(start, mido.MetaMessage("lyrics", text="la ")) for start, _, _ in sung]
    song = analyse(songs.song(songs.track(sung, "Melody", extra=words)))

    def astray(*more, **without):
        plan = plan_default(song, without_hooks(TASTE), Options(bars=((1, 8),)), **without)
        ids = tiny_base.model.generate(
            plan.template.prompt(), logits_processor=[*more, *plan.processors], max_length=plan.template.max_length
        )
        rows = zip(plan.template.briefs, plan.template.notes(ids.numpy()), strict=True)
        return np.array([len(pitches) - len(brief.own) for brief, (_, pitches) in rows])

    assert astray().min() >= -1 > -2 > astray(without={"syllables"}).min()
    hurry = SequenceBiasLogitsProcessor([[[remi()["Duration_3"]], 100.0]])
    assert astray(hurry).max() <= 9 < astray(hurry, without={"syllables"}).max()


def test_the_favorites_patterns_are_rewarded(only_with, monkeypatch):
    monkeypatch.setattr(weights, "PATTERN_REWARD", 20)
    favorite = TASTE.favorites[0].pitches

    def holds(take):
        return np.mean([pattern_similarity(each.pitches, [favorite], 2) for each in written(take)]) > 0.3

    only_with("patterns", holds, strength=1, events="pitch")


def test_a_line_does_not_get_stuck_on_a_favorites_repeated_note(only_with, monkeypatch):
    monkeypatch.setattr(weights, "PATTERN_REWARD", 100)
    favorite = replace(SONG.lead, pitches=np.full(len(SONG.lead), 67))

    def holds(take):
        return all(np.ptp(windows(each.pitches[:-1], 5), axis=1).all() for each in written(take))

    only_with("drone", holds, taste=without_hooks(Taste([favorite])), strength=1, events="pitch")


def test_no_copy_is_longer_than_the_limit(only_with, monkeypatch):
    monkeypatch.setattr(weights, "PATTERN_REWARD", 100)
    favorite = analyse(songs.tune([72, 74, 76, 79, 76, 74] * 7, 0.5)).lead
    song = analyse(songs.tune(np.random.default_rng(0).choice([60, 64, 67, 72, 76, 79], 96).tolist(), 0.25))
    song = replace(song, lead=replace(song.lead, line_starts=np.arange(96) % 32 == 0))
    holds = lambda take: longest_copy(take.lead.pitches, favorite.pitches) <= 16  # noqa: E731
    only_with("copy limit", holds, song, without_hooks(Taste([favorite])), events="pitch", strength=1)


def test_lines_that_begin_alike_still_do(only_with):
    opening = "E4 G4 A4 G4 | E4 D4 C4 D4 | E4 G4 "
    sections = {
        "I": ("C5 B4 A4 G4 | A4 G4 F4 E4 | F4 A4 G4 B4 | C5:3 r", "C F G C"),
        "Q": (opening + "A4 B4 | D5:3 r", "C C C G"),
        "A": (opening + "E4 D4 | C4:3 r", "C C C C"),
    }
    song = analyse(songs.arrange("IQAI", sections))
    song = replace(song, lead=replace(song.lead, line_starts=np.arange(52) % 13 == 0))

    def holds(take):
        question, answer = written(take)
        starts = [each.pitches[each.onsets - each.onsets[0] < 96].tolist() for each in (question, answer)]
        return starts[0] == starts[1] and question.pitches[-1] != answer.pitches[-1]

    only_with("shared openings", holds, song, without_hooks(TASTE), bars="5-12")


def without_hooks(taste):
    """The same favorites with nothing to quote."""
    bare = Taste(taste.favorites)
    bare.hooks = [[] for _ in taste.favorites]
    return bare
