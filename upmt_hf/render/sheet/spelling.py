"""The letter and accidental of each note. A spelling is a place on the line of fifths: F is -1, C 0 and F# 6."""

from typing import NamedTuple

import numpy as np

from upmt_hf.formats.harmony import FIFTHS, Chord, signature_alter

_FLATTEST, _SHARPEST = -8, 12  # F flat and B sharp: beyond them lie double accidentals
_SCALE = range(-1, 6)  # a key signature's notes, in fifths above its major tonic
_CHROMATIC = {False: -4, True: -3}  # the flattest note that is usual in a major and in a minor key, likewise
_RAISED, _LOWERED = 6, -6  # the flattest of the five raised notes, and of the five lowered ones
_SIGNS = {-1: "flat", 0: "natural", 1: "sharp"}


class Spelling(NamedTuple):
    """Such as ("B", -1, 4) for the B flat above middle C."""

    letter: str
    alter: int
    octave: int


class Accidentals:
    """Which notes need a sign, measure by measure. A note that the measure before had otherwise gets a reminder."""

    def __init__(self) -> None:
        self._sharps = 0
        self._marked: dict[tuple[str, int], int] = {}  # by letter and octave
        self._lately: dict[tuple[str, int], int] = {}

    def start_measure(self, sharps: int | None) -> None:
        """Pass a bar line, with a new key signature if one is given."""
        self._lately, self._marked = self._marked if sharps is None else {}, {}
        self._sharps = self._sharps if sharps is None else sharps

    def sign(self, note: Spelling, is_tied_from: bool) -> str | None:
        """MusicXML's name for the sign of the next note, if it needs one."""
        place = note.letter, note.octave
        if is_tied_from:
            self._lately[place] = note.alter
            return None
        in_force = self._marked.get(place, signature_alter(note.letter, self._sharps))
        if in_force == note.alter and (place in self._marked or self._lately.get(place, in_force) == in_force):
            return None
        self._marked[place] = note.alter
        return _SIGNS[note.alter]


def spell(pitches: np.ndarray, sharps: np.ndarray, minor: np.ndarray, chords: list[Chord | None]) -> list[Spelling]:
    """Spell each note for its key signature; outside it, for its chord, or else for the semitone that it leads to."""
    steps = np.append(np.diff(pitches), 0).tolist()
    notes = zip(pitches.tolist(), steps, sharps.tolist(), minor.tolist(), chords, strict=True)
    return [_spelling(note[0], _fifths(*note)) for note in notes]


def split_name(name: str) -> tuple[str, int]:
    """The letter and alteration of a name such as "Bb"."""
    return name[0], name.count("#") - name.count("b")


def _fifths(pitch: int, step: int, sharps: int, minor: bool, chord: Chord | None) -> int:
    usual = _from(sharps + _CHROMATIC[minor], pitch)
    if usual - sharps in _SCALE:
        return usual
    if chord and pitch % 12 in chord.pitch_classes:
        letter, alter = split_name(chord.root)
        root = FIFTHS.index(letter) - 1 + 7 * alter
        place = _from(root + (-3 if chord.kind.startswith("aug") else -6), pitch)
    elif step == 1:
        place = _from(sharps + _RAISED, pitch)
    elif step == -1 and usual - sharps != _RAISED and not minor:  # the raised fourth stays so, as do minor's own notes
        place = _from(sharps + _LOWERED, pitch)
    else:
        place = usual
    return place + 12 * (place < _FLATTEST) - 12 * (place > _SHARPEST)


def _from(flattest: int, pitch: int) -> int:
    """The pitch's place among the twelve fifths from `flattest` up."""
    return flattest + (7 * pitch - flattest) % 12


def _spelling(pitch: int, fifths: int) -> Spelling:
    alter, letter = divmod(fifths + 1, 7)
    return Spelling(FIFTHS[letter], alter, (pitch - alter) // 12 - 1)
