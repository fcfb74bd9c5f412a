"""How likely each beat is to start a bar, a section or the chorus, by a small network."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from upmt_hf.music.lead import Lead
from upmt_hf.music.network import Graph, score
from upmt_hf.music.structure.likeness import SLOTS, find_returns, fingerprints, slots_of
from upmt_hf.music.structure.lines import breaths
from upmt_hf.theory.chords import NO_CHORD, triad
from upmt_hf.theory.chroma import Notes
from upmt_hf.theory.keys import relative_major
from upmt_hf.theory.metre import STEPS

WEIGHTS = Path(__file__).with_name("form.npz")

_EARSHOT = 24 * STEPS  # beats farther from every note are left out
_MOST_BEATS = 8  # in a bar; a longer one is heard as several
_DIATONIC_TRIADS = (0, 14, 16, 5, 7, 21)  # as chord codes in C
_TWINS = None
# What each layer links a beat with: the beats so many (bars, beats) to either side, or its twins in repeats.
_LINKS = ((0, 1), (0, 2), (1, 0), _TWINS, (2, 0), (0, 1), (4, 0), (8, 0), _TWINS, (1, 0), (4, 0), (0, 2))


class Beats(NamedTuple):
    """The beats in and around a melody.

    Attributes:
        steps: Where each starts; at least two.
        in_bar: How many the usual bar has.
        prints: Their `fingerprints`.
    """

    steps: np.ndarray
    in_bar: int
    prints: np.ndarray


class Cues(NamedTuple):
    """Chances for each beat, whatever the file's bar lines say.

    Attributes:
        bar: That a bar starts there.
        section: That a section does.
        chorus: That the chorus does, if there is one.
        pop: That this is a pop song, and not a hymn, folk tune or art song.
    """

    bar: np.ndarray
    section: np.ndarray
    chorus: np.ndarray
    pop: np.ndarray


def beats_of(lead: Lead) -> Beats:
    """The beats on which the form is heard."""
    steps = lead.bars.beats()
    per_bar = np.bincount(lead.bars.index(steps))
    in_bar = int(np.bincount(per_bar[lead.bars.index(lead.onsets)].clip(max=_MOST_BEATS)).argmax())
    steps = np.append(steps, steps[-1] + STEPS)
    near = np.searchsorted(lead.onsets, steps + _EARSHOT) > np.searchsorted(lead.onsets, steps - _EARSHOT)
    steps = steps[near] if near.sum() > 1 else lead.onsets[0] + np.array([0, STEPS])
    return Beats(steps, in_bar, fingerprints(lead, steps))


def hear_cues(lead: Lead, beats: Beats, backing: Notes) -> Cues:
    """The network's chances."""
    scores = score(WEIGHTS, form_graph(lead, beats, backing)).clip(-30, 30)
    return Cues(*(1 / (1 + np.exp(-scores))).round(4).T)


def form_graph(lead: Lead, beats: Beats, backing: Notes) -> Graph:
    """An item for each beat."""
    returns = find_returns(beats.prints, beats.in_bar)
    columns = [*_tune(lead, beats), *_place(lead, beats), *_harmony(lead, beats.steps), *_texture(backing, beats)]
    beat = np.arange(len(beats.steps))
    links = [
        returns.twins if link is _TWINS else beat[:, None] + (link[0] * beats.in_bar + link[1]) * np.array([-1, 1])
        for link in _LINKS
    ]
    features = np.column_stack([*columns, returns.features]).astype(np.float32)
    return Graph(features, np.clip(links, 0, beat[-1]), beat)


