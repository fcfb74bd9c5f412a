import io

import mido
import numpy as np

from tests.songs import line, song, strum, track
from upmt_hf.editing.calm import calmed
from upmt_hf.music.analysis import analyse
from upmt_hf.render.audio import render_audio

TRUMPET, FLUTE, OVERDRIVEN_GUITAR, NYLON_GUITAR, GUNSHOT = 56, 73, 29, 24, 127
PITCHES = [72, 74, 76, 79, 77, 76, 74, 72] * 4


def volume(channel, value, at=0):
    return at, mido.Message("control_change", channel=channel, control=7, value=value)


# A soft half and a loud one.
ROCK = song(
    track(line(PITCHES[:16]), "Melody", program=TRUMPET, velocity=50)
    + track(line(PITCHES[16:], start=16), velocity=127),
    track(strum("C F C G " * 2), "Guitar", 1, OVERDRIVEN_GUITAR, 120, extra=[volume(1, 40), volume(1, 127, at=16)]),
    track(line([36, 38] * 16), "Drums", channel=9),
    track(line([60] * 4, 8), "Effects", 2, GUNSHOT),
    track(strum("Db " * 8), "Muted", 3, extra=[volume(3, 0)]),
    tempo=160,
)


def test_a_calm_song_is_slow_and_soft_with_the_same_tune_and_chords():
    before = analyse(ROCK)
    after = calmed(before)
    messages = list(mido.MidiFile(file=io.BytesIO(after.song.file.raw)))
    presses = [message for message in messages if message.type == "note_on"]
    assert {message.channel for message in presses} == {0, 1}
    assert max(message.velocity for message in presses) < 90
    assert [round(mido.tempo2bpm(message.tempo)) for message in messages if message.type == "set_tempo"] == [72]
    assert [message.program for message in messages if message.type == "program_change"][:2] == [FLUTE, NYLON_GUITAR]
    assert after.song.notes["pitch"][after.melody.notes].tolist() == PITCHES
    assert set(after.lead.tempos) == {72}
    guitars = [each.song.notes[each.song.notes["part"] == 1][["start", "end", "pitch"]] for each in (before, after)]
    assert guitars[0].tolist() == guitars[1].tolist()


def test_a_calm_song_is_about_as_loud_throughout(monkeypatch):
    def swell(analysis):
        soft, loud = np.array_split(render_audio(analysis).samples, 2)
        return 20 * np.log10(loud.std() / soft.std())

    monkeypatch.setenv("UPMT_SOUNDFONT", "built-in")
    assert swell(calmed(analyse(ROCK))) < 3 < 5 < swell(analyse(ROCK))
