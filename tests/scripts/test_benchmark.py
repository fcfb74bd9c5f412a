import sys

import numpy as np
import pytest
from benchmark import at_least, at_most, report
from benchmarks.bench import Bench, execute, lengthened, peak_gigabytes

from tests import songs
from upmt_hf import UPMTPipeline, demo
from upmt_hf.errors import OptionError, UPMTError
from upmt_hf.music.analysis import analyse


@pytest.fixture
def bench(pairs_file, pipe, tmp_path):
    bench = Bench(pairs_file.with_name("liked.mid"), [demo.SONG], tmp_path, tmp_path, 1)
    bench.pipe = UPMTPipeline(pipe.base, dtype="float32")
    return bench


def test_the_loops_that_are_compared_give_the_same_melody(bench):
    assert "100% of notes agree" in list(report(bench, ["loop"]))[-1]


def test_an_unknown_part_is_refused(bench):
    with pytest.raises(OptionError, match="baseline"):
        list(report(bench, ["fast"]))


def test_a_missed_target_is_shown_as_missed():
    assert [at_least("", 10, fast, 50).markdown().endswith("| yes |") for fast in (0.1, 0.3)] == [True, False]
    assert [at_most("", time, 1, 2.5).met for time in (2, 3)] == [True, False]


def test_a_longer_song_keeps_its_rhythm_but_does_not_repeat_itself():
    song = analyse(songs.FAVORITE)
    long = analyse(lengthened(song, 3)).lead
    onsets, pitches = long.onsets.reshape(3, -1), long.pitches.reshape(3, -1)
    assert (np.diff(onsets) == np.diff(song.lead.onsets)).all()
    assert len(np.unique(pitches, axis=0)) == 3


def test_peak_memory_is_the_commands_own():
    assert 0.05 < peak_gigabytes(sys.executable, "-c", "b'x' * 50_000_000") < 0.1


def test_a_command_that_fails_is_not_timed():
    with pytest.raises(UPMTError, match="status 1"):
        execute(sys.executable, "-c", "raise SystemExit(1)")
