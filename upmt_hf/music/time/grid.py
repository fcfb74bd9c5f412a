"""The beat grid: from a file's ticks to quarter notes, steps and bars."""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from upmt_hf.errors import OptionError, SongError
from upmt_hf.formats.midi import smf
from upmt_hf.formats.song import MAX_QUARTERS, Song
from upmt_hf.music.lead import Bars
from upmt_hf.music.time import bars, pulse
from upmt_hf.music.time.bars import Signatures
from upmt_hf.music.time.clock import Clock, clock_through, written_clock
from upmt_hf.theory.chroma import Notes
from upmt_hf.theory.indexing import strictly_increasing
from upmt_hf.theory.metre import COMMON_TIME, STEPS, Metre, bar_length, beat_length, is_compound

MAX_FREE_HOURS = 2

_MARGIN = 16  # quarter notes of grid after the last note
_USUAL_METRES = [COMMON_TIME, (3, 4)]
_FINEST_UNIT = 5  # of a time signature, as a power of two
_ON_AN_EIGHTH = 0.1  # eighths by which a time signature may miss one
_EARLY = 0.1  # seconds by which the first note may come before its beat
_EXACT_ONSETS, _NEARLY_ALL = 0.3, 0.9  # the share above chance, and the share at most, that shows a sequenced file
_SMPTE_CHANCE = 0.05

# For snapping. Prices and errors are squared steps.
_SIXTEENTH, _TRIPLET, _SEXTUPLET = STEPS // 4, STEPS // 3, STEPS // 6
_DIVISIONS = (_SIXTEENTH, _TRIPLET, _SEXTUPLET, 1)
_SHARED_STEP, _FINEST_PRICE = 4, 2.4
_CLEARLY_BETTER = 0.3
_DOUBT = 4  # beats that are counted as straight, so that a few prove no swing
# The price of a division at two shares of the beats that prefer it, with a straight line between.
_TRIPLET_PRICE, _SEXTUPLET_PRICE = ([0.25, 0.65], [0.9, -0.9]), ([0.08, 0.2], [1.6, 0.1])


@dataclass(frozen=True, eq=False)
class Grid(Clock):
    """A clock that spans the song from the start of its first bar, which may be before tick 0.

    Attributes:
        bars: The bar lines, in steps.
        estimated: Whether the beat or the bar lines come from the notes rather than from the file.
    """

    bars: Bars
    estimated: bool = False


def parse_metre(text: str) -> Metre:
    """Read "3/4" or "6/8"."""
    found = re.fullmatch(r"([1-9][0-9]?)\s*/\s*(1|2|4|8|16)", text.strip())
    if not found:
        raise OptionError(f"{text!r} is not a metre: write it like 3/4 or 6/8")
    return int(found[1]), int(found[2])


def find_grid(song: Song, metre: Metre | None = None) -> Grid:
    """The song's beat and bars: the file's if the notes follow them. `metre` replaces its time signatures.

    Raises:
        SongError: The song is longer than a limit.
    """
    try:
        return _find_grid(song, metre)
    except SongError as error:
        raise SongError(f"{song.name}: {error}") from None


