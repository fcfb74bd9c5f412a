import numpy as np
import pytest

from upmt_hf.music.lead import Bars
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


@pytest.mark.parametrize("seed", range(5))
def test_an_overlay_changes_its_span_and_nothing_else(seed):
    random, steps = np.random.default_rng(seed), np.arange(-5, 70)
    under, over = (Timeline.of(np.sort(random.integers(5, 60, 8)), random.integers(4, size=8)) for _ in range(2))
    start, end = np.sort(random.integers(60, size=2))
    expected = np.where((steps >= start) & (steps < end), over.at(steps), under.at(steps))
    assert under.overlaid(over, start, end).at(steps).tolist() == expected.tolist()
