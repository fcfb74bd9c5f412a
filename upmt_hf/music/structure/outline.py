"""A melody's lines and sections, found together."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from upmt_hf.music.lead import Lead, Section
from upmt_hf.music.structure.lines import breaths, find_lines, opening_notes
from upmt_hf.theory.metre import bar_length


def outlined(lead: Lead, words: Sequence[str] = ()) -> Lead:
    """The Lead with its lines and sections found afresh."""
    first, last = lead.bars.index(lead.onsets[[0, -1]])
    first += lead.bars.first == 0 and first == 0 < last
    starts = lead.bars.starts[first : max(last - 3, first + 1) : 8]
    edges = [*starts.tolist(), int(lead.onsets[-1] + lead.durations[-1])]
    sections = [Section(*edges[n : n + 2], "AB"[n % 2], n % 2 == 1) for n in range(len(edges) - 1)]
    bar, clarity = bar_length(lead.metre), breaths(lead, words)
    openings = np.unique(np.append(0, opening_notes(lead, starts[1:], clarity, bar)))
    line_starts = find_lines(lead, clarity, openings[openings < len(lead)], bar)
    lead = replace(lead, line_starts=line_starts, sections=tuple(sections))
    return replace(lead, sections=tuple(s for s, notes in zip(sections, lead.section_notes, strict=True) if notes))
