"""A score played into a MIDI file."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import TypeVar

from upmt_hf.errors import SongError
from upmt_hf.formats.accompaniment import PIANO, accompany
from upmt_hf.formats.midi.build import DIVISION, MELODY, Player, build
from upmt_hf.formats.score.written import Bar, Note, Score, check_size
from upmt_hf.formats.song import MAX_NOTES, MAX_QUARTERS
from upmt_hf.theory.metre import COMMON_TIME, Metre

_MELODY_VELOCITY, _OTHER_VELOCITY = 92, 68
_TEMPOS = (10, 600)  # quarter notes a minute; beyond them a mark is a slip
_WHOLE = 4 * DIVISION
_FINEST_UNIT, _MOST_UNITS = 32, 255  # of a time signature
_Value = TypeVar("_Value")


@dataclass
class _Sound:
    """A note with those that are tied to it, in ticks."""

    start: int
    end: int
    pitch: int
    syllable: str
    leads: bool  # whether it is the top note of its staff's first voice


def play(score: Score, order: Sequence[int]) -> bytes:
    """The MIDI file of a score's bars in the given order."""
    bars = [score.bars[index] for index in order]
    check_size(sum(len(bar.notes) for bar in bars), MAX_NOTES, "notes")
    check_size(math.ceil(sum(bar.length for bar in bars)), MAX_QUARTERS, "quarter notes")
    starts = [_ticks(time) for time in accumulate((bar.length for bar in bars), initial=Fraction())]
    placed = list(zip(starts, bars, strict=False))
    sounds = _sounds(placed)
    if not sounds:
        raise SongError("the score has no notes")

    lines = list(_bar_lines(placed, starts[-1]))
    chords = [(start + _ticks(time), text) for start, bar in placed for time, text in sorted(bar.chords.items())]
    chords = _changes(sorted(chords, key=lambda chord: chord[0]))
    tempos = [(start + _ticks(time), pace) for start, bar in placed for time, pace in sorted(bar.tempos.items())]
    players = list(_players(score, sounds))
    pitched = [staff for staff in sounds if not score.staves[staff].is_drum]
    if len(pitched) == 1 or all(_is_sung(sounds[staff]) for staff in pitched):  # a lead sheet
        players += accompany(chords, list(_strokes(lines, starts[-1])), starts[-1])
    return build(
        players,
        title=score.title,
        tempos=[(tick, pace) for tick, pace in tempos if _TEMPOS[0] <= pace <= _TEMPOS[1]],
        metres=[(tick, *metre) for tick, metre in _changes(lines)],
        keys=[(tick, *key) for tick, key in _changes([(start, bar.key) for start, bar in placed if bar.key])],
        chord_symbols=chords,
    )


def _ticks(quarters: Fraction) -> int:
    return round(quarters * DIVISION)


def _changes(rows: list[tuple[int, _Value]]) -> list[tuple[int, _Value]]:
    return rows[:1] + [row for before, row in pairwise(rows) if row[1] != before[1]]


def _sounds(placed: list[tuple[int, Bar]]) -> dict[int, list[_Sound]]:
    """Each staff's sounds in time order. Each time that a bar comes round, it is sung to its next verse."""
    sounds: dict[int, list[_Sound]] = defaultdict(list)
    tied: dict[tuple[int, int, int], _Sound] = {}  # by staff, pitch and end
    visits: Counter[int] = Counter()
    for bar_start, bar in placed:
        visits[id(bar)] += 1
        verses = {verse for note in bar.notes for verse in note.verses}
        verse = visits[id(bar)] if visits[id(bar)] in verses else min(verses, default=1)
        previous: Note | None = None
        for note in sorted(bar.notes, key=lambda note: (note.staff, note.start, note.voice, -note.pitch)):
            start, end = (bar_start + _ticks(time) for time in (note.start, note.start + note.length))
            if start < end and 0 <= note.pitch < 128:
                is_under = previous is not None and (previous.staff, previous.start) == (note.staff, note.start)
                leads = note.voice == 0 and not is_under
                sound = tied.pop((note.staff, note.pitch, start), None)
                if sound is None:
                    sound = _Sound(start, end, note.pitch, note.verses.get(verse, ""), leads)
                    sounds[note.staff].append(sound)
                sound.end, previous = end, note
                if note.tied:
                    tied[note.staff, note.pitch, end] = sound
    return dict(sorted(sounds.items()))


def _is_sung(sounds: list[_Sound]) -> bool:
    return any(sound.syllable for sound in sounds)


def _players(score: Score, sounds: dict[int, list[_Sound]]) -> Iterator[Player]:
    """A player for each staff. The only staff, or else the first with words, gives the melody one of its own."""
    pitched = [staff for staff in sounds if not score.staves[staff].is_drum]
    tune = next((staff for staff in pitched if len(pitched) == 1 or _is_sung(sounds[staff])), None)
    for number, others in sounds.items():
        staff = score.staves[number]
        name, program = staff.name, PIANO if staff.program is None else staff.program
        if number == tune:
            melody = [sound for sound in others if sound.leads]
            syllables = {sound.start: sound.syllable for sound in reversed(others) if sound.syllable}
            sung = [(sound.start, syllables[sound.start]) for sound in melody if sound.start in syllables]
            yield Player(MELODY, _rows(melody, _MELODY_VELOCITY), program, syllables=sung)
            name, others = "Lower voices", [sound for sound in others if not sound.leads]
        if others:
            yield Player(name, _rows(others, _OTHER_VELOCITY), program, staff.is_drum)


def _rows(sounds: list[_Sound], velocity: int) -> list[tuple[int, int, int, int]]:
    """MIDI notes. Two voices in unison are one."""
    ends = {(sound.start, sound.pitch): sound.end for sound in sorted(sounds, key=lambda sound: sound.end)}
    return [(start, end, pitch, velocity) for (start, pitch), end in sorted(ends.items())]


def _bar_lines(placed: list[tuple[int, Bar]], end: int) -> Iterator[tuple[int, Metre]]:
    """The tick and true metre of each bar. A bar that a repeat sign or a new line cuts in two is one again."""
    edges = [*(start for start, _ in placed), end]
    index = 0
    while index < len(placed):
        start, bar = placed[index]
        count, unit = bar.metre or COMMON_TIME
        full = _WHOLE * count // unit
        is_cut = index > 0 and index + 2 < len(edges) and edges[index + 2] - start == full
        index += 1 + is_cut
        length = edges[index] - start
        if length != full and (index < len(placed) or length > full):
            unit = min(max(unit, _WHOLE // math.gcd(length, _WHOLE)), _FINEST_UNIT)
            count = round(length * unit / _WHOLE)
        if 0 < count <= _MOST_UNITS and unit.bit_count() == 1:
            yield start, (count, unit)


def _strokes(lines: list[tuple[int, Metre]], end: int) -> Iterator[int]:
    """The strong beats: each bar line, and the middle of a bar of four beats."""
    for start, (count, unit) in lines:
        yield start
        if count in (4, 12) and (middle := start + _WHOLE * count // unit // 2) < end:
            yield middle
