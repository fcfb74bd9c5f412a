"""Lines: what is sung in one breath, with its pickup."""

import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from operator import add

import numpy as np

from upmt_hf.music.lead import Lead
from upmt_hf.music.structure.repeats import find_repeats, windows
from upmt_hf.music.words import has_spaces
from upmt_hf.theory.metre import STEPS, bar_length

# The unit of all these is a breath's clarity: 1 is a note that lasts twice as long as those around it.
_CUT_COST = 1.55
_NO_BREATH, _CLEAREST_HOLD = -0.4, 3.0
_REST = 0.7  # for each quarter note of silence, up to two
_IN_STEP = {1: 0.2, 2: 0.3, 4: 0.7}  # for starting as the section did, a multiple of so many bars later
_LONGER_PICKUP, _PICKUP_BREATH = 0.7, 0.5  # the share of that for starting a beat sooner, after so clear a breath
_AT_BAR_LINE = 0.1
_EVERY_FOUR_BARS = 0.4  # for the clearest start near every fourth bar line of a section
_SQUARE = 1.6  # times as much do those three count in a hymn or folk tune
_ALIKE = 1.5  # for doing as most repeats of a passage do
_BRIEF_COST = 0.5  # for each second that a line lasts less than _BRIEF_SECONDS
_BRIEF_SECONDS = 2.5
_WORD_GOES_ON, _SENTENCE_GOES_ON, _COMMA, _FULL_STOP = -3.0, -0.6, 0.8, 1.2
_LATE_START = 1.0  # for each quarter note by which a section's first line would leave out notes after its bar line
_EARLY_START = 0.15  # for each quarter note of pickup
_MOST_NOTES, _LONGEST_MELISMA = 28, 6
_LENGTH_COSTS = np.interp(range(_MOST_NOTES + 1), [1, 3, 6, 16, 17, _MOST_NOTES], [6, 1.6, 0, 0, 1, 6])  # by notes


def breaths(lead: Lead, words: Sequence[str] = ()) -> np.ndarray:
    """How clearly a singer could breathe before each note: 1 after a note twice as long as those around it."""
    gaps = lead.gaps[:-1]
    usual = np.exp(windows(np.pad(np.log(lead.gaps), 6, mode="reflect"), 13).mean(axis=1))[:-1]
    held = np.minimum(np.log2(gaps / usual), _CLEAREST_HOLD)
    silence = np.clip((gaps - lead.durations[:-1]) / STEPS - 0.25, 0, 2)
    before_longer = np.clip(np.log2(lead.gaps[1:] / gaps), 0, 1)  # the breath would come after that one
    clarity = np.maximum(held + _REST * silence - 0.5 * before_longer, _NO_BREATH)
    return np.append(_CLEAREST_HOLD + 2 * _REST, clarity) + _punctuation(words, len(lead))


