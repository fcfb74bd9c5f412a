import runpy
from pathlib import Path

import numpy as np
import pytest

from upmt_hf import demo
from upmt_hf.music.analysis import analyse
from upmt_hf.music.structure.hooks import find_hooks


def test_the_packaged_files_are_what_the_script_builds():
    built = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "build_demo.py"))["build"]()
    assert built == {path: path.read_bytes() for path in demo.SONGS.values()}


@pytest.mark.parametrize("title", demo.SONGS)
def test_each_is_a_whole_song_whose_chords_fit_its_tune(title):
    analysis = analyse(demo.SONGS[title])
    lead = analysis.lead
    assert analysis.song.parts[analysis.melody.part].name == "Melody"
    assert np.ptp(lead.bar_numbers) + 1 >= 32
    assert len(find_hooks(lead)[0].places) >= 2

    onsets, _, pitches = analysis.timed(analysis.melody.notes[lead.accents == 1])
    starts, _, backing = analysis.timed(analysis.backing)
    in_chord = [
        pitch % 12 in backing[(starts >= at) & (starts < at + 2)] % 12
        for at, pitch in zip(onsets, pitches, strict=True)
    ]
    assert np.mean(in_chord) >= 0.8  # the rest are passing notes and appoggiaturas
