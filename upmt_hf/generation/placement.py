"""Planning where the favorite's hooks go, when the input keeps its rhythm."""

import numpy as np

from upmt_hf.generation.draft import Draft
from upmt_hf.generation.prompt import PITCHES
from upmt_hf.generation.rules import FORBIDDEN, CopyLimit
from upmt_hf.generation.taste import Passage
from upmt_hf.music.lead import Lead
from upmt_hf.music.structure.form import pauses, windows
from upmt_hf.music.structure.hooks import rhythm_agreement

PLANNED_SHARE = 0.3  # of the notes; the search finds further quotes by itself
GOOD_FIT, BEARABLE_FIT = 0.5, -8.0  # nats a note: for any hook, and for the best one's first two appearances
NOTES_PER_APPEARANCE = 100  # a hook that comes more often than this wears out
MOST_TRIES = 200


def place_hooks(
    draft: Draft, hooks: list[Passage], by_pitch: np.ndarray, by_step: np.ndarray, favorites: list[Lead]
) -> Draft:
    """Settle the notes that quote hooks whole: the essential ones twice, then each in turn while it fits well.

    Args:
        draft: The melody.
        hooks: In order of preference.
        by_pitch: (notes, 128) scores, pooled over repeats.
        by_step: (notes, 255) scores by interval.
        favorites: For the copy limit.
    """
    options = [_ranked_places(draft, hook, by_pitch, by_step) for hook in hooks]
    too_long = CopyLimit.hashes(favorites)
    budget = draft.settled.sum() + PLANNED_SHARE * (~draft.settled).sum()
    heard = [0] * len(hooks)
    essential = [index for index, hook in enumerate(hooks) if hook.essential]
    rounds = -(-len(draft.lead) // NOTES_PER_APPEARANCE) + 1
    for turn, index in enumerate(2 * essential + rounds * list(range(len(hooks)))):
        needed = turn < 2 * len(essential)
        if heard[index] >= (2 if needed else rounds + 1) or (not needed and draft.settled.sum() >= budget):
            continue
        while options[index] and options[index][-1][0] >= (BEARABLE_FIT if needed else GOOD_FIT):
            _, start, pitch = options[index].pop()
            notes = start + np.arange(len(hooks[index].lead))
            if placed := _tried(draft, notes, pitch + hooks[index].shape, by_step, too_long):
                heard[index] += int((windows(draft.roots, len(notes)) == draft.roots[notes]).all(axis=1).sum())
                draft = placed
                break
    return draft


def _ranked_places(
    draft: Draft, hook: Passage, by_pitch: np.ndarray, by_step: np.ndarray
) -> list[tuple[float, int, int]]:
    """(fit a note, first note, first pitch) of the best places for a hook, best last."""
    lead, length = draft.lead, len(hook.lead)
    count = len(lead) - length + 1
    if count < 1:
        return []
    fit = sum(by_pitch[k : k + count].take(PITCHES + rise, 1, mode="clip") for k, rise in enumerate(hook.shape))
    fit = fit + 4 * hook.on_own_degrees(lead.keys[:count])[:, PITCHES % 12]
    steps = sum(by_step[k + 1 : k + 1 + count, step + 127] for k, step in enumerate(np.diff(hook.shape)))
    paused = np.minimum(pauses(lead), 1.5)
    rhythm = rhythm_agreement(windows(lead.gaps[:-1], length - 1), hook.lead.gaps[:-1]) / (length - 1)
    roots = windows(draft.roots, length)
    place = (
        0.6 * steps
        + 12 * rhythm**2
        + 6 * np.append(True, draft.ends_phrase)[:count]
        + 2 * np.minimum(paused[length - 1 :], 1)
        - 8 * np.maximum(windows(paused[:-1], length - 1) - hook.pauses[:-1] - 0.3, 0).sum(axis=1)
        - 0.6 * np.abs(windows(lead.accents, length) - hook.lead.accents).sum(axis=1)
        - 1.5 * np.count_nonzero(np.diff(windows(draft.appearances, length)), axis=1)  # a repeat would cut it off
    )
    usable = ~windows(draft.settled, length).any(axis=1) & (np.diff(np.sort(roots)) > 0).all(axis=1)
    fit = np.where(usable.reshape(-1, 1), fit + place[:, None], -np.inf).round(3).ravel() / length
    bearable = np.flatnonzero(fit >= BEARABLE_FIT)
    best = bearable[np.argsort(-fit[bearable], kind="stable")][: MOST_TRIES + count][::-1]
    return list(zip(fit[best].tolist(), (best // 128).tolist(), (best % 128).tolist(), strict=True))


def _tried(
    draft: Draft, notes: np.ndarray, pitches: np.ndarray, by_step: np.ndarray, too_long: np.ndarray
) -> Draft | None:
    """The draft with a quote in it; None if the place is taken, joins a settled note badly or copies too much."""
    if draft.settled[notes].any():
        return None
    placed = draft.settle(notes, pitches)
    new = placed.settled & ~draft.settled
    touched = np.flatnonzero(placed.settled[1:] & placed.settled[:-1] & (new[1:] | new[:-1]))
    scores = by_step[touched + 1, np.diff(placed.lead.pitches)[touched].clip(-127, 127) + 127]
    joins = new[touched] != new[touched + 1]
    if (scores < FORBIDDEN / 2).any() or (scores[joins] < -6).any() or CopyLimit.broken(placed, new, too_long):
        return None
    return placed
