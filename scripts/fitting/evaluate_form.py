"""Print how well sections, hooks, chords and keys agree with people's: evaluate_form.py CORPUS_DIR LABELS_DIR.

Each figure is a mean over the labelled pop songs of one split. `docs/form.md` defines them.
"""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer
from labelled import POP, Piece, choruses, read_pieces, returning

from upmt_hf.music.lead import Lead, Section
from upmt_hf.music.structure.hooks import find_hooks
from upmt_hf.theory.chords import NO_CHORD, triad
from upmt_hf.theory.keys import relative_major
from upmt_hf.theory.metre import STEPS

TWO_BEATS = 2 * STEPS
_LONGEST_PICKUP = 3 * STEPS


def f_measure(found: list[int], true: list[int], tolerance: int) -> float:
    """Of two lists of steps whose entries lie more than twice the tolerance apart."""
    close = np.abs(np.subtract.outer(found, true)) <= tolerance
    return 2 * min(close.any(axis=0).sum(), close.any(axis=1).sum()) / (len(found) + len(true))


def first_notes(lead: Lead, sections: list[Section]) -> set[int]:
    """The first note of each section, and that of its pickup: the one that follows the longest gap."""
    waits = np.rint(np.diff(lead.onsets, prepend=-np.inf) * 4 / STEPS)
    notes = set()
    for section in sections:
        earliest, first = np.searchsorted(lead.onsets, [section.start - _LONGEST_PICKUP, section.start - STEPS // 2])
        notes |= {first, max(range(earliest, first + 1), key=lambda note: (waits[note], note))}
    return notes


def figures(piece: Piece) -> dict[str, float]:
    """One song's figures, as far as it has labels."""
    lead, found = piece.lead, {}
    if piece.readings:
        starts, hook = [section.start for section in lead.sections], find_hooks(lead)[0]
        for name, tolerance in (("within two beats", TWO_BEATS), ("exact", 0)):
            agreements = (f_measure(starts, [each.start for each in true], tolerance) for true in piece.readings)
            found[f"section starts {name}, F-measure"] = max(agreements)
        repeated = [each for true in piece.readings for kin in returning(lead, true) for each in kin]
        highest = [each for true in piece.readings for each in choruses(lead, true)]
        found["best hook opens a section that returns"] = hook.notes.start in first_notes(lead, repeated)
        found["best hook opens the chorus"] = hook.notes.start in first_notes(lead, highest)
        found["best hook's downbeat starts a section"] = hook.downbeat in [each.start for each in repeated]
    if piece.harmony:
        true = replace(lead, harmony=piece.harmony).chords
        found["chord under a note, a seventh aside"] = np.mean((triad(lead.chords) == triad(true))[true != NO_CHORD])
    if piece.tonality:
        true = piece.tonality.at(lead.onsets)
        found["key signature"] = np.mean(relative_major(lead.keys) == relative_major(true))
        found["key, major or minor too"] = np.mean(lead.keys == true)
    return found


def report(pieces: list[Piece]) -> None:
    """Print each figure's mean, and the number of songs."""
    columns = defaultdict(list)
    for piece in pieces:
        for name, value in figures(piece).items():
            columns[name].append(value)
    for name, values in columns.items():
        print(f"{np.mean(values):.3f}  {name} ({len(values)} songs)")


def main(corpus: Path, labels: Path, split: str = "test") -> None:
    """Analyse one split's pop songs as a user's files are analysed."""
    report(read_pieces(corpus, labels, split, [POP]))


if __name__ == "__main__":
    typer.run(main)
