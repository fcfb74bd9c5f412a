import runpy
from pathlib import Path

import numpy as np
import pytest

from upmt_hf import demo
from upmt_hf.errors import SongError
from upmt_hf.formats.reading import read_song
from upmt_hf.music.analysis import analyse
from upmt_hf.theory.chords import CHORD_TONES


def test_the_packaged_files_are_what_the_script_builds():
    built = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "build_demo.py"))["build"]()
    assert built == {path: path.read_bytes() for path in demo.SONG.parent.iterdir()}


def test_there_are_twenty_songs_and_half_are_calm():
    calm = [entry.calm for entry in demo.CATALOGUE.values()]
    assert len(calm) >= 20
    assert np.mean(calm) >= 0.5
    assert {"Ode to Joy", "Oh! Susanna", "Jingle Bells", "Auld Lang Syne", "Greensleeves"} <= set(demo.SONGS)


@pytest.mark.parametrize("name", demo.CATALOGUE)
def test_each_is_a_whole_song_with_words_whose_chords_fit_its_tune(name):
    analysis = analyse(name)
    song, lead = analysis.song, analysis.lead
    assert song.title == demo.CATALOGUE[name].title
    assert song.parts[analysis.melody.part].name == "MELODY"
    assert np.ptp(lead.bar_numbers) + 1 >= 24
    assert len(song.syllables) >= 0.7 * len(lead)
    assert lead.pitches[-1] % 12 == lead.key % 12
    in_chord = CHORD_TONES[lead.chords, lead.pitches % 12]
    assert np.average(in_chord, weights=lead.durations) >= 0.7  # the rest are passing notes and appoggiaturas


@pytest.mark.parametrize("name", ["amazing-grace", "Amazing Grace", "amazing_grace", Path("amazing-grace")])
def test_a_name_works_in_place_of_a_file(name):
    assert read_song(name).title == "Amazing Grace"


def test_a_file_comes_before_a_name_and_a_missing_path_is_no_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("amazing-grace").write_bytes(demo.FAVORITE.read_bytes())
    assert read_song("amazing-grace").title == "Ode to Joy"
    for missing in ("greensleeves.mid", "songs/greensleeves"):
        with pytest.raises(SongError, match="no such file"):
            read_song(missing)