def opening_notes(lead: Lead, starts: np.ndarray, clarity: np.ndarray) -> np.ndarray:
    """The first note, pickup included, of what begins at each of some bar lines; `len(lead)` if nothing does.

    Args:
        lead: The melody.
        starts: The bar lines, in steps.
        clarity: The melody's `breaths`.
    """
    bar, found = bar_length(lead.metre), []
    for start in starts.tolist():
        first, inside, last = np.searchsorted(lead.onsets, [start - bar + STEPS // 2, start - STEPS // 2, start + bar])
        notes = np.arange(first, min(max(last, inside + 1), len(lead)))
        left_out = np.minimum(np.maximum(notes - inside, 0), 2)
        pickup = np.maximum(start - lead.onsets[notes], 0) / STEPS
        scores = clarity[notes] - _LATE_START * left_out - _EARLY_START * pickup
        found.append(notes[scores.argmax()] if len(notes) else len(lead))
    return np.array(found, int)


def find_lines(lead: Lead, clarity: np.ndarray, openings: np.ndarray, starts: np.ndarray, square: bool) -> np.ndarray:
    """True for each note that starts a line. Passages that repeat each other are cut alike.

    Args:
        lead: The melody.
        clarity: Its `breaths`.
        openings: The first note of each section, the first being 0.
        starts: The step of each section's first bar line.
        square: Whether the tune is of a kind whose lines keep to two or four bars, with or without a rest.
    """
    section = np.searchsorted(openings, np.arange(len(lead)), side="right") - 1
    pickups = (starts - lead.onsets[openings])[section]
    twins = _twin_joints(lead, square * pickups)  # a hymn may set the same notes to lines with and without a pickup
    metrical = _metrical_gains(lead, clarity, starts[section], pickups)
    gains = _shared(clarity + (_SQUARE if square else 1) * metrical, twins) - _CUT_COST
    seconds = np.append(0, np.cumsum(lead.gaps / STEPS * 60 / np.median(lead.tempos)))

    def divided(gains: np.ndarray) -> np.ndarray:
        line_starts = np.zeros(len(lead), bool)
        for first, stop in pairwise([*openings.tolist(), len(lead)]):
            line_starts[first + _best_cuts(gains[first:stop], seconds[first : stop + 1])] = True
        return line_starts

    apart = divided(gains)
    votes = _shared(apart, twins)
    line_starts = apart if (votes == apart).all() else divided(gains + np.where(votes >= 0.5, _ALIKE, -_ALIKE))

    # `Lead.section_notes` knows a section's first line as the one that starts nearest its bar line.
    for step, reach in zip(starts[1:], np.abs(lead.onsets[openings] - starts)[1:], strict=True):
        line_starts[slice(*np.searchsorted(lead.onsets, [step - reach, step + reach + 1]))] = False
    line_starts[openings] = True
    return line_starts


def _metrical_gains(lead: Lead, clarity: np.ndarray, starts: np.ndarray, pickups: np.ndarray) -> np.ndarray:
    """What each note gains, as the start of a line, by its place after its section's start and pickup (in steps)."""
    bar = bar_length(lead.metre)
    since_opening = lead.onsets - starts + pickups
    gains = _AT_BAR_LINE * (np.diff(lead.bar_numbers, prepend=0) > 0)
    resolves = np.isin(np.diff(lead.pitches, prepend=0), (-1, -2))  # like the last syllable of "triumphant"
    may_lead_in = (clarity > _PICKUP_BREATH) & ~resolves
    for bars, gain in _IN_STEP.items():
        early = -since_opening % (bars * bar)
        gains += gain * np.select([early == 0, (early <= STEPS) & may_lead_in], [1, _LONGER_PICKUP])
    fourth_bars = np.unique(lead.onsets - (lead.onsets - starts) % (4 * bar))
    leading = opening_notes(lead, fourth_bars, clarity + _SQUARE * gains)
    gains[leading[leading < len(lead)]] += _EVERY_FOUR_BARS
    return gains


def _punctuation(words: Sequence[str], notes: int) -> np.ndarray:
    """What the lyrics say for or against a line's starting at each note."""
    says, plain = np.zeros(notes), []
    sung = [note for note, syllable in enumerate(words) if syllable.strip()]
    spaced = has_spaces(words)
    for earlier, later in pairwise(sung):
        joint = words[earlier][-1] + words[later][0]
        mark = unicodedata.normalize("NFKC", words[earlier]).rstrip(" \"')\u201d\u2019")[-1:]
        if later - earlier <= _LONGEST_MELISMA:  # a longer run without words is an interlude
            says[earlier + 1 : later] = _WORD_GOES_ON
        if "-" in joint or (spaced and joint == joint.strip()):
            says[later] = _WORD_GOES_ON
        elif mark and mark in ",、":
            says[later] = _COMMA
        elif mark and mark in ".;:!?。":
            says[later] = _FULL_STOP
        else:
            plain.append(later)
    says[plain] = _SENTENCE_GOES_ON * (says > 0).any()  # lyrics without any punctuation say nothing here
    return says


def _twin_joints(lead: Lead, kinds: np.ndarray) -> np.ndarray:
    """A number for the joint before each note, the same wherever the two notes that meet there return in one kind."""
    roots = find_repeats(lead)
    return np.unique(np.column_stack([np.append(-1, roots[:-1]), roots, kinds]), axis=0, return_inverse=True)[1].ravel()


def _shared(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return (np.bincount(groups, values) / np.bincount(groups))[groups]


def _best_cuts(gains: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """The first note of each line in the best division of some notes, given each note's gain as a start."""
    stops, lengths = np.arange(len(seconds))[:, None], np.arange(1, _MOST_NOTES + 1)
    starts = (stops - lengths).clip(0, len(gains) - 1)
    too_brief = np.maximum(_BRIEF_SECONDS - (seconds[stops] - seconds[starts]), 0)
    merits = gains[starts] - _LENGTH_COSTS[lengths] - _BRIEF_COST * too_brief  # (stops, lengths)
    totals, previous = [0.0], [0]
    for own in merits[1:].tolist():
        options = list(map(add, reversed(totals), own))
        previous.append(len(totals) - 1 - options.index(max(options)))
        totals.append(max(options))
    cuts = [previous[-1]]
    while cuts[-1]:
        cuts.append(previous[cuts[-1]])
    return np.array(cuts)
