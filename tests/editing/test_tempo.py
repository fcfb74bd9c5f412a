import io

import mido
import numpy as np
import pytest

from tests.songs import SONG, line, song, track
from upmt_hf.editing.tempo import at_tempo, no_faster_than, parse_tempo
from upmt_hf.errors import OptionError
from upmt_hf.music.analysis import analyse

SCALE = line([72, 74, 76, 77, 79, 81, 83, 84] * 2)
FASTER_END = song(track(SCALE, "Melody", extra=[(12, mido.MetaMessage("set_tempo", tempo=400_000))]), tempo=100)


def played(analysis):
    return mido.MidiFile(file=io.BytesIO(analysis.song.file.raw))


def tempos(analysis):
    return [round(mido.tempo2bpm(message.tempo), 2) for message in played(analysis) if message.type == "set_tempo"]


@pytest.mark.parametrize(("asked", "expected"), [("72", [72, 108]), (72, [72, 108]), ("80%", [80, 120])])
def test_the_main_tempo_is_set_and_changes_keep_their_proportion(asked, expected):
    slower = at_tempo(analyse(FASTER_END), parse_tempo(asked))
    assert tempos(slower) == expected
    assert slower.lead.tempos[0] == pytest.approx(expected[0], rel=0.1)
    assert sum(old != new for old, new in zip(FASTER_END, slower.song.file.raw, strict=True)) <= 6


def test_a_file_with_no_tempo_or_in_smpte_time_is_slowed_too():
    plain = song(track(SCALE, "Melody"), tempo=None, division=500)
    smpte = plain[:12] + bytes([256 - 25, 40]) + plain[14:]  # 1,000 ticks a second, as at the default tempo
    for data in (plain, smpte):
        assert played(at_tempo(analyse(data), parse_tempo("60"))).length == pytest.approx(16)


def test_free_playing_is_set_by_the_beat_that_is_heard():
    notes = analyse(SONG).song.notes[["start", "end", "pitch"]].tolist()
    stretch = 120 / 97 / 480  # played at 97 into a sequencer left at 120
    recorded = analyse(song(track([(start * stretch, (end - start) * stretch, key) for start, end, key in notes])))
    for slowed in (at_tempo(recorded, parse_tempo("72")), no_faster_than(recorded, 72)):
        assert played(slowed).length == pytest.approx(max(end for _, end, _ in notes) / 480 * 60 / 72, rel=0.01)


def test_a_limit_holds_every_stretch_and_leaves_a_slow_song_alone():
    assert tempos(no_faster_than(analyse(FASTER_END), 72)) == [72, 72]
    assert no_faster_than(analyse(FASTER_END), 160).song.file.raw == FASTER_END


@pytest.mark.parametrize("asked", ["fast", "0", "-72", "900", "5%", "", np.nan])
def test_a_bad_tempo_says_what_is_allowed(asked):
    with pytest.raises(OptionError, match="20 to 300 beats a minute, or 25% to 400%"):
        parse_tempo(asked)
