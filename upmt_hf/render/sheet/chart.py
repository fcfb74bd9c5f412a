"""What a lead sheet shows of a song, in written time: its measures, and all that stands above and below them."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from upmt_hf.music.analysis import Analysis
from upmt_hf.music.lead import Lead
from upmt_hf.music.words import has_spaces
from upmt_hf.render.sheet.measures import Measure, lay_measures
from upmt_hf.render.sheet.spelling import Spelling, spell
from upmt_hf.render.sheet.timing import EIGHTH, STEP
from upmt_hf.theory.chords import chord_symbol
from upmt_hf.theory.indexing import latest
from upmt_hf.theory.keys import KEYS, is_minor, key_sharps
from upmt_hf.theory.symbols import ChordSymbol

_TEMPO_CHANGE = 0.1  # a smaller share is rubato, and gets no mark


class Bracket(NamedTuple):
    """A named bracket over some of the melody's notes, given as indices into the Lead."""

    notes: range
    label: str


class Syllable(NamedTuple):
    """A syllable, and its place in its word as MusicXML names it: single, begin, middle or end."""

    text: str
    place: str


@dataclass(frozen=True)
class Chart:
    """A song as it is written down. Lists of notes follow the Lead, and mappings go by a measure's index.

    Attributes:
        keys: The sharps, and whether the key is minor, from each measure where they change.
        tempos: Quarter notes a minute, likewise.
        sections: The rehearsal mark of each measure that opens a section.
        chords: Each measure's symbols, by divisions from its start. None is "no chord".
        height: The melody's middle pitch.
    """

    measures: list[Measure]
    spellings: list[Spelling]
    syllables: list[Syllable | None]
    brackets: list[Bracket]
    keys: dict[int, tuple[int, bool]]
    tempos: dict[int, int]
    sections: dict[int, str]
    chords: list[dict[int, ChordSymbol | None]]
    height: int


def draw_up(analysis: Analysis, brackets: Sequence[Bracket]) -> Chart:
    """The chart of a song's melody."""
    lead = analysis.lead
    measures = lay_measures(lead)
    starts = np.array([measure.start for measure in measures])

    def measure_at(steps: np.ndarray | int) -> np.ndarray:
        return latest(starts, steps * STEP)

    keys = lead.tonality.at(np.maximum(starts // STEP, lead.onsets[0]))
    sharps = _signatures(analysis)
    times, chords = _chords(analysis, sharps)
    of_notes = keys[measure_at(lead.onsets)]
    under_notes = [chords[index] for index in latest(times, lead.onsets * STEP)]
    sections = {int(measure_at(each.start)): each.label + " (chorus)" * each.chorus for each in lead.sections}
    return Chart(
        measures,
        spell(lead.pitches, sharps[of_notes], is_minor(of_notes), under_notes),
        _syllables(analysis.words),
        [bracket for bracket in brackets if bracket.notes],
        {index: (int(sharps[keys[index]]), bool(is_minor(keys[index]))) for index in _changes(sharps[keys])},
        _tempos(lead, measure_at(lead.onsets)),
        sections if len(sections) > 1 else {},
        _chords_by_measure(measures, times, chords, sections),
        int(np.median(lead.pitches)),
    )


def _changes(values: np.ndarray) -> list[int]:
    return np.flatnonzero(np.append(True, np.diff(values) != 0)).tolist()


def _signatures(analysis: Analysis) -> np.ndarray:
    """The sharps of each of the 24 keys. Between F sharp and G flat, and the like, the file's own signature decides."""
    chosen = {sharps % 12: sharps for _, sharps in analysis.song.key_signatures}
    return np.array([chosen.get(key_sharps(key) % 12, key_sharps(key)) for key in KEYS.tolist()])


def _chords(analysis: Analysis, sharps: np.ndarray) -> tuple[np.ndarray, list[ChordSymbol | None]]:
    """When each chord starts, from before the song. Written symbols say more than heard chords, so they come first."""
    lead = analysis.lead
    if written := analysis.song.chord_symbols:
        steps, symbols = analysis.grid.steps(np.array([tick for tick, _ in written])), [text for _, text in written]
    else:
        steps = lead.harmony.starts
        symbols = list(map(chord_symbol, lead.harmony.values, sharps[lead.tonality.at(steps)]))
    times = np.rint(steps * STEP / EIGHTH).astype(int) * EIGHTH
    return np.append(np.iinfo(int).min, times), [None, *map(ChordSymbol.parse, symbols)]


def _chords_by_measure(
    measures: list[Measure], times: np.ndarray, chords: list[ChordSymbol | None], sections: dict[int, str]
) -> list[dict[int, ChordSymbol | None]]:
    """Each change of chord, and the chord that a section opens on even if it is no change."""
    found: list[dict[int, ChordSymbol | None]] = []
    shown = None
    for index, measure in enumerate(measures):
        start, end = measure.start + measure.figures[0].start, measure.start + measure.figures[-1].end
        within = range(np.searchsorted(times, start, side="right") - 1, np.searchsorted(times, end))
        shown = None if index in sections else shown
        found.append({})
        for time, chord in {max(int(times[each]), start): chords[each] for each in within}.items():
            if chord != shown:
                found[-1][time - measure.start] = shown = chord
    return found


def _tempos(lead: Lead, measures: np.ndarray) -> dict[int, int]:
    """One mark for each stretch of about the same tempo, given the measure of each note."""
    stretches = [0]
    for note in _changes(lead.tempos):
        if abs(lead.tempos[note] / lead.tempos[stretches[-1]] - 1) > _TEMPO_CHANGE:
            stretches.append(note)
    places = [0, *measures[stretches[1:]].tolist()]
    medians = [round(np.median(tempos)) for tempos in np.split(lead.tempos, stretches[1:])]
    return dict(zip(places, medians, strict=True))


def _syllables(words: Sequence[str]) -> list[Syllable | None]:
    """Files tell where words end by hyphens within them or by spaces between them, or else not at all."""
    sung = [note for note, word in enumerate(words) if word.strip(" -")]
    spaced = has_spaces([words[note] for note in sung])
    found: list[Syllable | None] = [None] * len(words)
    joined_before = False
    for note, following in zip(sung, [*(words[note] for note in sung[1:]), " "], strict=False):
        word = words[note]
        runs_on = spaced and not word.endswith(" ") and not following.startswith(" ") and _is_alphabetic(word)
        joined = word.rstrip().endswith("-") or following.startswith("-") or runs_on
        found[note] = Syllable(word.strip(" -"), (("single", "begin"), ("end", "middle"))[joined_before][joined])
        joined_before = joined
    return found


def _is_alphabetic(word: str) -> bool:
    """Chinese and Japanese have no spaces between words, and take no hyphens either."""
    return unicodedata.east_asian_width(word[-1]) != "W"
