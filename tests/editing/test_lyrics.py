from dataclasses import replace

import mido
import numpy as np
import pytest

from tests.editing.melodies import check, made_up, with_lines
from tests.songs import line, song, track
from upmt_hf.editing.rewrite import rewrite
from upmt_hf.music.analysis import analyse

PITCHES = [60, 64, 62, 67, 65, 69]
NOTES = [note for start in range(4, 36, 8) for note in line(PITCHES, 1, start)]
WORDS = [f"{verse}{syllable} " for verse in "abcd" for syllable in range(6)]


def sung(kind="lyrics", early=0.0):
    header = [(0, mido.MetaMessage("text", text="@KMIDI KARAOKE FILE"))] if kind == "text" else []
    events = [(at - early, mido.MetaMessage(kind, text=word)) for (at, _, _), word in zip(NOTES, WORDS, strict=True)]
    source = analyse(song(track(NOTES, "MELODY"), track(name="Words", extra=header + events)))
    return replace(source, lead=replace(source.lead, line_starts=np.arange(24) % 6 == 0))


def second_line_as(source, steps):
    onsets = 144 + np.array(steps)
    return rewrite(
        source, with_lines(source.lead, {1: (onsets, np.diff(onsets, append=onsets[-1] + 3), onsets % 5 + 70)})
    )


@pytest.mark.parametrize("kind", ["lyrics", "text"])
@pytest.mark.parametrize("steps", [[0, 3, 6, 9, 12, 15], [-18, -12, -6, 0, 6, 12], [54, 60, 66, 72, 84, 90]])
def test_syllables_move_to_their_lines_notes_and_the_others_stay(kind, steps):
    source = sung(kind, early=0.1)
    output = second_line_as(source, steps)
    assert output.words == WORDS
    assert [tick for tick, _ in output.song.syllables[6:12]] == [40 * (144 + step) for step in steps]
    assert (
        output.song.syllables[:6] + output.song.syllables[12:] == source.song.syllables[:6] + source.song.syllables[12:]
    )


def test_extra_notes_are_melismas_off_the_beat():
    words = second_line_as(sung(), [0, 6, 12, 24, 33, 36, 48, 60]).words
    assert words[6:14] == ["b0 ", "", "b1 ", "b2 ", "", "b3 ", "b4 ", "b5 "]


def test_a_line_starts_with_a_syllable():
    assert second_line_as(sung(), [-6, 0, 12, 24, 36, 48, 60]).words[6] == "b0 "


def test_too_few_notes_lose_no_word():
    assert "".join(second_line_as(sung(), [0, 18, 42]).words) == "".join(WORDS)


@pytest.mark.parametrize("name", ["amazing-grace", "danny-boy", "daisy-bell"])
@pytest.mark.parametrize("seed", range(3))
def test_every_syllable_of_a_real_song_keeps_a_note_in_its_own_line(name, seed):
    source = analyse(name)
    lead = made_up(source, seed, share=0.8)
    output = rewrite(source, lead)
    check(source, lead, output)
    before, after = (
        ["".join(each.words[note] for note in notes) for notes in each.lead.lines] for each in (source, output)
    )
    assert after == before
