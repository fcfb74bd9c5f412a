"""Playing new notes as the song's own melody is played: its swing and timing, its articulation and its loudness."""

import numpy as np

from upmt_hf.editing.melody.pairing import Pairing
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.lead import ON_EIGHTH, Lead
from upmt_hf.theory.indexing import strictly_increasing
from upmt_hf.theory.metre import STEPS

# In steps, as are all times here but those called ticks.
_EIGHTH, _SIXTEENTH = STEPS // 2, STEPS // 4
_OFFBEAT_EIGHTHS = (5.0, 8.6)  # where in a beat such a note may be played; any later it follows a dotted eighth
_LAST_SIXTEENTHS = (8.6, 10.6)
_TRIPLET_DELAY = 2  # of an offbeat eighth in full swing
_LEAST_SWING = 0.3  # a smaller delay is a player's unevenness

_NEIGHBOURS = 33  # notes whose median is the local habit: a few lines
_FEWEST_EXAMPLES = 6
_HABIT = 0.05  # examples for each melody note; fewer are chance
_LEVEL_NOTES = 5  # notes whose median is the local loudness
_HIGH = 4  # semitones from its neighbours, past which a note is no louder or softer
_CAUTION = 4.0  # ridge penalty, in notes, on what accent, length and height are thought to do to a velocity


