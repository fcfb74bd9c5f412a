"""Chord symbols in full, with their extensions and bass, in the terms of MusicXML's <harmony>."""

import re
from dataclasses import dataclass
from typing import NamedTuple, Self

from upmt_hf.theory.chords import NO_CHORD, chord_symbol, parse_chord
from upmt_hf.theory.spelling import SIGNS, semitones_above_c

# MusicXML's name for each kind of chord, its usual suffix, and its tones in semitones above the root.
KINDS = {
    "major": ("", (0, 4, 7)),
    "minor": ("m", (0, 3, 7)),
    "augmented": ("aug", (0, 4, 8)),
    "diminished": ("dim", (0, 3, 6)),
    "dominant": ("7", (0, 4, 7, 10)),
    "major-seventh": ("maj7", (0, 4, 7, 11)),
    "minor-seventh": ("m7", (0, 3, 7, 10)),
    "diminished-seventh": ("dim7", (0, 3, 6, 9)),
    "augmented-seventh": ("aug7", (0, 4, 8, 10)),
    "half-diminished": ("m7b5", (0, 3, 6, 10)),
    "major-minor": ("m(maj7)", (0, 3, 7, 11)),
    "major-sixth": ("6", (0, 4, 7, 9)),
    "minor-sixth": ("m6", (0, 3, 7, 9)),
    "dominant-ninth": ("9", (0, 4, 7, 10, 14)),
    "major-ninth": ("maj9", (0, 4, 7, 11, 14)),
    "minor-ninth": ("m9", (0, 3, 7, 10, 14)),
    "dominant-11th": ("11", (0, 7, 10, 14, 17)),
    "major-11th": ("maj11", (0, 7, 11, 14, 17)),
    "minor-11th": ("m11", (0, 3, 7, 10, 17)),
    "dominant-13th": ("13", (0, 4, 10, 21)),
    "major-13th": ("maj13", (0, 4, 11, 21)),
    "minor-13th": ("m13", (0, 3, 10, 21)),
    "suspended-second": ("sus2", (0, 2, 7)),
    "suspended-fourth": ("sus4", (0, 5, 7)),
    "power": ("5", (0, 7)),
}

_KIND_OF = {suffix: kind for kind, (suffix, _) in KINDS.items()}
_DEGREES = {2: 2, 4: 5, 5: 7, 6: 9, 7: 10, 9: 14, 11: 17, 13: 21}  # semitones, as in a dominant chord
_NOTE = r"[A-G][#b]{0,2}"
_DEGREE = re.compile(r"(?:add|(?=[#b]))([#b]?)(11|13|[245679])")
_SYMBOL = re.compile(rf"({_NOTE})(.*?)(?:/({_NOTE}))?")
_SUFFIX = re.compile(rf"(.*?)((?:[(,]?{_DEGREE.pattern}\)?)*)")
_ASCII_SIGNS = str.maketrans("♭♯", "b#")
_LONGEST_SYMBOL = 32
_ALTERS = {sign: alter for alter, sign in SIGNS.items()}


class Degree(NamedTuple):
    """A tone that is added to a chord or altered in it, such as (9, -1) for a flat ninth."""

    number: int
    alter: int


# Suffixes that MusicXML has no kind for.
_COMPOSITES: dict[str, tuple[str, tuple[Degree, ...]]] = {
    "7sus4": ("suspended-fourth", (Degree(7, 0),)),
    "6/9": ("major-sixth", (Degree(9, 0),)),
}
_COMPOSITE_OF = {parts: suffix for suffix, parts in _COMPOSITES.items()}


@dataclass(frozen=True)
class ChordSymbol:
    """A chord as a lead sheet gives it. `root` and `bass` are names such as "Bb"; `kind` is a key of `KINDS`."""

    root: str
    kind: str = "major"
    degrees: tuple[Degree, ...] = ()
    bass: str = ""

    @classmethod
    def parse(cls, symbol: str) -> Self | None:
        """Read "F#m7(b9)/A". An unusual suffix gives the nearest plain chord; "N.C." and other text give None."""
        code = parse_chord(symbol) if len(symbol) <= _LONGEST_SYMBOL else None
        found = _SYMBOL.fullmatch(symbol.strip().translate(_ASCII_SIGNS))
        if code is None or code == NO_CHORD or not found:
            return None
        root, suffix, bass = found.groups("")
        suffix = re.sub("sus$", "sus4", suffix)
        if suffix in _KIND_OF:
            return cls(root, _KIND_OF[suffix], (), bass)
        if suffix in _COMPOSITES:
            return cls(root, *_COMPOSITES[suffix], bass)
        stem, added, *_ = _SUFFIX.fullmatch(suffix).groups()  # type: ignore[union-attr]  # it matches any text
        degrees = tuple(Degree(int(number), _ALTERS[sign]) for sign, number in _DEGREE.findall(added))
        plain_suffix = chord_symbol(code - code % 12).removeprefix("C")
        return cls(root, _KIND_OF.get(stem) or _KIND_OF[plain_suffix], degrees, bass)

    def __str__(self) -> str:
        degrees = [degree for degree in self.degrees if degree.number in _DEGREES and degree.alter in SIGNS]
        added = ",".join(f"{SIGNS[alter] or 'add'}{number}" for number, alter in degrees)
        suffix = _COMPOSITE_OF.get((self.kind, self.degrees)) or KINDS[self.kind][0] + (f"({added})" if added else "")
        return self.root + suffix + (f"/{self.bass}" if self.bass else "")

    @property
    def pitch_classes(self) -> list[int]:
        """Its tones from the root up, without the bass."""
        tones = set(KINDS[self.kind][1])
        for number, alter in self.degrees:
            if number in _DEGREES:
                tones = tones - {_DEGREES[number]} | {_DEGREES[number] + alter}
        return list(dict.fromkeys((semitones_above_c(self.root) + tone) % 12 for tone in sorted(tones)))
