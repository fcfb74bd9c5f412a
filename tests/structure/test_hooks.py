import pytest

from tests import songs
from upmt_hf.music.analysis import analyse
from upmt_hf.music.structure.hooks import LONGEST_COPY, bar_span, find_hooks, find_quotes, hook_in_notes
from upmt_hf.music.words import joined

HOOK = [67, 72, 72, 71, 69, 67, 64, 65]
VERSES = [[60, 62, 64, 60, 65, 64, 62, 59], [57, 60, 59, 62, 60, 64, 57, 55], [64, 59, 60, 57, 62, 55, 59, 60]]
BREATH = [1] * 7 + [5]  # three bars a phrase


def lead_of(*phrases, lengths=BREATH):
    return analyse(songs.tune([pitch for phrase in phrases for pitch in phrase], lengths)).lead


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("ode-to-joy", "Joyful, joyful, we adore thee, God of glory, Lord of love;"),
        ("amazing-grace", "Amazing grace, how sweet the sound"),
        ("twinkle-twinkle", "Twinkle, twinkle, little star, how I wonder what you are!"),
        ("daisy-bell", "Daisy, Daisy, give me your answer, do!"),
        ("happy-birthday", "Happy birthday to you, happy birthday to you,"),
        ("jingle-bells", "Oh, jingle bells, jingle bells, jingle all the way!"),
        ("home-on-the-range", "Home, home on the range, where the deer and the antelope play,"),
        ("greensleeves", "Alas, my love, you do me wrong"),
        ("drink-to-me-only", "Drink to me only with thine eyes,"),
    ],
)
def test_the_best_hook_is_the_line_that_one_hums(name, words):
    song = analyse(name)
    assert joined(song.words, find_hooks(song.lead)[0].notes) == words


def test_a_hook_knows_its_places_and_is_not_listed_twice():
    hooks = find_hooks(lead_of(HOOK, VERSES[0], HOOK, VERSES[1], HOOK))
    assert hooks[0].places == (0, 16, 32)
    assert sorted(hook.notes.start for hook in hooks) == [0, 8, 24]


def test_where_nothing_returns_the_opening_phrase_is_the_hook():
    assert find_hooks(lead_of(*VERSES, HOOK))[0].notes == range(8)


def test_a_drone_is_no_hook_however_often_it_comes():
    lead = lead_of(*[[60] * 8] * 4, HOOK, VERSES[0], HOOK)
    assert lead.pitches[find_hooks(lead)[0].notes].tolist() == HOOK


def test_named_bars_become_a_hook_within_the_copy_limit():
    lead = lead_of(*VERSES, HOOK)
    assert hook_in_notes(lead, range(8, 16)).notes == range(8, 16)
    assert len(hook_in_notes(lead, range(len(lead))).notes) == LONGEST_COPY


def test_quotes_name_both_places_in_any_key_and_tell_the_rhythm():
    favorite = lead_of(VERSES[0], HOOK, VERSES[1], HOOK)
    hooks = [[hook_in_notes(favorite, range(8, 16))]]
    up = [pitch + 2 for pitch in HOOK]
    hook, passage = find_quotes(lead_of(VERSES[2], up, [84, 50, 81, 52, 80, 54, 77, 50], VERSES[1]), [favorite], hooks)
    assert (hook.hook, hook.bars, hook.in_rhythm) == (0, (4, 5), True)
    assert hook.source_bars == bar_span(favorite, hooks[0][0].notes)
    assert (passage.hook, passage.source_bars, passage.bars) == (None, (7, 8), (10, 11))
    assert not find_quotes(lead_of(VERSES[2], up, lengths=[1.5, 0.5]), [favorite], hooks)[0].in_rhythm