def _find_grid(song: Song, metre: Metre | None) -> Grid:
    clock = written_clock(song)
    if clock.quarters(song.notes["end"]).max() > MAX_QUARTERS:
        raise SongError(f"the song is longer than the limit of {MAX_QUARTERS:,} quarter notes")
    notes = song.notes[song.pitched] if song.pitched.any() else song.notes  # a drum track must change nothing
    written = _written_signatures(song, clock)
    grid = _grid(song, notes, clock, written or {0: COMMON_TIME})
    main = metre or bars.main_metre(written or {0: COMMON_TIME}, int(clock.steps(notes["end"]).max()))

    heard = _heard_clock(song, notes, grid, written, main)
    if heard is None:
        if written and not metre:
            return grid
        metres = [metre] if metre else _USUAL_METRES
        signatures = bars.regular_signatures(_timed(notes, grid), metres)
        return _grid(song, notes, grid, signatures, estimated=signatures != {0: main})

    # A file that was only stretched still has its time signatures on beats.
    marks = heard.quarters(clock.ticks(np.array([*written] or [0]) / STEPS))
    stretched = np.abs(2 * marks - np.rint(2 * marks)).max() < _ON_AN_EIGHTH
    if stretched and len(written) > 1 and not metre:
        moved = dict(zip((np.rint(2 * marks).astype(int) * STEPS // 2).tolist(), written.values(), strict=True))
        return _grid(song, notes, heard, moved, estimated=True)
    metres = [main] if metre or main != COMMON_TIME else _USUAL_METRES  # programs write 4/4 unasked
    origin = round(2 * marks[0]) * STEPS // 2 if stretched else None
    signatures = bars.free_signatures(_timed(notes, heard), metres, origin)
    return _grid(song, notes, heard, signatures, estimated=True)


def _written_signatures(song: Song, clock: Clock) -> Signatures:
    """The file's valid time signatures. One beat a bar throughout is how programs say that they do not know."""
    written = [(tick, *data[:2]) for tick, data in song.metas(smf.METRE) if len(data) > 1]
    valid = {tick: (count, 2**power) for tick, count, power in written if count and power <= _FINEST_UNIT}
    if set(valid.values()) <= {(1, 4)}:
        return {}
    return {0: COMMON_TIME} | dict(zip(clock.steps(np.array([*valid])).tolist(), valid.values(), strict=True))


def _grid(song: Song, notes: np.ndarray, clock: Clock, signatures: Signatures, estimated: bool = False) -> Grid:
    """Put step 0 on the first bar line, which for a short first bar is where a whole one would start."""
    origin, signatures = bars.from_first_bar(signatures)
    first, end = int(clock.steps(notes["start"][0])), int(clock.steps(notes["end"]).max())
    lines = bars.lay_bars(signatures, first - origin, end - origin + _MARGIN * STEPS)
    clock = clock.between(origin / STEPS, clock.quarters(song.notes["end"]).max() + _MARGIN)
    return Grid(clock.knot_ticks, clock.knot_quarters, lines, estimated)


def _timed(notes: np.ndarray, clock: Clock) -> Notes:
    return Notes(clock.quarters(notes["start"]), clock.quarters(notes["end"]), notes["pitch"])


def _heard_clock(song: Song, notes: np.ndarray, grid: Grid, written: Signatures, metre: Metre) -> Clock | None:
    """The beat of the notes, or None if it is the file's."""
    starts, ends, _ = _timed(notes, grid)
    if _is_sequenced(song, starts):
        return None
    # The file's own time at its average pace: tempo changes that it states need not be found again.
    pace = round(np.ptp(song.seconds(notes["start"][[0, -1]])) / max(np.ptp(starts), 1e-9), 6)
    onsets = pulse.Onsets.of(starts * pace, ends * pace, notes["pitch"], notes["velocity"])
    if len(onsets.times) < pulse.MIN_ONSETS:
        return None
    quarters = onsets.times / pace
    if pulse.is_in_time(onsets, quarters - grid.bars.starts[grid.bars.index(quarters * STEPS)] / STEPS):
        return None
    if np.ptp(onsets.times) > MAX_FREE_HOURS * 3600:
        raise SongError(f"the song is played freely for longer than the limit of {MAX_FREE_HOURS} hours")

    compound = bool(is_compound(metre))
    beat = beat_length(metre) / STEPS if compound else 1.0
    # The file's tempo may be right after all; and a passing time signature tends to last one bar.
    passing = [(stop - start) / bar_length(written[start]) for start, stop in pairwise(written)]
    beats = pulse.steady_beats(onsets, compound, pace * beat * np.array([1, min(passing, default=1)]))
    if beats is None:
        beats = pulse.drifting_beats(onsets, compound)
    # Beats are counted from the last one before the music.
    numbers = np.arange(len(beats)) - (np.searchsorted(beats, onsets.times[0] - _EARLY) - 1)
    wide = clock_through(grid.knot_ticks, grid.knot_quarters)
    return clock_through(np.interp(beats / pace, wide.knot_quarters, wide.knot_ticks), numbers * beat)


def _is_sequenced(song: Song, starts: np.ndarray) -> bool:
    """Whether far more onsets lie exactly on sixteenths and triplets than would by chance."""
    steps = np.unique(starts) * STEPS
    places = [step for step in range(STEPS) if step % _SIXTEENTH == 0 or step % _TRIPLET == 0]
    exact = (np.abs(steps - np.rint(steps)) < 1e-4) & np.isin(np.rint(steps) % STEPS, places)
    chance = len(places) / song.file.division if song.file.division > 0 else _SMPTE_CHANCE
    return bool(exact.mean() >= min(_EXACT_ONSETS + chance, _NEARLY_ALL))


def snap(quarters: np.ndarray) -> np.ndarray:
    """Melody onsets as strictly increasing steps. Each beat takes the plainest division that explains its notes."""
    exact = quarters * STEPS
    beat = np.unique(np.floor(quarters + 1 / STEPS), return_inverse=True)[1]
    options = [np.rint(exact / unit).astype(int) * unit for unit in _DIVISIONS]
    misses = [(steps - exact) ** 2 + _SHARED_STEP * np.append(False, np.diff(steps) == 0) for steps in options]
    errors = np.array([np.bincount(beat, each) for each in misses])
    steps = np.choose(np.argmin(errors + _oddness(*errors[:3])[:, None], axis=0)[beat], options)
    return strictly_increasing(steps)


def _oddness(sixteenths: np.ndarray, triplets: np.ndarray, sextuplets: np.ndarray) -> np.ndarray:
    """The price of each division, given its error in every beat. In a song that swings, triplets are the plain one."""
    disputed = np.abs(triplets - sixteenths) > _CLEARLY_BETTER
    swing = np.sum(disputed & (triplets < sixteenths)) / (disputed.sum() + _DOUBT)
    shuffle = np.sum(sextuplets + _CLEARLY_BETTER < np.minimum(sixteenths, triplets)) / (len(sextuplets) + _DOUBT)
    return np.array([0, np.interp(swing, *_TRIPLET_PRICE), np.interp(shuffle, *_SEXTUPLET_PRICE), _FINEST_PRICE])
