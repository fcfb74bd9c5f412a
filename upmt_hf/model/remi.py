"""REMI tokens for a Lead, through miditok.

A bar opens with `Bar TimeSig`, and a note is always `Position [Tempo] [Chord] Velocity Duration Pitch`. Pitch comes
last so that it is chosen knowing the note's place, chord and length.
"""

from functools import cache

import numpy as np
from miditok import REMI, Event, TokenizerConfig

from upmt_hf.music.lead import Lead
from upmt_hf.theory.chords import CHORD_NAMES, NO_CHORD
from upmt_hf.theory.metre import STEPS

LONGEST_BAR = 8 * STEPS
MOST_EMPTY_BARS = 2
METRES = {2: [2, 3, 4], 4: list(range(1, 9)), 8: list(range(1, 17))}
VALUES = {
    "Position": np.arange(LONGEST_BAR),
    "Tempo": np.array([45, 60, 75, 92, 112, 136, 165, 200]),
    "Velocity": np.arange(15, 128, 16),
    "Duration": np.array([*range(1, 13), 14, 15, 16, 18, 21, 24, 27, 30, 33, 36, 42, 48, 60, 72, 96]),
    "Pitch": np.arange(128),
}
_HALFWAY = {kind: (values[1:] + values[:-1]) / 2 for kind, values in VALUES.items()}


class LeadREMI(REMI):
    """miditok's REMI on a grid of 12 steps a quarter note in every metre, with the accompaniment's chords."""

    def __init__(self) -> None:
        config = TokenizerConfig(
            special_tokens=["PAD", "BOS", "EOS", "SEP"], use_time_signatures=True, time_signature_range=METRES
        )
        super().__init__(config)
        self.tokens: list[str] = list(self.vocab)
        self.kinds = np.array([token.split("_")[0] for token in self.tokens])
        self._ids_of = {kind: np.flatnonzero(self.kinds == kind).tolist() for kind in self.kinds.tolist()}

    def _create_base_vocabulary(self) -> list[str]:
        return [
            "Bar_None",
            *(f"TimeSig_{count}/{unit}" for count, unit in self.time_signatures),
            *(f"Chord_{name}" for name in [*CHORD_NAMES, "None"]),
            *(f"{kind}_{value}" for kind, values in VALUES.items() for value in values),
        ]

    def _compute_ticks_per_pos(self, ticks_per_beat: int) -> int:
        return 1

    def ids_of(self, kind: str) -> slice:
        """The ids of one kind of event, such as "Pitch". They are consecutive and in order of value."""
        return slice(self._ids_of[kind][0], self._ids_of[kind][-1] + 1)

    def ids(self, kind: str, values: np.ndarray | float) -> np.ndarray:
        """The id of the nearest token to each value of one of the kinds in `VALUES`."""
        return self._ids_of[kind][0] + _nearest_index(kind, values)

    def values(self, kind: str, ids: np.ndarray) -> np.ndarray:
        """What the ids of one of the kinds in `VALUES` stand for."""
        return VALUES[kind][ids - self._ids_of[kind][0]]

    def chord_ids(self, chords: np.ndarray) -> np.ndarray:
        """The id of each chord code."""
        return self._ids_of["Chord"][0] + np.where(chords == NO_CHORD, len(CHORD_NAMES), chords)

    def encode_lead(self, lead: Lead) -> np.ndarray:
        """The ids of a Lead, starting with BOS."""
        times, metres = _timeline(lead)
        columns = [_nearest(kind, values) for kind, values in (("Tempo", lead.tempos), ("Velocity", lead.velocities))]
        columns += [_nearest("Duration", lead.durations), _nearest("Pitch", lead.pitches), lead.chords.tolist()]
        events = [Event("TimeSig", "{}/{}".format(*metre), time) for time, metre in metres.items()]
        last_tempo, last_chord = None, NO_CHORD
        for time, tempo, velocity, duration, pitch, chord in zip(times, *columns, strict=True):
            if tempo != last_tempo:
                events.append(Event("Tempo", tempo, time))
            if chord != last_chord:
                events.append(Event("Chord", "None" if chord == NO_CHORD else CHORD_NAMES[chord], time))
            events += [Event("Velocity", velocity, time), Event("Duration", duration, time)]
            events.append(Event("Pitch", pitch, time, desc=time + duration))
            last_tempo, last_chord = tempo, chord
        events.sort(key=lambda event: event.time)
        vocab = self.vocab
        return np.array([vocab["BOS_None"], *(vocab[str(event)] for event in self._add_time_events(events, STEPS))])


@cache
def remi() -> LeadREMI:
    """The one tokenizer; it has no state."""
    return LeadREMI()


def _nearest_index(kind: str, values: np.ndarray | float) -> np.ndarray:
    return np.searchsorted(_HALFWAY[kind], values)


def _nearest(kind: str, values: np.ndarray) -> list[int]:
    return VALUES[kind][_nearest_index(kind, values)].tolist()


def _timeline(lead: Lead) -> tuple[list[int], dict[int, tuple[int, int]]]:
    """Onsets and metre changes as the tokens see them: long rests shortened, and every bar in a known metre."""
    bars = lead.bars.index(lead.onsets)
    pieces, positions = np.divmod(lead.onsets - lead.bars.starts[bars], LONGEST_BAR)
    reach = np.zeros(len(lead.bars.starts), int)
    np.maximum.at(reach, bars, positions + 1)
    times: list[int] = []
    changes: dict[int, tuple[int, int]] = {}
    start = length = 0
    place = metre = None
    for bar, piece, position in zip(bars.tolist(), pieces.tolist(), positions.tolist(), strict=True):
        if (bar, piece) != place:
            start += length * int(np.clip(bar - place[0], 1, MOST_EMPTY_BARS + 1)) if place else 0
            place, known = (bar, piece), known_metre(lead.bars.metres[bar], int(reach[bar]))
            if known != metre:
                changes[start] = metre = known
                length = 4 * STEPS * known[0] // known[1]
        times.append(start + position)
    return times, changes


def known_metre(metre: np.ndarray, reach: int = 0) -> tuple[int, int]:
    """The metre itself if it has a token and holds `reach` steps; otherwise enough eighth notes."""
    count, unit = metre.tolist()
    length = 4 * STEPS * count // unit
    if count in METRES.get(unit, []) and reach <= length:
        return count, unit
    return -(-min(max(length, reach), LONGEST_BAR) // (STEPS // 2)), 8
