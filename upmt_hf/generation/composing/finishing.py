"""From the model's rows to passages, and the last things that only the whole melody shows."""

from dataclasses import replace

import numpy as np

from upmt_hf.generation.composing.briefs import Appearance, Brief
from upmt_hf.generation.constraints.patterns import Patterns
from upmt_hf.generation.passage import Passage, joined, output_notes
from upmt_hf.generation.scope import Scope
from upmt_hf.music.lead import Lead
from upmt_hf.theory.indexing import nearest
from upmt_hf.theory.keys import playable, scale

_NEAR = np.array([-2, 2, -1, 1, -3, 3, -4, 4, -5, 5])  # semitones, by preference
_ROLES = ("write", "keep", "quote")  # by how readily they give up a note


def written(
    scope: Scope, passages: list[Passage], briefs: list[Brief], rows: list[tuple[np.ndarray, np.ndarray]]
) -> list[Passage]:
    """The passages with each row's (onsets, pitches) wherever its line appears."""
    passages = list(passages)
    for brief, (onsets, pitches) in zip(briefs, rows, strict=True):
        for here in brief.appearances:
            passages[here.passage] = _at(scope, passages[here.passage], here, onsets, pitches)
    return passages


def _at(scope: Scope, own: Passage, here: Appearance, times: np.ndarray, tune: np.ndarray) -> Passage:
    onsets, pitches, events = times + here.start, playable(tune - here.shift), scope.options.events
    if "position" not in events:
        return replace(own, pitches=pitches[nearest(onsets, own.onsets)])
    # A repeat may lack the pickup, or reach its last note a little sooner or later.
    inside = (onsets >= own.onsets[0]) & (onsets < own.onsets[-1])
    inside[-1] = True
    onsets, pitches = np.append(onsets[inside][:-1], own.onsets[-1]), pitches[inside]
    if "pitch" not in events:
        pitches = own.pitches[np.searchsorted(own.onsets, onsets, side="right") - 1]
    durations = np.append(np.diff(onsets), own.durations[-1])
    return replace(own, onsets=onsets, durations=durations, pitches=pitches).with_notes_for(
        scope.syllables(own.replaces)
    )


def with_borrowed_lengths(
    scope: Scope, passages: list[Passage], favorites: list[Lead], seed: tuple[int, ...]
) -> list[Passage]:
    """Changed notes with the favorites' lengths: the more room a note has in its song, the longer the one it gets."""
    lead = scope.lead
    order = np.lexsort((np.random.default_rng(seed).random(len(lead)), lead.gaps))
    lengths = np.empty(len(lead), int)
    theirs = np.concatenate([favorite.durations for favorite in favorites])
    lengths[order] = np.quantile(theirs, (np.arange(len(lead)) + 0.5) / len(lead), method="nearest")
    lengths = np.minimum(lengths, lead.gaps)
    lengths[-1] = lead.durations[-1]
    changed = (each.role != "keep" and scope.free[each.replaces.start] for each in passages)
    return [replace(each, durations=lengths[each.replaces]) if next(changed) else each for each in passages]


def within_copy_limit(scope: Scope, passages: list[Passage], steps: Patterns) -> list[Passage]:
    """The passages with one note moved wherever lines, by meeting, copy a favorite for longer than the limit."""
    spans, lead = output_notes(passages), joined(scope.lead, passages)
    lengths = [len(passage) for passage in passages]
    roles = np.repeat([passage.role for passage in passages], lengths)
    movable = np.repeat([scope.free[passage.replaces.start] for passage in passages], lengths)
    movable[-1] = False
    pitches = lead.pitches.copy()

    def reluctance(note: int) -> tuple[int, int]:
        """A written note goes before a kept one, and a short before a long; of a quote, only the last will do."""
        return _ROLES.index(roles[note]), -note if roles[note] == "quote" else lead.durations[note]

    for copied in steps.overlong_copies(pitches):
        if (roles[copied] == "keep").all() or not movable[copied].any():
            continue  # the two songs are alike here by themselves
        ends = [note for note in copied if roles[note] != "quote" or lead.line_starts[(note + 1) % len(lead)]]
        note = min((note for note in ends if movable[note]), key=reluctance, default=copied[-2])
        for pitch in _neighbours(scope, lead, note):
            pitches[note] = pitch
            if not any(steps.overlong_copies(pitches[copied.start : copied.stop])):
                break
    return [
        replace(each, pitches=pitches[notes.start : notes.stop]) for each, notes in zip(passages, spans, strict=True)
    ]


def _neighbours(scope: Scope, lead: Lead, note: int) -> np.ndarray:
    """Other pitches for a note: first those in range, of those the ones that suit key and chord, then the nearest."""
    onset, pitches = lead.onsets[note : note + 1], playable(lead.pitches[note] + _NEAR)
    friction = scope.fit.friction(onset, onset + lead.durations[note])[0] + ~scale(lead.tonality.at(onset))[0]
    return pitches[np.lexsort((friction[pitches % 12], ~np.isin(pitches, scope.compass)))]
