"""From the model's rows to passages, and the last things that only the whole melody shows."""

from dataclasses import replace

import numpy as np

from upmt_hf.generation.composing.briefs import Appearance, Brief
from upmt_hf.generation.constraints.patterns import Patterns
from upmt_hf.generation.passage import Passage, output_notes
from upmt_hf.generation.scope import Scope
from upmt_hf.music.lead import Lead
from upmt_hf.theory.keys import playable, scale

_NEAR = np.array([-2, 2, -1, 1, -3, 3, -4, 4, -5, 5])  # semitones, by preference
_RELUCTANCE = {"write": 0, "keep": 1, "quote": 2}  # to give up a note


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
        nearest = np.searchsorted((onsets[1:] + onsets[:-1]) / 2, own.onsets)
        return replace(own, pitches=pitches[nearest])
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
    spans = output_notes(passages)
    pitches = np.concatenate([passage.pitches for passage in passages])
    owners = np.repeat(np.arange(len(passages)), [len(passage) for passage in passages])
    passages = list(passages)
    for copied in steps.overlong_copies(pitches):
        if all(passages[owner].role == "keep" for owner in owners[copied]):
            continue  # the two songs are alike here by themselves
        candidates = [
            (_RELUCTANCE[passage.role], passage.durations[note - spans[owner].start] * (passage.role != "quote"), -note)
            for note in copied
            if note < len(pitches) - 1 and scope.free[(passage := passages[owner := owners[note]]).replaces.start]
        ]
        if candidates:
            note = -min(candidates)[-1]
            owner = owners[note]
            pitches[note] = _neighbour(scope, passages[owner], note - spans[owner].start)
            passages[owner] = replace(passages[owner], pitches=pitches[spans[owner]])
    return passages


def _neighbour(scope: Scope, passage: Passage, note: int) -> int:
    """The nearest other pitch that suits a note's key, range and accompaniment."""
    onset, pitches = passage.onsets[note : note + 1], passage.pitches[note] + _NEAR
    friction = scope.fit.friction(onset, onset + passage.durations[note])[0] + ~scale(scope.lead.tonality.at(onset))[0]
    return int(pitches[np.lexsort((friction[pitches % 12], ~np.isin(pitches, scope.compass)))[0]])
