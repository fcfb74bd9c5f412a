import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from upmt_hf.generation.planning.rebar import rebarred

BIRTHDAY = np.array([-12, -3, 0, 12, 24, 36, 60])  # "Hap-py birth-day to you", in 3/4


def ways(times, source, target):
    return [way.tolist() for way in rebarred(np.array(times), source, target)]


def test_the_same_metre_offers_the_rhythm_itself_first():
    assert ways(BIRTHDAY, (3, 4), (3, 4)) == [BIRTHDAY.tolist()]
    assert ways([0, 12, 18, 24], (4, 4), (4, 4)) == [[0, 12, 18, 24], [0, 24, 36, 48], [0, 6, 9, 12]]


def test_three_beats_become_four_with_the_pickup_before_the_bar_line():
    assert [-12, -3, 0, 24, 36, 48, 84] in ways(BIRTHDAY, (3, 4), (4, 4))
    assert [0, 9, 12, 24] in ways([0, 18, 24, 36], (3, 4), (4, 4))  # a dotted figure stays one


def test_four_beats_become_three_with_each_heavy_note_on_a_downbeat():
    assert [0, 24, 36, 60, 72] in ways([0, 12, 24, 36, 48], (4, 4), (3, 4))
    assert [0, 12, 24, 30, 36] in ways([0, 12, 24, 36, 48], (4, 4), (3, 4))


def test_a_jig_is_a_waltz_at_half_the_speed():
    assert ways([-6, 0, 12, 18, 36], (6, 8), (3, 4)) == [[-12, 0, 24, 36, 72]]


metres = st.sampled_from([(2, 2), (2, 4), (3, 4), (4, 4), (5, 4), (3, 8), (6, 8), (7, 8), (12, 8), (3, 2), (1, 16)])


@pytest.mark.filterwarnings("error")
@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.lists(st.integers(1, 40), min_size=2, max_size=17), st.integers(0, 30), metres, metres)
def test_any_rhythm_has_a_way_in_any_metre(gaps, pickup, source, target):
    found = ways(np.cumsum(gaps) - pickup, source, target)
    assert found
    assert all((np.diff(way[:-1]) > 0).all() for way in found)
