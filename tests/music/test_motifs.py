from tests import songs
from upmt_hf.music.analysis import analyse
from upmt_hf.music.structure.hooks import LONGEST_COPY, bar_span, find_hooks, find_quotes, hook_in_bars

HOOK = [67, 72, 72, 71, 69, 67, 64, 65]
VERSES = [[60, 62, 64, 60, 65, 64, 62, 59], [57, 60, 59, 62, 60, 64, 57, 55], [64, 59, 60, 57, 62, 55, 59, 60]]
BREATH = [1] * 7 + [5]  # three bars a phrase


def lead_of(*phrases, lengths=BREATH):
    return analyse(songs.tune([pitch for phrase in phrases for pitch in phrase], lengths)).lead


def test_the_phrase_that_returns_most_is_the_best_hook():
    lead = lead_of(VERSES[0], HOOK, VERSES[0], HOOK, VERSES[1], HOOK, VERSES[2], HOOK)
    best, second, *_ = find_hooks(lead)
    assert lead.pitches[best.notes].tolist() == HOOK
    assert best.places == (8, 24, 40, 56)
    assert lead.pitches[second.notes].tolist() == VERSES[0]


def test_where_nothing_returns_the_opening_phrase_is_the_hook():
    assert find_hooks(lead_of(*VERSES, HOOK))[0].notes == range(8)


def test_a_drone_is_no_hook_however_often_it_comes():
    lead = lead_of(*[[60] * 8] * 4, HOOK, VERSES[0], HOOK)
    assert lead.pitches[find_hooks(lead)[0].notes].tolist() == HOOK


def test_named_bars_become_a_hook_within_the_copy_limit():
    lead = lead_of(*VERSES, HOOK)
    assert hook_in_bars(lead, 4, 6).notes == range(8, 16)
    assert len(hook_in_bars(lead, 1, 12).notes) == LONGEST_COPY
    assert hook_in_bars(lead, 40, 44) is None


def test_quotes_name_both_places_in_any_key_and_tell_the_rhythm():
    favorite = lead_of(VERSES[0], HOOK, VERSES[1], HOOK)
    hooks = [find_hooks(favorite, 1)]
    up = [pitch + 2 for pitch in HOOK]
    hook, passage = find_quotes(lead_of(VERSES[2], up, [84, 50, 81, 52, 80, 54, 77, 50], VERSES[1]), [favorite], hooks)
    assert (hook.hook, hook.bars, hook.in_rhythm) == (0, (4, 5), True)
    assert hook.source_bars == bar_span(favorite, hooks[0][0].notes)
    assert (passage.hook, passage.source_bars, passage.bars) == (None, (7, 8), (10, 11))
    assert not find_quotes(lead_of(VERSES[2], up, lengths=[1.5, 0.5]), [favorite], hooks)[0].in_rhythm
