import numpy as np

from tests import songs
from upmt_hf.generation.paper import EventLearning, SongTemplate, plan_paper, signature_pattern
from upmt_hf.model.remi import remi
from upmt_hf.music.analysis import analyse

SONG, FAVORITE = analyse(songs.SONG).lead, analyse(songs.FAVORITE).lead
ZERO = remi()["Pitch_0"]


def forced(history, pattern=(60, 62, 62, 67)):
    token = EventLearning(SongTemplate(SONG), ZERO + np.array(pattern)).forced(ZERO + np.array(history))
    return None if token is None else token - ZERO


def test_the_signature_pattern_repeats_and_is_shortened_until_one_does():
    assert signature_pattern(np.array([1, 2, 4, 9, 1, 2, 4, 7, 7, 7, 7, 7, 7])).tolist() == [1, 2, 4]
    assert not len(signature_pattern(np.array([5, 5, 5, 5, 6])))


def test_a_matching_step_brings_the_rest_of_the_pattern_once():
    assert forced([70, 71]) is None
    assert forced([70, 72]) == 72
    assert forced([70, 72, 72]) == 77
    assert forced([70, 72, 72, 77]) is None
    assert forced([70, 72, 72, 77, 79]) == 79


def test_a_step_inside_the_pattern_does_not_start_it_again():
    assert forced([70, 72, 74], pattern=(60, 62, 64, 59)) == 69


def test_a_pattern_starts_only_where_all_of_it_fits():
    assert forced([120, 122]) == 122
    assert forced([121, 123]) is None


def test_only_the_selected_event_changes(tiny_base):
    for event, changed in (("pitch", "pitches"), ("duration", "durations")):
        (lead,) = plan_paper(SONG, [FAVORITE], (event,)).run(tiny_base.model)
        differing = [f for f in ("onsets", "durations", "pitches") if (getattr(lead, f) != getattr(SONG, f)).any()]
        assert differing == [changed]
    (lead,) = plan_paper(SONG, [FAVORITE], ("position",)).run(tiny_base.model)
    assert (np.diff(lead.onsets) > 0).all()
    assert not np.isin(lead.onsets, SONG.onsets).all()
