"""The letter and accidental of each note of a sheet, from its place on the line of fifths (`theory.spelling`)."""

from typing import NamedTuple

import numpy as np

from upmt_hf.theory.spelling import note_at, place_from, place_of, signature_alter
from upmt_hf.theory.symbols import ChordSymbol

_FLATTEST, _SHARPEST = place_of("Fb"), place_of("B#")  # beyond them lie double accidentals
_SCALE = range(-1, 6)  # a key signature's notes, in fifths above its major tonic
_CHROMATIC = {False: -4, True: -3}  # the flattest note that is usual in a major and in a minor key, likewise
_RAISED, _LOWERED = 6, -6  # the flattest of the five raised notes, and of the five lowered ones
_CHORD_TONES = {False: -6, True: -3}  # the flattest tone above a chord's root, by whether the chord is augmented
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


def spell(
    pitches: np.ndarray, sharps: np.ndarray, minor: np.ndarray, chords: list[ChordSymbol | None]
) -> list[Spelling]:
    """Spell each note for its key signature; outside it, for its chord, or else for the semitone that it leads to."""
    steps = np.append(np.diff(pitches), 0).tolist()
    notes = zip(pitches.tolist(), steps, sharps.tolist(), minor.tolist(), chords, strict=True)
    return [_spelling(note[0], _fifths(*note)) for note in notes]


def _fifths(pitch: int, step: int, sharps: int, minor: bool, chord: ChordSymbol | None) -> int:
    usual = place_from(sharps + _CHROMATIC[minor], pitch)
    if usual - sharps in _SCALE:
        return usual
    if chord and pitch % 12 in chord.pitch_classes:
        place = place_from(place_of(chord.root) + _CHORD_TONES[chord.kind.startswith("aug")], pitch)
    elif step == 1:
        place = place_from(sharps + _RAISED, pitch)
    elif step == -1 and usual - sharps != _RAISED and not minor:  # the raised fourth stays so, as do minor's own notes
        place = place_from(sharps + _LOWERED, pitch)
    else:
        place = usual
    return place + 12 * (place < _FLATTEST) - 12 * (place > _SHARPEST)


def _spelling(pitch: int, fifths: int) -> Spelling:
    letter, alter = note_at(fifths)
    return Spelling(letter, alter, (pitch - alter) // 12 - 1)
