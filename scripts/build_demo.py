"""Arrange the packaged songs from `upmt_hf/formats/packaged/tunes.toml`, and write their MIDI files."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from upmt_hf.files import write_atomically
from upmt_hf.formats.accompaniment import ACOUSTIC_BASS, PIANO, voicing
from upmt_hf.formats.midi import build as midi
from upmt_hf.formats.packaged import CATALOGUE, TUNES
from upmt_hf.theory.chords import moved_symbol
from upmt_hf.theory.keys import key_sharps, parse_pitch
from upmt_hf.theory.symbols import ChordSymbol

KICK, RIM, HAT = 36, 37, 42
BREATH = midi.DIVISION // 24  # ticks between notes


class Note(NamedTuple):
    """Times are in quarter notes."""

    part: str
    start: float
    length: float
    pitch: int
    velocity: int
    syllable: str = ""


class Style(NamedTuple):
    """What is played within a bar, from each (start, length)."""

    piano: list[tuple[float, float, tuple[int, ...]]]  # with the voices of the chord, from the lowest
    bass: list[tuple[float, float]]
    drums: tuple[tuple[float, int], ...] = ()


ALL = (0, 1, 2, 3)
STYLES = {
    "broken": Style([(i / 2, 0.5, (voice,)) for i, voice in enumerate((0, 1, 2, 1) * 2)], [(0, 4)]),
    "rocking": Style([(i / 2, 0.5, (voice,)) for i, voice in enumerate((0, 1, 2) * 2)], [(0, 1.5), (1.5, 1.5)]),
    "hymn": Style([(beat, 1, ALL) for beat in range(4)], [(0, 2), (2, 2)]),
    "waltz": Style([(1, 0.8, ALL), (2, 0.8, ALL)], [(0, 3)]),
    "jig": Style([(1, 0.4, ALL), (2.5, 0.4, ALL)], [(0, 1), (1.5, 1)], ((0, KICK), (1.5, RIM))),
    "two-step": Style([(1, 0.7, ALL), (3, 0.7, ALL)], [(0, 1.5), (2, 1.5)], ((1, HAT), (3, HAT))),
    "dance": Style(
        [(0, 0.9, ALL), (1, 0.5, ALL), (2, 0.9, ALL), (3, 0.5, ALL)],
        [(0, 1.5), (2, 1.5)],
        ((0, KICK), (1, RIM), (1, HAT), (2, KICK), (3, RIM), (3, HAT), (3.5, HAT)),
    ),
}


class Arrangement:
    """A bar of introduction, the sections in order, and a held last chord."""

    def __init__(self, tune: dict[str, Any]) -> None:
        self.tune = tune
        self.bar = 4 * tune["metre"][0] / tune["metre"][1]
        self.sharps = key_sharps(tune["transpose"] % 12)
        self.notes: list[Note] = []
        self.chords: dict[float, str] = {}
        self.time = 0.0
        self.markers: list[tuple[int, str]] = []
        home = tune[tune["form"][-1]]["chords"].split()[-1]
        self._accompany([home], STYLES[tune[tune["form"][0]]["style"]])
        sung: Counter[str] = Counter()
        for name in tune["form"]:
            section = tune[name]
            if name == "chorus" and tune.get("known_by_chorus"):
                self.markers.append((ticks(self.time), "Chorus"))
            self._sing(section, section["words"][sung[name] % len(section["words"])])
            sung[name] += 1
            for bar in section["chords"].split("|"):
                self._accompany(bar.split(), STYLES[section["style"]])
        self._accompany([home], Style([(0, self.bar, ALL)], [(0, self.bar)]))

    def _sing(self, section: dict[str, Any], words: str) -> None:
        """A section's melody, whose first full bar begins now."""
        bars = [list(self._tokens(bar)) for bar in section["melody"].split("|")]
        lengths = [sum(length for _, length in bar) for bar in bars]
        has_pickup = lengths[0] < self.bar
        if set(lengths[1:-1]) != {self.bar} or len(bars) - has_pickup != len(section["chords"].split("|")):
            raise ValueError(f"{self.tune['title']}: the bars do not add up, or do not match the chords: {lengths}")
        notes: list[Note] = []
        start = self.time - lengths[0] * has_pickup
        for name, length in chain(*bars):
            if name == "~":
                notes[-1] = notes[-1]._replace(length=notes[-1].length + length)
            else:
                pitch = parse_pitch(name) + self.tune["transpose"]
                notes.append(Note(midi.MELODY, start, length, pitch, 88 if start % self.bar else 96))
            start += length
        syllables = [
            "" if text == "_" else text + " " * (not dash) for text, dash in re.findall(r"([^\s-]+)(-?)", words)
        ]
        if len(syllables) != len(notes):
            raise ValueError(f"{self.tune['title']}: {len(syllables)} syllables for {len(notes)} notes: {words}")
        self.notes += [note._replace(syllable=syllable) for note, syllable in zip(notes, syllables, strict=True)]

    def _tokens(self, bar: str) -> Iterator[tuple[str, float]]:
        for name, _, length in (token.partition(":") for token in bar.split()):
            yield name, float(length or 1) * self.tune.get("unit", 1)

    def _accompany(self, names: list[str], style: Style) -> None:
        """One bar of piano, bass and drums."""
        share = self.bar / len(names)
        symbols = [moved_symbol(name, self.tune["transpose"], self.sharps) for name in names]
        changes = [place * share for place, symbol in enumerate(symbols) if [symbol] != symbols[place - 1 : place]]
        self.chords |= {self.time + at: symbols[int(at / share)] for at in changes}
        voicings = [voicing(chord) for chord in map(ChordSymbol.parse, symbols) if chord]
        for at, length, voices in style.piano:
            if at < self.bar:
                pitches = [pitch for voice, pitch in enumerate(voicings[int(at / share)][1]) if voice in voices]
                self.notes += [Note("Piano", self.time + at, length, pitch, 58 if at % 1 else 66) for pitch in pitches]
        for at, length in style.bass:
            cuts = [at, *(change for change in changes if at < change < at + length), min(at + length, self.bar)]
            for since, until in pairwise(cuts):
                root = voicings[int(since / share)][0]
                alternates = at and style.drums and len(names) == 1  # a lively bass swings to the fifth
                self.notes.append(Note("Bass", self.time + since, until - since, root - 5 * bool(alternates), 80))
        self.notes += [Note("Drums", self.time + at, 0.25, key, 64) for at, key in style.drums]
        self.time += self.bar

    def to_midi(self) -> bytes:
        """A file with one named track for each part."""
        players = []
        for part, program in (
            (midi.MELODY, self.tune["program"]),
            ("Piano", PIANO),
            ("Bass", ACOUSTIC_BASS),
            ("Drums", 0),
        ):
            notes = [note for note in self.notes if note.part == part]
            rows = [(ticks(n.start), ticks(n.start + n.length) - BREATH, n.pitch, n.velocity) for n in notes]
            syllables = [(ticks(note.start), note.syllable) for note in notes if note.syllable]
            players += [midi.Player(part, rows, program, part == "Drums", syllables)] if notes else []
        symbols = [(ticks(time), symbol) for time, symbol in self.chords.items()]
        return midi.build(
            players,
            title=self.tune["title"],
            tempos=[(0, self.tune["tempo"])],
            metres=[(0, *self.tune["metre"])],
            keys=[(0, self.sharps, self.tune.get("minor", False))],
            markers=self.markers,
            chord_symbols=symbols[:1] + [row for before, row in pairwise(symbols) if row[1] != before[1]],
        )


def ticks(quarters: float) -> int:
    """A time in the file."""
    return round(quarters * midi.DIVISION)


def build() -> dict[Path, bytes]:
    """The path and content of each song."""
    tunes = tomllib.loads(TUNES.read_text(encoding="utf-8"))
    return {CATALOGUE[name].path: Arrangement(tune).to_midi() for name, tune in tunes.items()}


if __name__ == "__main__":
    for path, content in build().items():
        write_atomically(path, content)
        print(path.name)
