"""The planner: the opening and the last cadence are kept, hooks go where they are heard best, the rest is written."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from upmt_hf.generation.passage import Passage
from upmt_hf.generation.planning.kinship import families, find_kin
from upmt_hf.generation.planning.placer import Placer
from upmt_hf.generation.planning.places import Family, find_families
from upmt_hf.generation.scope import Scope
from upmt_hf.generation.taste import Wanted
from upmt_hf.music.lead import Lead
from upmt_hf.music.structure.hooks import SHORTEST_HOOK
from upmt_hf.options import DEFAULT_STRENGTH

LEAST_CHANGED = 0.45  # of the notes, at the default strength
_CADENCE_NOTES = 4  # of the last line, that no quote may take


def plan_passages(scope: Scope, wanted: list[Wanted]) -> list[Passage]:
    """Passages that cover the melody once, in time order."""
    lead = scope.lead
    lines = _cut(lead.line_starts, _edges(scope.free))
    groups = find_families(scope, lines)
    opening = _opening(scope, lines)
    pinned = opening | _cadence(scope, lines, len(lines[-1]))
    echoes = _with_repeats(groups, opening) & ~pinned
    repeats = _with_repeats(groups, pinned) & ~pinned

    quotes = Placer(scope, groups, vacant=scope.free & ~pinned, own=echoes)
    for each in wanted:
        quotes.add(each)
    for each in wanted:
        if each.essential and not quotes.count(each):  # a short song: only its very first and last notes are safe
            quotes.add_anywhere(each, scope.free & ~_first_notes(scope) & ~_cadence(scope, lines, _CADENCE_NOTES))

    quoted = quotes.quoted
    repeats |= _marked(len(lead), [line for line in _chorus_openings(lead, lines) if not quoted[line].any()]) & ~pinned
    rest = [line for line in _cut(lead.line_starts, _edges(scope.free) | _edges(quoted)) if not quoted[line.start]]
    rest = [line for line in rest if scope.free[line.start]]
    usual = _to_write(scope, [line for line in rest if not (pinned | repeats)[line.start]])
    # A theme is stated before it is varied, and its opening is varied last.
    daring = [line for kind in (repeats & ~echoes, echoes) for line in reversed(rest) if kind[line.start]]
    chosen = _by_strength(scope, quotes.passages + usual, [Passage.of("write", lead, line) for line in daring])
    return _completed(scope, chosen)


def _edges(marked: np.ndarray) -> np.ndarray:
    return np.append(True, marked[1:] != marked[:-1])


def _cut(line_starts: np.ndarray, more_starts: np.ndarray) -> list[range]:
    starts = np.flatnonzero(line_starts | more_starts).tolist()
    return [range(*span) for span in pairwise([*starts, len(line_starts)])]


def _marked(length: int, spans: list[range]) -> np.ndarray:
    marked = np.zeros(length, bool)
    for span in spans:
        marked[span.start : span.stop] = True
    return marked


def _opening(scope: Scope, lines: list[range]) -> np.ndarray:
    """The lines that the song is known by: its first, and the first of the first verse that returns."""
    lead = scope.lead
    labels = [section.label for section in lead.sections]
    returning = [
        notes.start
        for section, notes in zip(lead.sections, lead.section_notes, strict=True)
        if labels.count(section.label) > 1 and not section.chorus
    ]
    starts = [] if scope.options.bars or scope.options.events == ("duration",) else [0, *returning[:1]]
    known = [line for line in lines for start in starts if start <= line.start < start + SHORTEST_HOOK]
    return _marked(len(lead), known)


def _chorus_openings(lead: Lead, lines: list[range]) -> list[range]:
    """The lines that a listener waits for, and that should be one song's or the other's."""
    starts = {notes.start for section, notes in zip(lead.sections, lead.section_notes, strict=True) if section.chorus}
    return [line for line in lines if line.start in starts]


def _first_notes(scope: Scope) -> np.ndarray:
    return _marked(len(scope.lead), [] if scope.options.bars else [range(min(SHORTEST_HOOK, len(scope.lead) // 4))])


def _cadence(scope: Scope, lines: list[range], notes: int) -> np.ndarray:
    """The end of the last line; only the last note, if the user has chosen the bars."""
    return _marked(len(scope.lead), [lines[-1][-1 if scope.options.bars else -notes :]])


def _with_repeats(groups: list[Family], marked: np.ndarray) -> np.ndarray:
    alike = (family for family in groups if any(marked[place.line.start] for place in family.places))
    return _marked(len(marked), [place.line for family in alike for place in family.places])


def _to_write(scope: Scope, lines: list[range]) -> list[Passage]:
    """Passages for some lines, repeats together, and those that the song reaches last first."""
    groups = families(find_kin(scope.lead, scope.twins, lines))
    return [Passage.of("write", scope.lead, lines[index]) for family in reversed(groups) for index in family]


def _by_strength(scope: Scope, usual: list[Passage], daring: list[Passage]) -> list[Passage]:
    """The changes to make. Each step of strength adds a line; past the default, repeats of kept lines go too.

    A strophic song is little but such repeats, so there the default already varies some of them.
    """
    options = scope.options
    changed = np.cumsum([sum(len(each.replaces) for each in usual), *(len(each.replaces) for each in daring)])
    needed = int(np.searchsorted(changed, LEAST_CHANGED * scope.free.sum()))
    usual, daring = usual + daring[:needed], daring[needed:]
    count = math.ceil(len(usual) * min(options.strength / DEFAULT_STRENGTH, 1))
    return usual[:count] + daring[: math.ceil(len(daring) * options.daring)]


def _completed(scope: Scope, changes: list[Passage]) -> list[Passage]:
    """The changes with the lines between them, which are kept unless a singer could not reach them."""
    lead = scope.lead
    changed = _marked(len(lead), [passage.replaces for passage in changes])
    others = [line for line in _cut(lead.line_starts, _edges(scope.free) | _edges(changed)) if not changed[line.start]]
    kept = [Passage.of("keep", lead, line) for line in others]
    stuck = scope.unreachable & scope.free
    kept = [replace(each, role="write") if stuck[each.replaces].any() else each for each in kept]
    return sorted(changes + kept, key=lambda passage: passage.replaces.start)
