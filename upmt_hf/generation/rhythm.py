"""Rhythm mode: putting hooks into a melody in their own rhythm, in place of some of its notes."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from upmt_hf.generation.draft import Draft, first_of_kind
from upmt_hf.generation.rules import CopyLimit
from upmt_hf.generation.slots import Slots, find_slots
from upmt_hf.generation.taste import Taste
from upmt_hf.music.analysis import Analysis

QUOTED_SHARE = 0.6  # of the notes that may change
GOOD_FIT, BEARABLE_FIT = -4.0, -16.0  # nats a note: for any hook, and for the best one's first two appearances
WEAR = 25.0  # nats a note that a hook loses by the time it would fill the whole song
WIDEST_JOIN = 9  # semitones


@dataclass(frozen=True, eq=False)
class _Insert:
    """A hook in one slot and in each of that slot's repeats."""

    slots: Slots
    starts: np.ndarray
    pitches: np.ndarray  # (starts, notes)


def quote_in_rhythm(
    draft: Draft, song: Analysis, taste: Taste, compass: range, events: tuple[str, ...], seed: int, retry: int = 0
) -> Draft:
    """Replace stretches of the melody, with all their repeats, by hooks: the essential ones twice, then the best fits.

    Without "pitch" among the `events`, the input's pitches are sung in the hooks' rhythm. Each `retry` leaves more
    to chance.
    """
    choices = find_slots(draft, song, taste.passages, compass, events)
    random = np.random.default_rng(seed)
    fits = [slots.fit + random.normal(0, 0.1 + 0.3 * retry, slots.fit.shape) for slots in choices]
    essential = np.array([slots.hook.essential for slots in choices], bool)
    lengths = np.array([len(slots.hook.lead) for slots in choices])
    too_long = CopyLimit.hashes(taste.favorites)
    inserts: list[_Insert] = []
    heard: Counter = Counter()
    result = draft
    while True:
        best = np.array([fit.max() for fit in fits])
        times = np.array([heard[slots.hook] for slots in choices])
        wanted = essential & (times < 2) & (best >= BEARABLE_FIT)
        if wanted.any():
            index = int(np.where(wanted, best - 10 * times, -np.inf).argmax())
        elif (
            result.settled.sum() - draft.settled.sum() >= QUOTED_SHARE * (len(result.lead) - draft.settled.sum())
            or best.max(initial=-np.inf) < GOOD_FIT
        ):
            return result
        else:
            worn = times * lengths / len(draft.lead)
            index = int(np.where(best >= GOOD_FIT, best - WEAR * worn, -np.inf).argmax())
        slots = choices[index]
        start, level = np.unravel_index(fits[index].argmax(), fits[index].shape)
        fits[index][start, level] = -np.inf
        starts = slots.repeats(int(start))
        insert = _Insert(slots, starts, slots.pitches(starts, int(level)))
        tried, new = _inserted(draft, [*inserts, insert])
        if "pitch" in events and (_joins_badly(tried, new) or CopyLimit.broken(tried, new, too_long)):
            continue
        result = tried
        inserts.append(insert)
        heard[slots.hook] += len(starts)
        for other, fit in zip(choices, fits, strict=True):
            fit[other.displaced_by(slots, starts)] = -np.inf


def _joins_badly(draft: Draft, new: np.ndarray) -> bool:
    joins = draft.settled[1:] & draft.settled[:-1] & (new[1:] != new[:-1])
    return bool((np.abs(np.diff(draft.lead.pitches))[joins] > WIDEST_JOIN).any())


def _inserted(draft: Draft, inserts: list[_Insert]) -> tuple[Draft, np.ndarray]:
    """The draft with the inserts in it, and which notes belong to the last."""
    lead = draft.lead
    kept = np.ones(len(lead), bool)
    for insert in inserts:
        for start in insert.starts:
            kept[start : insert.slots.stops[start]] = False

    def joined(own: np.ndarray, added: list[np.ndarray]) -> np.ndarray:
        return np.concatenate([own[kept], *(each.ravel() for each in added)])

    onsets = joined(lead.onsets, [insert.slots.onsets[insert.starts] for insert in inserts])
    durations = joined(lead.durations, [insert.slots.durations[insert.starts] for insert in inserts])
    pitches = joined(lead.pitches, [insert.pitches for insert in inserts])
    owners = joined(np.zeros(len(lead), int), [np.full(i.pitches.shape, n) for n, i in enumerate(inserts, 1)])
    kinds = joined(draft.roots, [np.indices(insert.pitches.shape)[1] for insert in inserts])
    order = np.argsort(onsets)
    onsets, owners = onsets[order], owners[order]
    replaced = lead[lead.sounding_at(onsets)]
    durations = np.minimum(durations[order], np.append(np.diff(onsets), durations[order][-1]))
    new_lead = replace(replaced, onsets=onsets, durations=durations, pitches=pitches[order])
    settled = joined(draft.settled, [np.ones(insert.pitches.shape, bool) for insert in inserts])[order]
    return Draft(new_lead, first_of_kind(owners, kinds[order]), settled), owners == len(inserts)
