import numpy as np
import pytest

from tests import songs
from upmt_hf.music import metrics
from upmt_hf.music.analysis import analyse


def tune(pitches, lengths):
    return metrics.Tune(np.cumsum([0, *lengths[:-1]]), np.array(lengths), np.array(pitches))


def test_pattern_similarity_counts_windows_of_intervals_in_any_key():
    favorite = np.array([60, 62, 64, 65, 67])  # +2 +2 +1 +2
    pitches = np.array([50, 52, 54, 55, 50, 52])  # +2 +2 +1 -5 +2
    assert [metrics.pattern_similarity(pitches, [favorite], p) for p in (2, 3, 4, 9)] == [2 / 4, 1 / 3, 0, 0]


def test_overlaps_by_hand():
    scores = metrics.overlaps(tune([60, 60, 62, 76], [1, 1, 0.5, 2]), [tune([60, 62, 64, 65], [1, 0.5, 0.5, 0.5])])
    assert scores == pytest.approx({"d_p": 0.75, "d_n": 0.5, "d_d": 0.5, "d_ioi": 2 / 3})


def test_quoted_needs_a_pattern_that_the_favorite_repeats():
    hook = [60, 64, 62, 67, 65, 69, 67, 72]
    pitches = np.array([*hook, 40, 90])
    assert metrics.quoted(pitches, [np.array([*hook, 50, *hook])]) == 0.8
    assert metrics.quoted(pitches, [np.array(hook)]) == 0


def test_clash_is_the_time_spent_a_semitone_from_the_chord():
    # Over C major, F rubs against E; D and A do not.
    song = analyse(songs.tune([72, 77, 74, 81, 79, 76, 72] * 2, [1, 2, 1, 1, 1, 1, 1], chords="C C C C"))
    assert metrics.clash(song) == pytest.approx(2 / 8)


def test_form_is_the_agreement_of_repeated_passages():
    line = [60, 64, 62, 67, 65, 69, 67, 72]
    source = analyse(songs.tune([*line, 50, 52, 53, 55, *line])).lead
    assert metrics.form(source.pitches + 3, source) == 1
    assert metrics.form(np.array([*line, 50, 52, 53, 55, *line[:6], 40, 41]), source) == 6 / 8


def test_a_transposed_song_keeps_everything():
    line = [60, 64, 67, 64, 65, 69, 72, 69, 67, 71, 74, 65, 64, 62, 60, 60]
    source = analyse(songs.tune(line, chords="C F G C"))
    output = analyse(songs.tune([pitch + 2 for pitch in line], chords="D G A D"))
    assert metrics.transposition(output, source) == 2
    assert metrics.kept(output, source, 2) == {"off_key": 0, "form": 1, "contour": 1, "changed": 0}
    assert metrics.kept(output, source, 0)["changed"] == 1
    assert metrics.overlaps_by_bar(source, source) == {"d_p": 1, "d_n": 1, "d_d": 1, "d_ioi": 1}


def test_a_lone_melody_is_known_to_be_transposed_by_a_passage_that_it_kept():
    line = [60, 64, 67, 64, 65, 69, 72, 69, 67, 71, 74, 65, 64, 62, 60, 60]
    source = analyse(songs.tune(line))
    assert metrics.transposition(analyse(songs.tune([pitch + 3 for pitch in line[:9]] + line[:7])), source) == 3
    assert metrics.transposition(analyse(songs.tune(line[::-1])), source) == 0


def test_overlaps_by_bar_are_a_mean_over_the_bars_that_both_play():
    source = analyse(songs.tune([60, 64, 67, 64] * 4))
    output = analyse(songs.tune([60, 64, 67, 64, 60, 64, 62, 62, *[None] * 4, 72, 76, 79, 76]))
    overlaps = metrics.overlaps_by_bar(output, source)
    assert (overlaps["d_p"], overlaps["d_n"]) == pytest.approx((2.5 / 3, 1.5 / 3))


def test_a_favorite_of_one_note_shares_no_gaps():
    assert metrics.overlaps(tune([60, 62], [1, 1]), [tune([60], [1])])["d_ioi"] == 0
