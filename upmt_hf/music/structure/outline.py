"""A melody's lines and sections, found together."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from upmt_hf.music.lead import Lead, Section
from upmt_hf.music.structure.chorus import find_chorus
from upmt_hf.music.structure.cues import Beats, Cues, beats_of, hear_cues
from upmt_hf.music.structure.lines import breaths, find_lines, opening_notes
from upmt_hf.music.structure.repeats import windows
from upmt_hf.music.structure.sections import section_letters, section_starts
from upmt_hf.theory.chroma import NO_NOTES, Notes
from upmt_hf.theory.indexing import latest
from upmt_hf.theory.metre import STEPS, bar_length

_WRITTEN_BARS = 2.0  # times as much evidence is needed for another downbeat than the file's
_CLEAR_BREATH = 1.8
_FRAGMENT = 4  # notes; no section starts so near a clear breath without one of its own


def outlined(lead: Lead, backing: Notes = NO_NOTES, words: Sequence[str] = (), marks: Sequence[int] = ()) -> Lead:
    """The Lead with its lines and sections found afresh. The other arguments are evidence that it can do without.

    Args:
        lead: The melody, chords, keys and bars.
        backing: The accompaniment.
        words: The syllable of each note.
        marks: The steps of markers that name a chorus.
    """
    beats, bar, clarity = beats_of(lead), bar_length(lead.metre), breaths(lead, words)
    cues = hear_cues(lead, beats, backing)
    is_pop = bool(cues.pop.mean() > 0.5)
    if not is_pop:
        cues = _on_one_beat(lead, beats, cues)
    starts = section_starts(cues, beats, *latest(beats.steps, lead.onsets[[0, -1]]).tolist())

    openings = np.append(0, opening_notes(lead, beats.steps[starts[1:]], clarity))
    kept = _is_entered(lead, beats.steps[starts], openings, clarity)
    starts, openings = starts[kept], openings[kept]
    steps = beats.steps[starts]
    line_starts = find_lines(lead, clarity, openings, steps, square=not is_pop)

    ends = _ends(lead, steps, openings, bar)
    letters = section_letters(beats, starts, np.maximum(np.searchsorted(beats.steps, ends), starts + 1))
    sections = tuple(map(Section, steps.tolist(), ends.tolist(), letters))
    lead = replace(lead, line_starts=line_starts, sections=sections)
    chorus = find_chorus(lead, cues.chorus[starts], is_pop, words, marks)
    return replace(lead, sections=tuple(replace(each, chorus=each.label == chorus) for each in sections))


def _on_one_beat(lead: Lead, beats: Beats, cues: Cues) -> Cues:
    """The cues on the likeliest beat of the bar only. Written music has its bar lines all right or all equally out."""
    place = np.maximum(beats.steps - lead.bars.starts[lead.bars.index(beats.steps)], 0)
    places, kind = np.unique(place, return_inverse=True)
    is_downbeat = kind == (np.bincount(kind, cues.bar) * np.where(places == 0, _WRITTEN_BARS, 1)).argmax()
    return cues._replace(bar=is_downbeat.astype(float), section=cues.section * is_downbeat)


def _is_entered(lead: Lead, steps: np.ndarray, openings: np.ndarray, clarity: np.ndarray) -> np.ndarray:
    """True for the first section, and for the others in which a line starts within two bars."""
    notes = openings.clip(max=len(lead) - 1)
    is_soon = (lead.onsets[notes] - steps < 2 * bar_length(lead.metre)) & (np.diff(notes, prepend=0) > 0)
    nearby = windows(np.pad(clarity, _FRAGMENT), 2 * _FRAGMENT + 1)[notes].max(axis=1)
    breaks_a_line = (clarity[notes] < 0) & (nearby > _CLEAR_BREATH)
    return np.append(True, (is_soon & ~breaks_a_line & (openings < len(lead)))[1:])


def _ends(lead: Lead, steps: np.ndarray, openings: np.ndarray, bar: int) -> np.ndarray:
    """A section lasts until the next starts or, before an interlude, to the end of its last note's bar."""
    last = np.append(openings[1:], len(lead)) - 1
    silent_from = lead.onsets[last] + np.maximum(lead.durations[last] - STEPS // 2, 1)
    ends = steps + np.maximum(-((steps - silent_from) // bar), 1) * bar
    ends[:-1] = np.where(steps[1:] - ends[:-1] <= 2 * bar, steps[1:], ends[:-1])
    return ends
