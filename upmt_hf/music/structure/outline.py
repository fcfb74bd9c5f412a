"""A melody's lines and sections, found together."""

from dataclasses import replace

import numpy as np

from upmt_hf.music.lead import Lead, Section
from upmt_hf.music.structure.form import find_phrases


def outlined(lead: Lead) -> Lead:
    """The Lead with its lines and sections found afresh."""
    line_starts = np.zeros(len(lead), bool)
    line_starts[[phrase.start for phrase in find_phrases(lead)]] = True
    first, last = lead.bars.index(lead.onsets[[0, -1]])
    first += lead.bars.first == 0 and first == 0 < last
    edges = [
        *lead.bars.starts[first : max(last - 3, first + 1) : 8].tolist(),
        int(lead.onsets[-1] + lead.durations[-1]),
    ]
    sections = [Section(*edges[n : n + 2], "AB"[n % 2], n % 2 == 1) for n in range(len(edges) - 1)]
    lead = replace(lead, line_starts=line_starts, sections=tuple(sections))
    return replace(lead, sections=tuple(s for s, notes in zip(sections, lead.section_notes, strict=True) if notes))
