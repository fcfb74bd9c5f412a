"""Rhythm mode: how well a hook, in its own rhythm, would fit at each note of a melody."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from upmt_hf.formats.midi import smf
from upmt_hf.generation.draft import Draft, first_of_kind
from upmt_hf.generation.taste import Passage
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.harmony.fit import misfit
from upmt_hf.music.lead import STEPS, Lead
from upmt_hf.music.melody.voice import nearest
from upmt_hf.music.structure.hooks import SPEEDS

EIGHTH = STEPS // 2
SWUNG_EIGHTH = 2 * STEPS // 3


@dataclass(frozen=True, eq=False)
class Slots:
    """One hook at one speed, tried at every note. Arrays are indexed by that note first.

    Attributes:
        hook: The hook.
        onsets: (notes, length) when its notes would start.
        durations: (notes, length) how long they would last.
        stops: The first note that it would not replace.
        groups: Slots that repeat each other share the first one's index; -1 where the hook cannot go.
        shapes: (notes, length) its pitches less the level.
        levels: (notes, 12) the level for each pitch class of the group's first slot.
        fit: (notes, 12) nats a note for the whole group, at its first slot; -inf elsewhere.
    """

    hook: Passage
    onsets: np.ndarray
    durations: np.ndarray
    stops: np.ndarray
    groups: np.ndarray
    shapes: np.ndarray
    levels: np.ndarray
    fit: np.ndarray

    def repeats(self, start: int) -> np.ndarray:
        """The slots of a group, leaving out any that runs into the one before."""
        starts = [start]
        for other in np.flatnonzero(self.groups == start)[1:].tolist():
            if other >= self.stops[starts[-1]] and self.onsets[other, 0] > self.onsets[starts[-1], -1] + 1:
                starts.append(other)
        return np.array(starts)

    def pitches(self, starts: np.ndarray, level: int) -> np.ndarray:
        """The hook's pitches in some slots: (starts, length)."""
        return self.levels[starts, level, None] + self.shapes[starts]

    def displaced_by(self, other: Self, starts: np.ndarray) -> np.ndarray:
        """The groups that have no room once another hook fills some of its slots."""
        notes = np.arange(len(self.stops))[:, None]
        same_notes = (notes < other.stops[starts]) & (self.stops[:, None] > starts)
        same_time = (self.onsets[:, :1] < other.onsets[starts, -1] + 3) & (
            self.onsets[:, -1:] + 3 > other.onsets[starts, 0]
        )
        return self.groups[(same_notes | same_time).any(axis=1) & (self.groups >= 0)]


def find_slots(
    draft: Draft, song: Analysis, hooks: list[Passage], compass: range, events: tuple[str, ...]
) -> list[Slots]:
    """Every hook at every speed that leaves it on the grid."""
    lead = draft.lead
    sung = len(song.song.metas(smf.LYRIC)) + len(song.song.metas(smf.TEXT)) > len(lead) / 8
    timings = [
        (hook, *_timing(draft, hook, times, speed, sung=sung, own_durations="duration" in events))
        for hook in hooks
        for speed in SPEEDS
        if (times := _in_feel(hook.lead, speed, lead)) is not None
    ]
    if not timings:
        return []
    onsets = np.concatenate([timing[1].ravel() for timing in timings])
    durations = np.concatenate([timing[2].ravel() for timing in timings])
    _, first, kind = np.unique(onsets * 2**20 + durations, return_index=True, return_inverse=True)
    costs = misfit(song, onsets[first], durations[first], np.zeros(len(first)))
    kinds = np.split(kind, np.cumsum([timing[1].size for timing in timings])[:-1])
    return [
        _scored(draft, *timing, costs[own].reshape(len(lead), -1, 12), compass if "pitch" in events else None)
        for timing, own in zip(timings, kinds, strict=True)
    ]