def played(source: Analysis, pairing: Pairing, as_written: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The new melody as notes of the file.

    Args:
        source: The song.
        pairing: Its melody and the new one.
        as_written: Give new notes exactly the onsets and lengths of the new melody.

    Returns:
        A `NOTE` for each note, and its step as heard: a triplet's, if it swings that far. A note that stays is the
        song's own, and any other is a copy of its model.
    """
    grid, new, fresh = source.grid, pairing.new, ~pairing.stays
    notes = source.song.notes[source.melody.notes[pairing.models]]
    notes["pitch"] = new.pitches
    if not fresh.any():
        return notes, new.onsets

    lag = np.zeros(len(new)) if as_written else _lag(source, new)
    swung = new.onsets if as_written else _swung(source, new)
    planned = grid.ticks((swung + lag) / STEPS)
    starts = _in_order(np.where(pairing.on_old_onset, source.melody.starts[pairing.models], planned), pairing.stays)
    times = grid.quarters(starts) * STEPS
    # With every onset held, the lengths are all that is new, and must not be played away.
    is_literal = as_written or np.array_equal(new.onsets, pairing.old.onsets)
    ends = grid.ticks((times + (new.durations if is_literal else _lengths(source, new, times))) / STEPS)
    ends[:-1] = np.minimum(ends[:-1], starts[1:])

    notes["start"][fresh] = starts[fresh]
    notes["end"][fresh] = np.maximum(ends, starts + 1)[fresh]
    notes["velocity"][~pairing.on_old_onset] = _velocities(pairing)[~pairing.on_old_onset]
    in_triplets = np.where(_phases(new, new.onsets) == _EIGHTH, _TRIPLET_DELAY, _TRIPLET_DELAY // 2)
    is_triplet = ~pairing.on_old_onset & (swung - new.onsets > in_triplets / 2)
    return notes, _in_order(new.onsets + is_triplet * in_triplets, pairing.stays)


def _in_order(times: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    """Whole times made strictly increasing by moving those that are not fixed as little as possible."""
    order = np.arange(len(times))
    latest = np.minimum.accumulate(np.where(fixed, times - order, np.iinfo(int).max)[::-1])[::-1]
    rising = strictly_increasing(np.minimum(np.maximum(times, 0) - order, latest) + order)
    return np.where(fixed, times, rising)


def _usual(times: np.ndarray, values: np.ndarray, at: np.ndarray, count: int = _NEIGHBOURS) -> np.ndarray:
    """Around each time of `at`, the median of some values, which lie at increasing `times`."""
    count = min(count, len(values))
    firsts = (np.searchsorted(times, at) - count // 2).clip(0, len(values) - count)
    return np.sort(values[firsts[:, None] + np.arange(count)], axis=1)[:, (count - 1) // 2]


def _line_middles(lead: Lead) -> np.ndarray:
    """For each note, the middle of its line. Habits are looked up there, so that they hold for a whole line."""
    middles = [lead.onsets[(line.start + line.stop) // 2] for line in lead.lines]
    return np.repeat(middles, [len(line) for line in lead.lines])


def _phases(lead: Lead, times: np.ndarray) -> np.ndarray:
    """How far into a quarter note each time lies, counted from its bar line."""
    return (times - lead.bars.starts[lead.bars.index(times)]) % STEPS


def _lag(source: Analysis, new: Lead) -> np.ndarray:
    """How far behind the beat the melody is played around each new note."""
    old = source.lead
    on_beat = _phases(old, old.onsets) == 0
    if on_beat.sum() < _FEWEST_EXAMPLES:
        return np.zeros(len(new))
    late = source.grid.quarters(source.melody.starts) * STEPS - old.onsets
    return _usual(old.onsets[on_beat], late[on_beat], _line_middles(new))


def _swung(source: Analysis, new: Lead) -> np.ndarray:
    """The new onsets with the song's swing, of eighths or else of sixteenths. Triplets stay even."""
    grid, song, middles = source.grid, source.song, _line_middles(new)
    melody = grid.quarters(source.melody.starts) * STEPS - _lag(source, source.lead)
    band = grid.quarters(song.notes["start"][song.audible]) * STEPS

    def delay(plain: int, stretch: tuple[float, float]) -> np.ndarray:
        for times in (melody, band):  # the band speaks for a melody that has hardly any such notes
            phases = _phases(new, times)
            examples = (phases >= stretch[0]) & (phases < stretch[1])
            if examples.sum() >= max(_FEWEST_EXAMPLES, _HABIT * len(melody)):
                late = _usual(times[examples], phases[examples], middles) - plain
                return np.where(late >= _LEAST_SWING, late, 0)
        return np.zeros(len(new))

    eighth = delay(_EIGHTH, _OFFBEAT_EIGHTHS)
    sixteenth = np.where(eighth > 0, eighth / 2, delay(_EIGHTH + _SIXTEENTH, _LAST_SIXTEENTHS))
    phases = _phases(new, new.onsets)
    beats = new.onsets - phases
    is_even = np.isin(beats, beats[phases % _SIXTEENTH != 0])
    return new.onsets + np.select([is_even, phases == _EIGHTH, phases % _EIGHTH == _SIXTEENTH], [0, eighth, sixteenth])


def _lengths(source: Analysis, new: Lead, times: np.ndarray) -> np.ndarray:
    """How long each new note is held, given when each is played.

    A note that leads straight to the next is as detached as the song's own are, but a long one is released no earlier
    than a quarter note would be. A rest, and the breath after a line, stay as they are written.
    """
    old, grid = source.lead, source.grid
    starts, ends = (grid.quarters(ticks) * STEPS for ticks in (source.melody.starts, source.melody.ends))
    silences = (starts[1:] - ends[:-1]).clip(min=0) / np.diff(starts).clip(1, STEPS)
    examples = ~old.line_starts[1:] & (silences < 1)
    detached = np.zeros(len(new))
    if examples.any():
        detached = _usual(starts[:-1][examples], silences[examples], _line_middles(new))
    gaps = np.append(np.diff(times), np.inf)
    held = gaps - detached * np.minimum(gaps, STEPS)
    leads_on = np.append(~new.line_starts[1:], False) & (new.gaps - new.durations < _EIGHTH)
    return np.where(leads_on, held, np.minimum(held, new.durations))


def _velocities(pairing: Pairing) -> np.ndarray:
    """The old melody's loudness at each new note, with the stress that its player gives to such a note."""
    old, new = pairing.old, pairing.new
    before, after = _traits(old), _traits(new)
    stress = old.velocities - _usual(old.onsets, old.velocities, old.onsets, _LEVEL_NOTES)
    effects = np.linalg.solve(before.T @ before + _CAUTION * np.eye(before.shape[1]), before.T @ stress)
    level = _usual(old.onsets, old.velocities - before @ effects, old.onsets[pairing.models], _LEVEL_NOTES)
    return np.rint(level + after @ effects).clip(old.velocities.min(), old.velocities.max()).astype(int)


def _traits(lead: Lead) -> np.ndarray:
    """Each note's accent, length and height above its neighbours, each centred and of about unit spread: (notes, 3)."""
    length = np.log2(lead.gaps.clip(_SIXTEENTH, 2 * STEPS))
    height = (lead.pitches - _usual(lead.onsets, lead.pitches, lead.onsets, _LEVEL_NOTES)).clip(-_HIGH, _HIGH)
    traits = np.column_stack([lead.accents / ON_EIGHTH, length, 2 * height / _HIGH])
    return traits - traits.mean(axis=0)
