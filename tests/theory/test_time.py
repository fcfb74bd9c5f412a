import numpy as np
import pytest

from upmt_hf.music.lead import Bars
from upmt_hf.theory.indexing import latest, members, nearest, strictly_increasing
from upmt_hf.theory.metre import bar_length, beat_length, is_compound
from upmt_hf.theory.timeline import Timeline


@pytest.mark.parametrize(
    ("metre", "compound", "bar", "beat"),
    [((4, 4), False, 48, 12), ((3, 4), False, 36, 12), ((6, 4), True, 72, 36), ((3, 8), True, 18, 18)],
)
def test_metres(metre, compound, bar, beat):
    assert (is_compound(metre), bar_length(metre), beat_length(metre)) == (compound, bar, beat)


def test_beats_follow_each_bars_metre():
    bars = Bars(np.array([0, 36, 72]), np.array([(3, 4), (6, 8), (2, 4)]))
    assert bars.beats().tolist() == [0, 12, 24, 36, 54, 72, 84]


def test_a_timeline_keeps_only_changes_and_holds_at_both_ends():
    timeline = Timeline.of([10, 20, 30, 30], [1, 1, 2, 3])
    assert timeline.starts.tolist() == [10, 30]
    assert timeline.spans(0, 40) == [(0, 30, 1), (30, 40, 3)]


def test_places_in_times_that_are_in_order():
    starts, times = np.array([10, 20, 40]), np.array([0, 10, 29, 31, 99])
    assert latest(starts, times).tolist() == [0, 0, 1, 1, 2]
    assert nearest(starts, times).tolist() == [0, 0, 1, 2, 2]
    assert strictly_increasing(np.array([3, 3, 2, 9])).tolist() == [3, 4, 5, 9]
    assert [each.tolist() for each in members(np.array([2, 0, 1]))] == [[0, 0, 2], [0, 1, 0]]