def _swings(lead: Lead) -> bool:
    counts = np.bincount(lead.onsets % STEPS, minlength=STEPS)
    return bool(counts[SWUNG_EIGHTH] + counts[SWUNG_EIGHTH - 1] > 2 * (counts[EIGHTH] + counts[STEPS // 3]))


def _in_feel(hook: Lead, speed: float, lead: Lead) -> np.ndarray | None:
    """The hook's onsets from its bar line, straight or swung as the input is. None if they leave the grid."""
    times = hook.onsets - hook.bars.starts[hook.bars.index(hook.onsets[0])]
    if _swings(hook) and not (speed == 1 and _swings(lead)):
        times = times - (SWUNG_EIGHTH - EIGHTH) * (times % STEPS == SWUNG_EIGHTH)
    scaled = times * speed
    if (scaled % 1).any() or np.diff(scaled).min() < min(2, np.diff(times).min()):
        return None
    times = scaled.astype(int)
    if _swings(lead) and not (times % EIGHTH).any():
        times = times + (SWUNG_EIGHTH - EIGHTH) * (times % STEPS == EIGHTH)
    return times


def _timing(
    draft: Draft, hook: Passage, times: np.ndarray, speed: float, *, sung: bool, own_durations: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Onsets, durations and stops for a hook that starts near each note, at its own place in the beat."""
    lead = draft.lead
    latest = 0 if sung else EIGHTH - 1  # a syllable needs its note on time
    in_bar = lead.onsets - lead.bars.starts[lead.bars.index(lead.onsets)]
    first = lead.onsets + latest - (in_bar + latest - times[0]) % STEPS
    onsets = np.maximum(first[:, None] + times - times[0], 0)
    stops = np.searchsorted(lead.onsets, onsets[:, -1] + max(min(hook.lead.durations[-1] * speed, EIGHTH), 3))
    stops = stops.clip(1, len(lead) - 1)
    stops += draft.ends_phrase[stops] & ~draft.ends_phrase[stops - 1] & (stops < len(lead) - 1)  # leave no lone note
    gaps = np.diff(np.column_stack([onsets, lead.onsets[stops]]))
    if sung:
        durations = gaps.copy()
    elif own_durations:
        durations = np.minimum(np.rint(hook.lead.durations * speed).astype(int), gaps)
    else:
        durations = np.rint(gaps * np.median(lead.durations / lead.gaps)).astype(int)
    to_old_end = (lead.onsets + lead.durations)[stops - 1] - onsets[:, -1]
    held = draft.ends_phrase[stops - 1] | sung
    durations[:, -1] = np.where(held, np.maximum(to_old_end, np.minimum(gaps[:, -1], EIGHTH)), durations[:, -1])
    return onsets, np.maximum(durations, 1), stops


def _place_costs(draft: Draft, hook: Passage, onsets: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """What each slot costs the input's phrasing, metre and feel, in nats; inf where the hook cannot go."""
    lead, notes = draft.lead, np.arange(len(draft.lead))
    firsts, lasts = np.array([(phrase[0], phrase[-1]) for phrase in draft.phrases]).T
    phrase = np.maximum(np.searchsorted(lead.onsets[firsts] - EIGHTH, onsets, side="right") - 1, 0)
    in_rest = onsets > (lead.onsets + np.maximum(lead.durations // 2, EIGHTH))[lasts[phrase]]
    early = onsets[:, 0] < lead.onsets - EIGHTH
    used_beat_parts = np.bincount(lead.onsets % STEPS, minlength=STEPS) > len(lead) / 50
    foreign = ~used_beat_parts[onsets % STEPS] * np.where(onsets % 3 == 0, 0.4, 1.5)
    accents = lead.bars.accent(onsets.ravel()).reshape(onsets.shape)
    density = np.log2(len(hook.lead) / np.maximum(stops - notes, 1))
    pace = np.log2((onsets[:, -1] - onsets[:, 0] + 1) / lead.tempos / (np.ptp(hook.lead.onsets) / hook.lead.tempos[0]))
    costs = (
        6 * (in_rest.sum(axis=1) + early)
        + foreign.sum(axis=1)
        + 1.5 * np.abs(accents - hook.lead.accents).sum(axis=1)
        + 8 * density**2
        + 6 * pace**2
        - 5 * np.isin(notes, firsts)
        - 4 * draft.ends_phrase[stops - 1]
        + 8 * (not hook.returns)
        + 4 * np.sqrt(hook.rank)
    )
    settled = np.append(0, np.cumsum(draft.settled))
    after_previous = np.where(draft.settled, lead.onsets + lead.durations, lead.onsets + 3)
    room = (onsets[:, 0] >= np.append(0, after_previous[:-1])) & (onsets[:, -1] + 2 <= lead.onsets[stops])
    room &= (np.diff(onsets) > 0).all(axis=1) & (stops > notes) & (settled[stops] == settled[notes])
    return np.where(room, costs, np.inf)


def _scored(
    draft: Draft,
    hook: Passage,
    onsets: np.ndarray,
    durations: np.ndarray,
    stops: np.ndarray,
    costs: np.ndarray,
    compass: range | None,
) -> Slots:
    """Group the slots by the input's repeats and score each group. Without a `compass` the input's pitches stay."""
    lead, notes, length = draft.lead, np.arange(len(draft.lead)), len(hook.lead)
    place = _place_costs(draft, hook, onsets, stops)
    usable = np.isfinite(place)

    def over_slot(values: np.ndarray) -> np.ndarray:
        totals = np.append(0, np.cumsum(values))
        return totals[np.maximum(stops, notes)] - totals[notes]

    groups = first_of_kind(draft.roots, stops - notes, over_slot(draft.roots**2), usable)
    size = np.bincount(groups, minlength=len(lead))[groups]
    stray = np.maximum(over_slot(draft.appearances) / size - (stops - notes), 0)  # repeats that would stop repeating
    place = place + 4 * np.minimum(stray, 2 * length)
    middle = over_slot(lead.pitches) / np.maximum(stops - notes, 1)
    if compass is None:
        shapes = lead.pitches[nearest(lead.onsets, onsets)]
        levels, liking = np.zeros((len(lead), 1), int), np.zeros((len(lead), 1))
    else:
        shapes = np.broadcast_to(hook.shape, onsets.shape)
        lowest, highest = compass[0] - hook.shape.min(), compass[-1] - hook.shape.max()
        wanted = (middle - hook.shape.mean())[:, None]
        levels = np.arange(12) + 12 * np.rint((wanted - np.arange(12)) / 12).astype(int)
        levels += 12 * ((levels < lowest).astype(int) - (levels > highest))
        levels = levels[groups] + (lead.pitches - lead.pitches[groups])[:, None]
        own = np.take_along_axis(hook.on_own_degrees(lead.keys), levels % 12, 1)
        liking = np.where((levels < lowest) | (levels > highest), -np.inf, 4 * own - 0.15 * (levels - wanted) ** 2)
    harmony = np.take_along_axis(costs, (shapes[:, :, None] + levels[:, None]) % 12, 2)
    harmony[:, -1] *= 1 + draft.ends_phrase[stops - 1, None]
    totals = np.zeros(levels.shape)
    np.add.at(totals, groups, liking - 1.2 * harmony.sum(axis=1) - place[:, None])
    fit = np.where((groups == notes)[:, None], totals / (size[:, None] * length), -np.inf).round(4)
    return Slots(hook, onsets, durations, stops, np.where(usable, groups, -1), shapes, levels, fit)
