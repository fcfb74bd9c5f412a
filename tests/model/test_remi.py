import re

import pytest

from tests import songs
from upmt_hf.model.remi import remi
from upmt_hf.music.analysis import analyse

LINE = [60, 62, 64, 67, 65, 64, 69, 67, 72, 71, 67, 65, 62, 64, 48, 84]


def tokens(song):
    return [remi().tokens[each] for each in remi().encode_lead(analyse(song).lead)]


def test_the_first_notes_by_hand():
    assert " ".join(tokens(songs.SONG)[:13]) == (
        "BOS_None Bar_None TimeSig_4/4 Position_0 Tempo_112 Chord_G:maj Velocity_95 Duration_12 Pitch_71 "
        "Position_12 Velocity_95 Duration_6 Pitch_67"
    )


@pytest.mark.parametrize("metre", [(2, 2), (3, 4), (7, 8), (9, 8), (7, 4), (5, 16), (13, 4), (1, 1)])
@pytest.mark.parametrize("lengths", [1, [1 / 3, 2 / 3, 0.25, 0.75, 20]])
def test_one_note_is_one_group_in_any_metre(metre, lengths):
    found = tokens(songs.tune(LINE, lengths, metre=metre))
    kinds = " ".join(token.split("_")[0] for token in found) + " "
    assert re.fullmatch(r"BOS ((Bar TimeSig )*Position (Tempo )?(Chord )?Velocity Duration Pitch )+", kinds)
    assert [int(token[6:]) for token in found if token.startswith("Pitch")] == LINE


def test_a_long_silence_costs_few_tokens():
    assert tokens(songs.tune(LINE, start=800)).count("Bar_None") == tokens(songs.tune(LINE)).count("Bar_None") == 4
