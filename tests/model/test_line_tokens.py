import numpy as np

from tests import songs
from upmt_hf.model.line_tokens import chosen_places, encode_line, model_shift
from upmt_hf.model.remi import remi
from upmt_hf.music.analysis import analyse

LEAD = analyse(songs.SONG).lead


def in_model_key(lead):
    return lead.transposed(model_shift(lead))


def test_a_line_by_hand():
    ids = encode_line(in_model_key(LEAD), range(4, 7))  # D5 | B4 A4, over G and then E minor
    assert " ".join(remi().tokens[each] for each in ids) == (
        "SEP_None TimeSig_4/4 Tempo_112 Pitch_76 Pitch_76 Pitch_74 Chord_C:maj Chord_C:maj Chord_A:min Chord_A:min "
        "Chord_A:min Chord_A:min "
        "Duration_18 Position_36 Duration_12 Chord_C:maj Pitch_79 "
        "Duration_6 Position_0 Duration_6 Chord_A:min Pitch_76 "
        "Bar_None Position_6 Duration_6 Chord_A:min Pitch_74"
    )
    assert np.flatnonzero(chosen_places(ids)).tolist() == [14, 16, 19, 21, 26]


def test_a_line_is_the_same_in_every_key_and_octave():
    lines = {encode_line(in_model_key(LEAD.transposed(shift)), range(9)).tobytes() for shift in range(-20, 20)}
    assert len(lines) == 1
