from tests import songs
from upmt_hf.music.analysis import analyse
from upmt_hf.music.structure.repeats import find_repeats

LINE = [60, 62, 64, 67, 65, 64, 69, 67, 72, 71, 67, 65, 62, 64, 59, 60]
OTHER = [72, 69, 74, 76, 77, 72, 70, 69]


def repeats(pitches, lengths=1):
    return find_repeats(analyse(songs.tune(pitches, lengths)).lead).tolist()


def test_a_line_that_never_returns_has_no_repeats():
    assert repeats(LINE + OTHER) == list(range(24))


def test_a_repeat_points_at_its_first_appearance():
    assert repeats(LINE + OTHER + LINE + LINE)[24:] == 2 * list(range(16))


def test_a_transposed_repeat_counts():
    assert repeats(LINE + [pitch + 2 for pitch in LINE])[16:] == list(range(16))


def test_a_varied_repeat_is_tied_except_where_it_varies():
    varied = [*LINE[:10], 69, *LINE[11:]]
    assert repeats(LINE + OTHER + varied)[24:] == [*range(10), 34, *range(11, 16)]


def test_the_same_pitches_in_a_slightly_other_rhythm_repeat():
    assert repeats(LINE + LINE, [1] * 19 + [1.5, 0.5] + [1] * 11)[16:] == list(range(16))
