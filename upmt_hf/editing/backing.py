"""Moving the accompaniment to new chords, and out of a quote's way, by as few notes and semitones as will do."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from upmt_hf.music.analysis import Analysis
from upmt_hf.music.lead import ON_BEAT, Lead
from upmt_hf.theory.chords import NO_CHORD, chord_tones
from upmt_hf.theory.chroma import semitone_from, sounding
from upmt_hf.theory.indexing import members
from upmt_hf.theory.keys import scale
from upmt_hf.theory.metre import STEPS

# In steps.
_SPILL = 6.5  # a note may come an eighth early for its chord, or ring an eighth into the next
_HEARD = 2.0  # for which two notes must sound together to rub
_LONG = 9  # from which a note is heard as harmony, and not as passing
_STRESSED = 5  # from which a note on a beat is accented

_FELT = 1 / 3  # of a chord tone's length, for which an accented note must lean on it to move it
_LOWEST_BASS, _HIGHEST_BASS = 28, 57  # E1 and A3
_LOW_ROOT = 48  # C3, up to which a root carries its chord, and stays whatever the melody does
_MUDDY_BELOW = 46  # Bb2, under which only roots and fifths sound clear
_REGISTER_SLACK = 2  # semitones by which a note may pass its part's lowest or highest
_LATENESS = 0.5  # semitones a step: a note that comes later must be that much lower to count as a chord's bass
_SUSTAINING = (*range(16, 24), *range(40, 45), *range(48, 55), *range(56, 104), 109, 110, 111)  # General MIDI programs
_MINOR_THIRD, _MAJOR_THIRD, _FIFTH, _MINOR_SEVENTH = 3, 4, 7, 10

_MOVES = np.array(sorted(range(-12, 13), key=abs))  # semitones; of two equal moves, down comes first
# Prices, in semitones of movement.
_MISSING_TONE, _MISSING_THIRD = -1.5, -0.75  # a tone that the old chord lacked is what makes the new one heard
_MUDDY, _OUT_OF_REGISTER, _ABOVE_MELODY, _BASS_RISING, _NO_CHORD_TONE = 4.0, 3.0, 3.0, 1.0, 4.0
_DEAREST = 9.0  # past this, an inner note is better left out


@dataclass(frozen=True, eq=False)
class Revoicing:
    """What becomes of the accompaniment.

    Attributes:
        removed: Indices into `Song.notes` of the notes that go.
        notes: The `NOTE`s that take their place, bass notes first.
        choices: The pitches that each may have, best first.
    """

    removed: np.ndarray
    notes: np.ndarray
    choices: list[list[int]]


def new_chords(old: Lead, new: Lead) -> np.ndarray:
    """Rows of (start, end, chord) for each stretch of steps in which the new melody has another chord."""
    end = max(lead.onsets[-1] + lead.durations[-1] for lead in (old, new))
    starts = np.union1d(old.harmony.starts, new.harmony.starts)
    ends, chords = np.append(starts[1:], max(end, starts[-1] + STEPS)), new.harmony.at(starts)
    return np.column_stack([starts, ends, chords])[(chords != old.harmony.at(starts)) & (chords != NO_CHORD)]


def revoiced(source: Analysis, lead: Lead, movable: np.ndarray, quoted: np.ndarray) -> Revoicing:
    """The accompaniment under a new melody and its harmony.

    A note that is held across a change of chord, and suits one side only, ends there. The bass and instruments that
    sustain go on with another note; on a piano or a guitar that would be a new stroke, and so a new rhythm.

    Args:
        source: The song.
        lead: The new melody.
        movable: Indices into `song.notes` of the backing notes that may change.
        quoted: Which notes of `lead` the backing must not rub against, besides those over new chords.
    """
    song, pieces = source.song, _Pieces.of(source, lead, movable, quoted)
    misfits = pieces.misfits
    touched = np.isin(pieces.notes, pieces.notes[misfits])
    is_first = np.diff(pieces.notes, prepend=-1) != 0
    opens = is_first | misfits | np.roll(misfits, 1)
    firsts = np.flatnonzero(touched & opens)
    lasts = np.flatnonzero(touched & np.append(opens[1:], True))
    sustains = np.isin([part.program for part in song.parts], _SUSTAINING)[song.notes["part"][pieces.notes]]
    is_bass = np.isin(pieces.notes, pieces.notes[pieces.is_bass])
    sounds = (is_first | sustains | is_bass)[firsts]
    order = np.argsort(~is_bass[firsts[sounds]], kind="stable")
    firsts, lasts = firsts[sounds][order], lasts[sounds][order]

    notes = song.notes[pieces.notes[firsts]]
    notes["start"] = np.where(is_first[firsts], notes["start"], source.grid.ticks(pieces.starts[firsts] / STEPS))
    notes["end"] = np.where(np.roll(is_first, -1)[lasts], notes["end"], source.grid.ticks(pieces.ends[lasts] / STEPS))
    notes["end"] = np.maximum(notes["end"], notes["start"] + 1)
    costs = np.where(misfits[firsts, None], pieces.costs(firsts), np.where(_MOVES == 0, 0, np.inf))
    ranked = costs.argsort(axis=1, kind="stable")
    pitches, counts = notes["pitch"][:, None] + _MOVES[ranked], np.isfinite(costs).sum(axis=1)
    choices = [row[:count] for row, count in zip(pitches.tolist(), counts.tolist(), strict=True)]
    return Revoicing(np.unique(pieces.notes[touched]), notes, choices)


@dataclass(frozen=True, eq=False)
class _Pieces:
    """The backing notes near a quote or a new chord, cut where new chords start and end. Times are steps."""

    source: Analysis
    lead: Lead
    quoted: np.ndarray  # for each note of `lead`
    notes: np.ndarray  # indices into `Song.notes`, in order; the pieces of a note follow each other
    starts: np.ndarray
    ends: np.ndarray
    spans: np.ndarray  # the row of `new_chords` that each lies in, or -1

    @classmethod
    def of(cls, source: Analysis, lead: Lead, movable: np.ndarray, quoted: np.ndarray) -> "_Pieces":
        changes = new_chords(source.lead, lead)
        edges = np.unique(changes[:, :2])
        quoted = quoted | (lead.chords != source.lead.harmony.at(lead.onsets + np.minimum(lead.durations, STEPS) // 2))
        starts, ends = (times * STEPS for times in source.timed(movable)[:2])
        near = _overlapping(starts, ends, changes[:, 0], changes[:, 1])
        near |= _overlapping(starts, ends, lead.onsets[quoted], (lead.onsets + lead.durations)[quoted])
        notes, starts, ends = movable[near], starts[near], ends[near]

        first_cut = np.searchsorted(edges, starts + _SPILL)
        counts = (np.searchsorted(edges, ends - _SPILL) - first_cut).clip(min=0) + 1
        owners, ranks = members(counts)
        cuts = np.append(edges, 0)[first_cut[owners] + ranks]
        ends = np.where(ranks == counts[owners] - 1, ends[owners], cuts)
        starts = np.where(ranks == 0, starts[owners], np.roll(ends, 1))
        middles = (starts + ends) / 2
        spans = np.searchsorted(changes[:, 0], middles, side="right") - 1
        is_inside = middles < np.append(changes[:, 1], -np.inf)[spans]
        return cls(source, lead, quoted, notes[owners], starts, ends, np.where(is_inside, spans, -1))

    @cached_property
    def pitches(self) -> np.ndarray:
        return self.source.song.notes["pitch"][self.notes]

    @cached_property
    def middles(self) -> np.ndarray:
        return (self.starts + self.ends) / 2

    @cached_property
    def chords(self) -> np.ndarray:
        return self.lead.harmony.at(self.middles)

    @cached_property
    def old_chords(self) -> np.ndarray:
        return self.source.lead.harmony.at(self.middles)

    @cached_property
    def is_bass(self) -> np.ndarray:
        """Whether the piece repeats, or doubles from below, the low note with which its new chord's span opens."""
        order = np.lexsort((self.pitches + _LATENESS * self.starts, self.spans))
        feet = self.pitches[order[np.searchsorted(self.spans[order], self.spans)]]
        on_foot = (self.pitches <= feet) & ((self.pitches - feet) % 12 == 0)
        return on_foot & (self.spans >= 0) & (self.pitches <= _HIGHEST_BASS)

    @cached_property
    def rubs(self) -> np.ndarray:
        """Which pitch classes would rub against a quote in the place of each piece: (pieces, 12).

        A tone of the chord rubs only against a note outside it, and a held one does not move for a brief appoggiatura.
        """
        lead, lengths = self.lead, (self.ends - self.starts)[:, None]
        is_long = lead.durations >= _LONG
        is_accented = (lead.accents >= ON_BEAT) & (lead.durations >= _STRESSED)
        long, accented = self._together(is_long), self._together(is_accented)
        tones, heard = chord_tones(self.chords), np.minimum(_HEARD, lengths / 2)
        leaning = (long > heard) | (accented > np.maximum(heard, _FELT * lengths))
        return np.where(tones, semitone_from(leaning & ~tones), semitone_from(np.maximum(long, accented) > heard))

    def _together(self, chosen: np.ndarray) -> np.ndarray:
        """How long each piece sounds with each pitch class of the quoted among some melody notes: (pieces, 12)."""
        notes = self.lead[chosen & self.quoted]
        return sounding(notes.onsets, notes.onsets + notes.durations, notes.pitches, self.starts, self.ends)

    @cached_property
    def misfits(self) -> np.ndarray:
        """Which pieces must move."""
        own = np.arange(len(self.notes)), self.pitches % 12
        tones, degrees = chord_tones(self.chords), (self.pitches - self.chords) % 12
        is_minor, is_major = (tones[own[0], (self.chords + third) % 12] for third in (_MINOR_THIRD, _MAJOR_THIRD))
        is_colour = is_minor & (degrees == _MINOR_SEVENTH)
        is_false_third = (is_minor & (degrees == _MAJOR_THIRD)) | (is_major & (degrees == _MINOR_THIRD))
        is_harsh = semitone_from(tones)[own] & (self.ends - self.starts >= _LONG)
        is_foreign = ~tones[own] & ~is_colour & (chord_tones(self.old_chords)[own] | is_false_third | is_harsh)
        is_same_root = (self.old_chords != NO_CHORD) & ((self.chords - self.old_chords) % 12 == 0)
        bass_misfits = (degrees != 0) & ~(is_same_root & tones[own])
        is_foundation = (self.chords != NO_CHORD) & (degrees == 0) & (self.pitches <= _LOW_ROOT)
        inner_misfits = (is_foreign & (self.spans >= 0)) | (self.rubs[own] & ~is_foundation)
        return np.where(self.is_bass, bass_misfits, inner_misfits)

    def costs(self, chosen: np.ndarray) -> np.ndarray:
        """The price of each of `_MOVES` for some pieces, infinite where it is ruled out: (pieces, moves)."""
        song, pitches, chords = self.source.song, self.pitches[chosen, None], self.chords[chosen]
        tried = pitches + _MOVES
        classes, degrees = (np.arange(len(chosen))[:, None], tried % 12), (tried - chords[:, None]) % 12
        in_chord = chord_tones(chords)[classes]
        is_missing = in_chord & ~chord_tones(self.old_chords[chosen])[classes]
        parts, lowest, highest = song.notes["part"], np.full(len(song.parts), 127), np.zeros(len(song.parts), int)
        np.minimum.at(lowest, parts, song.notes["pitch"])
        np.maximum.at(highest, parts, song.notes["pitch"])
        own = parts[self.notes[chosen], None]
        melody = self.lead.pitches[self.lead.sounding_at(self.middles[chosen]), None]
        overreach = np.maximum(lowest[own] - tried, tried - highest[own])
        movement = np.abs(_MOVES) + _OUT_OF_REGISTER * (overreach > _REGISTER_SLACK)

        bass = movement + _BASS_RISING * (_MOVES > 0)
        bass[(degrees != 0) | (tried < np.minimum(pitches, _LOWEST_BASS))] = np.inf

        inner = movement + _NO_CHORD_TONE * ~in_chord + _ABOVE_MELODY * ((tried > melody) & (pitches <= melody))
        inner += is_missing * (_MISSING_TONE + _MISSING_THIRD * np.isin(degrees, (_MINOR_THIRD, _MAJOR_THIRD)))
        inner += _MUDDY * ((tried < _MUDDY_BELOW) & ~np.isin(degrees, (0, _FIFTH)))
        in_key = scale(self.lead.tonality.at(self.middles[chosen]))[classes]
        allowed = np.where((chords == NO_CHORD)[:, None], in_key, in_chord)
        inner[~allowed | self.rubs[chosen][classes] | (inner > _DEAREST)] = np.inf
        return np.where(self.is_bass[chosen, None], bass, inner)


def _overlapping(starts: np.ndarray, ends: np.ndarray, span_starts: np.ndarray, span_ends: np.ndarray) -> np.ndarray:
    """Which notes sound in any of some spans, which are in order."""
    return np.searchsorted(span_starts, ends) > np.searchsorted(span_ends, starts, side="right")
