"""Corpus pieces with people's sections, chords and keys, for fitting and evaluating the harmony and the form."""

import csv
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from upmt_hf.errors import UPMTError
from upmt_hf.music.analysis import analyse
from upmt_hf.music.lead import Lead, Section
from upmt_hf.theory.chords import CHORD_TONES, NO_CHORD
from upmt_hf.theory.chroma import Notes
from upmt_hf.theory.keys import parse_key
from upmt_hf.theory.metre import STEPS
from upmt_hf.theory.timeline import Timeline

POP = "pop909"
_EVERY = {"openscore_lieder": 5, "ceol_rince": 5}  # of these large sources, one piece in so many is enough
_CHORDS = {frozenset(np.flatnonzero(tones).tolist()): code for code, tones in reversed([*enumerate(CHORD_TONES)])}

Rows = list[dict[str, str]]


@dataclass(frozen=True)
class Piece:
    """A piece as analysed, and its labels in the Lead's steps.

    Attributes:
        path: As in the corpus's manifest.
        lead: What the product hears.
        backing: The other notes.
        readings: Each person's sections that have a melody. "X" repeats nothing.
        harmony: People's chords; `NO_CHORD` where theirs is none of ours.
        tonality: People's keys.
        sharps: The file's key signature, if it has exactly one.
    """

    path: str
    lead: Lead
    backing: Notes
    readings: list[list[Section]]
    harmony: Timeline | None
    tonality: Timeline | None
    sharps: int | None

    @property
    def source(self) -> str:
        return self.path.split("/")[0]


def read_pieces(corpus: Path, labels: Path, split: str, sources: Collection[str]) -> list[Piece]:
    """The usable pieces of one split that come from some sources."""
    sections, chords, keys = (_by_song(labels / f"{name}.csv") for name in ("sections", "chords", "keys"))
    with (corpus / "manifest.csv").open(newline="") as file:
        rows = [row for number, row in enumerate(csv.DictReader(file)) if number % _EVERY.get(row["source"], 1) == 0]
    rows = [row for row in rows if row["split"] == split and row["source"] in sources]
    pieces = []
    for row in rows:
        try:
            song = analyse(corpus / row["path"])
        except UPMTError:
            continue
        name = Path(row["path"]).stem if row["source"] == POP else ""
        origin = int(song.grid.steps(np.array(0)))
        signatures = {sharps for _, sharps in song.song.key_signatures}
        sharps = signatures.pop() if len(signatures) == 1 else None
        labelled = _readings(sections[name], origin), _harmony(chords[name], origin), _tonality(keys[name], origin)
        pieces.append(Piece(row["path"], song.lead, song.timed(song.backing), *labelled, sharps))
    return pieces


def chord_of(pitch_classes: Collection[int]) -> int:
    """The chord that has exactly these pitch classes, or `NO_CHORD`."""
    return _CHORDS.get(frozenset(pitch_classes), NO_CHORD)


def returning(lead: Lead, reading: list[Section]) -> list[list[Section]]:
    """The sections of each letter that is sung more than once."""
    letters = defaultdict(list)
    for section in reading:
        if section.label != "X" and len(_pitches(lead, [section])):
            letters[section.label].append(section)
    return [sections for sections in letters.values() if len(sections) > 1]


def choruses(lead: Lead, reading: list[Section]) -> list[Section]:
    """The sections of the highest letter that returns. People did not name the chorus, so this stands in for it."""
    return max(returning(lead, reading), key=lambda sections: _pitches(lead, sections).mean(), default=[])


def _pitches(lead: Lead, sections: list[Section]) -> np.ndarray:
    spans = np.searchsorted(lead.onsets + STEPS // 2, [(section.start, section.end) for section in sections])
    return np.concatenate([lead.pitches[first:stop] for first, stop in spans])


def _by_song(path: Path) -> dict[str, Rows]:
    rows = defaultdict(list)
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            rows[row["song"]].append(row)
    return rows


def _step(quarters: str, origin: int) -> int:
    return origin + round(float(quarters) * STEPS)


def _readings(rows: Rows, origin: int) -> list[list[Section]]:
    readings = defaultdict(list)
    for row in rows:
        if row["label"].isupper():
            readings[row["annotator"]].append(
                Section(_step(row["start"], origin), _step(row["end"], origin), row["label"])
            )
    return list(readings.values())


def _harmony(rows: Rows, origin: int) -> Timeline | None:
    changes = [(-STEPS, NO_CHORD)]
    for row in rows:
        chord = chord_of([int(each) for each in row["pitch_classes"].split()])
        changes += [(_step(row["start"], origin), chord), (_step(row["end"], origin), NO_CHORD)]
    return Timeline.of(*np.array(changes).T) if rows else None


def _tonality(rows: Rows, origin: int) -> Timeline | None:
    starts, keys = [_step(row["start"], origin) for row in rows], [parse_key(row["key"]) for row in rows]
    return Timeline.of(starts, keys) if rows else None