def _tune(lead: Lead, beats: Beats) -> list[np.ndarray]:
    """Where the melody moves and breathes, and how high and busy it is before and after each beat."""
    steps, count, slots = beats.steps, len(beats.steps), slots_of(lead, beats.steps)
    beat = slots // SLOTS
    notes = np.bincount(beat, minlength=count)
    height = (lead.pitches - lead.pitches.mean()) / (lead.pitches.std() + 1)
    heights = np.bincount(beat, height, count)
    breath, longest = np.zeros((2, count))
    np.maximum.at(breath, beat, breaths(lead))
    np.maximum.at(longest, beat, np.log1p(lead.gaps.clip(max=8 * STEPS) / STEPS))
    last, following = lead.sounding_at(steps), np.searchsorted(lead.onsets, steps).clip(max=len(lead) - 1)
    columns = [
        np.isin(np.arange(count * SLOTS), slots).reshape(count, SLOTS),
        breath,
        longest,
        heights / np.maximum(notes, 1),
        (lead.onsets[last] <= steps) & (steps < lead.onsets[last] + lead.durations[last]),
        (lead.pitches[last] - lead.keys[last]) % 12 == 0,
        *(np.log1p(np.abs(steps - lead.onsets[note]).clip(max=_EARSHOT) / STEPS) for note in (last, following)),
    ]
    for bars in (-8, -4, 2, 4, 8):
        busy = _mean(notes, bars * beats.in_bar)
        level = _mean(heights, bars * beats.in_bar) / (busy + 0.1)
        columns += [busy / notes[notes > 0].mean(), level, level - level.max()]
    return columns


def _place(lead: Lead, beats: Beats) -> list[np.ndarray]:
    """Where each beat lies in the file's bar and in the melody, and the kind of bar."""
    steps, accents = beats.steps, lead.bars.accent(beats.steps)
    beat = np.arange(len(steps))
    first, last = slots_of(lead, steps)[[0, -1]] / SLOTS
    since, left = (beat - first) / beats.in_bar, (last - beat) / beats.in_bar  # in bars
    turns = [2 * np.pi * since / bars for bars in (4, 8)] + [2 * np.pi * left / 8]
    whole = [beats.in_bar % 3 == 0, beats.in_bar <= 2, np.log(last - first + 1), np.log(np.median(lead.tempos))]
    return [
        accents == 1,
        accents == 0.75,
        since.clip(-2, 2),
        left.clip(-2, 4),
        ((beat - first) / (last - first + 1)).clip(0, 1),
        *np.sin(turns),
        *np.cos(turns),
        np.tile(np.array(whole, float), (len(beat), 1)),
    ]


def _harmony(lead: Lead, steps: np.ndarray) -> list[np.ndarray]:
    """Where the chord and the key change, and which of the key's triads sounds."""
    chords, tonics = triad(lead.harmony.at(steps + STEPS // 2)), relative_major(lead.tonality.at(steps))
    in_c = np.where(chords == NO_CHORD, NO_CHORD, chords // 12 * 12 + (chords - tonics) % 12)
    return [*(np.diff(each, prepend=each[0]) != 0 for each in (chords, tonics)), in_c[:, None] == _DIATONIC_TRIADS]


def _texture(backing: Notes, beats: Beats) -> list[np.ndarray]:
    """How full and how deep the backing is on each beat, and how that changes there. All zero without one."""
    count = len(beats.steps)
    beat = np.searchsorted(beats.steps, backing.starts * STEPS + 1.5, side="right") - 1
    late = backing.starts * STEPS - beats.steps[beat]
    heard = (beat >= 0) & (late < 2 * STEPS)
    beat, on_beat, pitches = beat[heard], late[heard] < 1.5, backing.pitches[heard]
    lengths = (backing.ends - backing.starts)[heard].clip(max=4)
    depth = np.zeros(count)
    np.maximum.at(depth, beat[on_beat], np.maximum(64 - pitches[on_beat], 0))
    levels = [np.sqrt(np.bincount(beat, weights, count)) for weights in (None, on_beat * lengths)] + [depth]
    levels = [level / (level.mean() + 1e-6) for level in levels]
    spans = (beats.in_bar, 4 * beats.in_bar)
    return (
        levels
        + [_mean(level, span) - _mean(level, -span) for level in levels for span in spans]
        + [_mean(levels[0], spans[1])]
    )


def _mean(values: np.ndarray, beats: int) -> np.ndarray:
    """The mean over so many beats from each one on or, if negative, before it."""
    totals, beat = np.append(0, np.cumsum(values)), np.arange(len(values))
    return (totals[(beat + beats).clip(0, len(values))] - totals[beat]) / beats
