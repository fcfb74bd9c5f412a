import numpy as np
import pytest

from upmt_hf.music.melody.hints import DECISIVE, lyrics_weight, name_weight


@pytest.mark.parametrize(
    "name",
    [
        "Lead Vocal",
        "LeadVox_2",
        "Mélodie",
        "Horn_Melody",
        "Singstimme",
        "Soprano",
        "voz",
        "主旋律",
        "ボーカル",
        "멜로디",
        "Мелодия",
    ],
)
def test_names_of_the_melody_are_decisive(name):
    assert name_weight(name) == DECISIVE


@pytest.mark.parametrize(
    "name",
    ["", "Piano", "Lead Guitar", "Soprano Sax", "Synth Voice", "Lead 6 (voice)", "Voice Oohs", "voice_3", "Melodica"],
)
def test_names_of_instruments_say_little(name):
    assert 0 <= name_weight(name) <= 1


@pytest.mark.parametrize(
    "name", ["Backing Vocals", "Countermelody", "Vocal harmony", "Bass Lead", "副旋律", "Melodic Tom"]
)
def test_names_of_accompaniment_count_against(name):
    assert name_weight(name) < 0


def test_lyrics_favour_the_part_with_a_note_for_each_syllable():
    sung = np.cumsum(np.tile([1, 0.5, 0.5, 2], 10))
    assert lyrics_weight(sung + 0.05, sung) >= DECISIVE
    assert lyrics_weight(sung, np.arange(0, 41, 0.25)) == 0
    assert lyrics_weight(sung, np.arange(0, 41, 4.0)) == 0
    assert lyrics_weight(sung[:3], sung[:3]) == 0
