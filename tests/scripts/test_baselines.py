import numpy as np
import pytest
import torch
from baselines import BASELINES
from baselines.notes import notes_of
from baselines.popmag import BAR, PITCH, mumidi
from baselines.rolls import phrases_of, played, roll_of
from measures.all_tracks import overlaps

from tests import songs
from upmt_hf.music.analysis import analyse


@pytest.fixture(scope="module")
def song():
    return analyse(songs.tune([60, 62, 64, 65, 67, 65, 64, 62] * 2, chords="C G C G"))


@pytest.fixture(scope="module")
def favorite():
    return analyse(songs.tune([78, 80, 82, 80] * 4, chords="C G C G"))


def test_a_roll_plays_back_as_itself(song):
    roll = roll_of(notes_of(song))
    assert torch.equal(roll_of(notes_of(played(roll.float(), roll, song))), roll)


def test_mumidi_has_a_step_for_each_note_and_bar(song):
    notes = notes_of(song)
    melody, backing = (mumidi(notes, range(4), is_melody)[:, 0] for is_melody in (True, False))
    assert (melody[melody >= PITCH] - PITCH).tolist() == song.lead.pitches.tolist()
    assert ((backing >= PITCH).sum(), (backing == BAR).sum()) == (len(song.backing), 4)


@pytest.mark.parametrize(("name", "effort"), [("popmag", 0.2), ("ttm", 0.5)])
def test_a_baseline_moves_toward_its_favorite(song, favorite, name, effort):
    torch.manual_seed(0)
    model = BASELINES[name](effort)
    before = [tensor.clone() for tensor in model.parameters()]
    toward, elsewhere = (model.toward(liked)(song) for liked in (favorite, song))
    assert overlaps(toward, favorite)["d_n"] > overlaps(elsewhere, favorite)["d_n"] + 0.05
    assert all(map(torch.equal, before, model.parameters()))
    if name == "popmag":
        np.testing.assert_array_equal(toward.lead.onsets, song.lead.onsets)


def test_cyclegan_learns_its_cycle_and_is_tuned_on_the_pair(song, favorite):
    torch.manual_seed(0)
    model, phrases = BASELINES["cyclegan"](effort=0.007), phrases_of(roll_of(notes_of(song))).float()

    def cycle_error():
        return (model.generators[0](model.generators[1](phrases).sigmoid()).sigmoid() - phrases).abs().mean()

    before = cycle_error()
    model.pretrain([notes_of(song), notes_of(favorite)])
    assert cycle_error() < 0.8 * before
    outputs = []
    for liked in (favorite, song):
        torch.manual_seed(0)
        outputs.append(model.toward(liked)(song).song.file.raw)
    assert outputs[0] != outputs[1]
