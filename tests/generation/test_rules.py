"""Each rule on a small tune where the right answer is plain. No model takes part."""

import numpy as np
import pytest

from tests import songs
from upmt_hf.editing.rewrite import rewrite
from upmt_hf.generation import rules
from upmt_hf.generation.default import plan_default
from upmt_hf.generation.draft import Draft
from upmt_hf.generation.taste import Taste
from upmt_hf.music.analysis import analyse
from upmt_hf.music.metrics import clash, kept, pattern_similarity
from upmt_hf.music.structure.hooks import LONGEST_COPY, find_quotes
from upmt_hf.options import Options

C, CS, D, E, F, G, B = 72, 73, 74, 76, 77, 79, 83
LINE = [72, 76, 79, 76, 74, 76, 72, 79, 76, 79, 76, 72]
SONG, FAVORITE = analyse(songs.SONG), analyse(songs.FAVORITE).lead


def draft_of(song):
    return Draft(song.lead, np.arange(len(song.lead)), np.zeros(len(song.lead), bool))


def composed(song=SONG, favorite=FAVORITE, without=(), **options):
    return plan_default(song, Taste([favorite]), Options(**options), without=without).run(None)[0]


def test_harmony_prefers_chord_tones_then_the_scale_and_lets_short_notes_pass():
    song = analyse(songs.tune(LINE, [2, 1, 0.75, 0.25], chords="C C C"))
    long, _, _, short = rules.harmony_scores(draft_of(song), song)[:4]
    assert long[E] == long[G] == 0 > long[D] > long[F] > long[CS]
    assert short[F] > long[F] / 2


def test_a_lone_melody_implies_its_chords():
    song = analyse(songs.tune(LINE))
    scores = rules.harmony_scores(draft_of(song), song)[0]
    assert min(scores[E], scores[G]) > max(scores[F], scores[B])


def test_a_pooled_table_judges_a_note_by_all_its_repeats():
    lead = analyse(songs.tune([60, 62, *LINE])).lead
    draft = Draft(lead, np.array([0, 0, *range(2, 14)]), np.zeros(14, bool))
    table = np.zeros((14, 128))
    table[1, 66] = -1  # bad in the repeat, which lies two semitones higher
    assert np.flatnonzero(draft.pooled(table)[0]).tolist() == [64]


def test_steps_beat_leaps_and_tritones_are_worst():
    scores = rules.leap_scores(draft_of(analyse(songs.tune(LINE))))[4, 127:]
    assert scores[2] == 0 > scores[5] > scores[7] > scores[6]


@pytest.mark.parametrize("seed", range(4))
def test_the_song_keeps_its_form_range_ending_and_harmony(seed):
    lead = composed(seed=seed)
    output = rewrite(SONG, lead)
    scores = kept(output, SONG, 0)
    assert scores["form"] == 1
    assert set(lead.pitches % 12) <= {7, 9, 11, 0, 2, 4, 6}
    assert scores["contour"] >= 0.5
    assert clash(output) <= 0.06
    assert SONG.lead.pitches.min() - 2 <= lead.pitches.min() <= lead.pitches.max() <= SONG.lead.pitches.max() + 2
    assert lead.pitches[-1] % 12 == SONG.lead.pitches[-1] % 12


def test_each_rule_is_what_brings_its_quality():
    def measured(*without, favorite=FAVORITE):
        lead = composed(favorite=favorite, without=without)
        output = rewrite(SONG, lead)
        likeness = pattern_similarity(lead.pitches, [FAVORITE.pitches], 4)
        return kept(output, SONG, 0) | {"clash": clash(output), "ps4": likeness}

    full = measured()
    assert measured("harmony")["clash"] > full["clash"] + 0.03
    assert measured("form")["form"] < 0.8
    waltz = analyse(songs.WALTZ).lead
    assert measured("contour", favorite=waltz)["contour"] < measured(favorite=waltz)["contour"] - 0.05
    assert measured("echo")["ps4"] < full["ps4"] - 0.2
    assert measured("lookahead")["ps4"] < full["ps4"] - 0.1


def test_a_transposed_repeat_comes_back_transposed():
    line = [60, 64, 67, 64, 65, 69, 72, 69, 67, 71, 74, 65, 64, 62, 60, 60] * 3
    song = analyse(songs.tune(line + [pitch + 2 for pitch in line], chords="C F G C " * 3 + "D G A D " * 3))
    pitches = composed(song).pitches
    assert (pitches[48:] - pitches[:48] == 2).all()
    assert pitches[:48].tolist() != line


def test_the_best_hook_comes_whole_at_least_twice():
    taste = Taste([FAVORITE])
    assert sum(quote.hook == 0 for quote in find_quotes(composed(), [FAVORITE], taste.hooks)) >= 2


def test_the_copy_limit_holds_even_when_the_input_is_the_favorite():
    def copies(lead):
        return pattern_similarity(lead.pitches, [FAVORITE.pitches], LONGEST_COPY) > 0

    song = analyse(songs.FAVORITE)
    assert copies(composed(song, without={"copy limit"}))
    assert not any(copies(composed(song, seed=seed)) for seed in range(3))


def test_overlapping_neighbours_are_never_given_one_pitch():
    notes = [(start, length + 0.1, pitch) for start, length, pitch in songs.line(LINE[:-1] * 3)]
    song = analyse(songs.song(songs.track(notes, "Melody")))
    drone = analyse(songs.tune([60, 60, 60, 62, 62, 64, 64, 64, 67, 67, 65, 65] * 2)).lead
    assert (np.diff(composed(song, drone).pitches) != 0).all()
    assert (np.diff(composed(analyse(songs.tune(LINE[:-1] * 3)), drone).pitches) == 0).any()
