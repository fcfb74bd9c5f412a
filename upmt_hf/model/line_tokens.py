"""One sung line as tokens: the form in which the default method's model reads and writes.

A line is a header and then five tokens a note, all from the REMI vocabulary, and always in C major or A minor:

    header  BOS|SEP  TimeSig  Tempo  Pitch(note before)  Pitch(height)  Pitch(last note)  Chord x 6
    note    Duration(time left)  Position  Duration(gap to the next note)  Chord  Pitch

The model chooses each gap and pitch. All else is a cue, which tells it where it is and what lies ahead. SEP opens a
line of the same song as the lines before it. Bar stands for nothing: a pitch unknown, or no time left.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from upmt_hf.model.remi import LONGEST_BAR, known_metre, remi
from upmt_hf.music.lead import Lead
from upmt_hf.theory.chords import moved
from upmt_hf.theory.keys import key_shift
from upmt_hf.theory.metre import STEPS
from upmt_hf.theory.timeline import Timeline

OPENER, METRE, TEMPO, BEFORE, HEIGHT, ENDING = range(6)  # places in the header
CHORDS_AHEAD = 6  # sampled evenly from the line's first note to its last
HEADER = 6 + CHORDS_AHEAD
LEFT, POSITION, GAP, CHORD, PITCH = range(5)  # places in a note
NOTE = 5
NOTHING = "Bar_None"  # not PAD or EOS, which mean something to `generate()`
USUAL_HEIGHT = 68
_ANTICIPATION = STEPS // 2  # a syncopated note belongs to the chord that it is held into


def model_shift(lead: Lead, height: float = USUAL_HEIGHT) -> Timeline:
    """The semitones that bring each part of a melody to C major or A minor, and its middle near `height`."""
    main = int(key_shift(lead.key, 0))
    main += 12 * int((height + 6 - np.median(lead.pitches) - main) // 12)
    return Timeline.of(lead.tonality.starts, main + key_shift(lead.tonality.values, lead.key))


@dataclass(frozen=True, eq=False)
class Cues:
    """What the model is told about a line. The arrays hold a token for each step from the line's first onset.

    Attributes:
        header: (HEADER,).
        lefts: The time left until the last onset.
        positions: The place in the bar.
        chords: The chord, going on a little past the last onset.
    """

    header: np.ndarray
    lefts: np.ndarray
    positions: np.ndarray
    chords: np.ndarray

    @classmethod
    def of(cls, lead: Lead, notes: range, shift: int, *, height: float, before: int | None, ending: int | None) -> Self:
        """The cues for a line from the first onset of `notes` to their last.

        Args:
            lead: A melody.
            notes: Some of its notes.
            shift: Semitones from its pitches, and those below, to the model's.
            height: The mean pitch that the line should have.
            before: The pitch that comes before it, if that is known.
            ending: Its last pitch, if that is settled.
        """
        tokens, bars = remi(), lead.bars
        start, end = lead.onsets[notes[0]], lead.onsets[notes[-1]]
        steps = np.arange(start, end + 1)
        bar = bars.index(steps)
        chords = tokens.chord_ids(moved(lead.harmony.at(np.arange(start, end + _ANTICIPATION + 1)), shift))
        pitches = [
            tokens[NOTHING] if each is None else tokens.ids("Pitch", each + shift) for each in (before, height, ending)
        ]
        metre = tokens["TimeSig_{}/{}".format(*known_metre(bars.metres[bar[-1]]))]
        ahead = chords[_ANTICIPATION + np.arange(CHORDS_AHEAD) * (end - start) // (CHORDS_AHEAD - 1)]
        return cls(
            np.array([tokens["SEP_None"], metre, tokens.ids("Tempo", lead.tempos[notes[0]]), *pitches, *ahead]),
            np.where(steps < end, tokens.ids("Duration", end - steps), tokens[NOTHING]),
            tokens.ids("Position", (steps - bars.starts[bar]) % LONGEST_BAR),
            chords,
        )


def chord_step(onsets: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """The step whose chord each note is heard against."""
    return onsets + np.minimum(gaps // 2, _ANTICIPATION)


def encode_line(lead: Lead, notes: range) -> np.ndarray:
    """The ids of some notes of a melody that is in the model's key: (HEADER + NOTE * notes,)."""
    onsets, pitches = lead.onsets[notes] - lead.onsets[notes[0]], lead.pitches[notes]
    before = lead.pitches[notes[0] - 1] if notes[0] else None
    cues = Cues.of(lead, notes, 0, height=pitches.mean(), before=before, ending=pitches[-1])
    gaps = np.append(np.diff(onsets), lead.durations[notes[-1]])
    columns = (
        cues.lefts[onsets],
        cues.positions[onsets],
        remi().ids("Duration", gaps),
        cues.chords[chord_step(onsets, gaps)],
        remi().ids("Pitch", pitches),
    )
    return np.append(cues.header, np.column_stack(columns))


def chosen_places(line: np.ndarray) -> np.ndarray:
    """Which of a line's tokens the model chooses: every pitch, and every gap but the last note's length."""
    chosen = np.zeros(len(line), bool)
    chosen[HEADER + PITCH :: NOTE] = True
    chosen[HEADER + GAP : -NOTE : NOTE] = True
    return chosen


def distinct_lines(lead: Lead) -> list[range]:
    """Each line's first appearance."""
    first: dict[bytes, range] = {}
    for notes in lead.lines:
        first.setdefault(lead.pitches[notes].tobytes(), notes)
    return list(first.values())


def in_a_row(lines: list[np.ndarray]) -> np.ndarray:
    """Lines of one song as one sequence."""
    ids = np.concatenate(lines)
    ids[OPENER] = remi()["BOS_None"]
    return ids
