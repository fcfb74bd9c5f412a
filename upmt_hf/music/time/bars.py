"""Bar lines, from time signatures or from where the harmony changes. Times are steps."""

import math

import numpy as np

from upmt_hf.errors import SongError
from upmt_hf.formats.song import MAX_BARS
from upmt_hf.music.lead import Bars
from upmt_hf.theory.chroma import Notes, chroma
from upmt_hf.theory.metre import STEPS, Metre, bar_length, beat_length, is_compound

Signatures = dict[int, Metre]  # by the step at which each starts, in time order

# In standard deviations of the evidence for one downbeat.
_ODD_BAR_COST = 5.0
_HINT = 3.0
_CLEAR_LEAD = 0.7  # for each bar

_HARMONY, _LENGTH = 2, 1.5  # how much they count as evidence, beside a low note
_EARLY, _ON_BEAT = 0.05, 0.15  # beats by which a chord may come early, and a note be off
_RING, _LONG = 0.5, 4  # quarter notes: the least and the most for which a note counts
_DEEP = 24  # semitones under the middle pitch, past which a note is no more of a bass
_MOST_BEATS = 13  # in an odd bar


def main_metre(signatures: Signatures, end: int) -> Metre:
    """The metre that lasts longest before step `end`."""
    lasts = dict.fromkeys(signatures.values(), 0)
    for (start, metre), stop in zip(signatures.items(), [*list(signatures)[1:], end], strict=True):
        lasts[metre] += min(stop, end) - min(start, end)
    return max(lasts, key=lasts.__getitem__)


def from_first_bar(signatures: Signatures) -> tuple[int, Signatures]:
    """The step of the first bar line, and the signatures counted from it. A short first bar is made a whole one."""
    changes = list(signatures.items())
    if len(changes) > 1:
        (start, opening), (stop, metre) = changes[:2]
        if stop - start <= bar_length(opening) and stop - start < bar_length(metre):
            changes[0] = (stop - bar_length(metre), metre)
    origin = changes[0][0]
    return origin, {start - origin: metre for start, metre in changes}


def lay_bars(signatures: Signatures, first_note: int, end: int) -> Bars:
    """The bars up to step `end`. The first is a pickup, number 0, if its music starts a beat or more into it."""
    starts: list[int] = []
    metres: list[Metre] = []
    for (start, metre), stop in zip(signatures.items(), [*list(signatures)[1:], end], strict=True):
        lines = range(start, min(stop, end), bar_length(metre))
        if len(starts) + len(lines) > MAX_BARS:
            raise SongError(f"the song is longer than the limit of {MAX_BARS:,} bars")
        starts += lines
        metres += [metre] * len(lines)
    length = starts[1] if len(starts) > 1 else 0
    is_pickup = min(STEPS, length // 2) - 1 <= first_note < length - 1
    return Bars(np.array(starts), np.array(metres), 0 if is_pickup else 1)


def regular_signatures(notes: Notes, metres: list[Metre]) -> Signatures:
    """One metre throughout: the first of `metres` from step 0, unless the music clearly says otherwise."""
    beat, evidence = _downbeat_evidence(notes, metres)
    options = []
    for metre in metres:
        count = bar_length(metre) // beat
        bars = len(evidence) / count
        scores = np.bincount(-np.arange(len(evidence)) % count, evidence) / bars
        if metre == metres[0]:
            scores[0] = max(scores[0], 0) + _CLEAR_LEAD + 1 / math.sqrt(bars)
        options.append((scores.max(), -int(scores.argmax()) * beat, metre))
    _, start, metre = max(options)
    return {start: metre}


def free_signatures(notes: Notes, metres: list[Metre], origin: int | None) -> Signatures:
    """Bars of one of the metres, with an odd one where the music has one or the beat slipped.

    Args:
        notes: The song's pitched notes.
        metres: The metres to choose from, the likeliest first.
        origin: A step that is probably a bar line.
    """
    beat, evidence = _downbeat_evidence(notes, metres)
    known = None if origin is None or origin % beat else origin // beat
    options = []
    for metre in metres:
        count = bar_length(metre) // beat
        openings = {line: _HINT * (known is not None and (line - known) % count == 0) for line in range(-count, 0)}
        score, lines = _best_lines(evidence, openings)
        # Shorter bars collect more evidence by chance.
        options.append((score * math.sqrt(count / 4) + _HINT / 2 * (metre == metres[0]), metre, lines))
    _, metre, lines = max(options)
    unit = max(metre[1], 4)
    lengths = [*(np.diff(lines) * beat).tolist(), bar_length(metre)]
    return {
        line * beat: metre if length == bar_length(metre) else (max(length * unit // (4 * STEPS), 1), unit)
        for line, length in zip(lines, lengths, strict=True)
    }


def _downbeat_evidence(notes: Notes, metres: list[Metre]) -> tuple[int, np.ndarray]:
    """The steps in a beat, and how much each beat sounds like the first of a bar, in standard deviations.

    Bars start where the harmony changes and where long and low notes start.
    """
    steps = math.gcd(beat_length(metres[0]) if is_compound(metres[0]) else STEPS, *map(bar_length, metres))
    (starts, ends, pitches), beat = notes, steps / STEPS
    beats = int(starts[-1] / beat + 0.5) + 1
    heard = chroma(starts, np.maximum(ends, starts + _RING), pitches, (np.arange(-2, beats + 2) - _EARLY) * beat)
    pairs = np.sqrt(heard[:-1] + heard[1:])
    pairs /= np.linalg.norm(pairs, axis=1, keepdims=True) + 1e-9
    change = (pairs[2:] * (pairs[2:] - pairs[:-2])).sum(axis=1)[:beats]

    nearest = np.rint(starts / beat).astype(int)
    on_beat = np.abs(starts / beat - nearest) < _ON_BEAT
    weight = np.sqrt(np.bincount(nearest, on_beat * np.minimum(ends - starts, _LONG), beats))
    depth = np.zeros(beats + 2)
    np.maximum.at(depth, nearest[on_beat] + 1, (np.median(pitches) - pitches[on_beat]).clip(0, _DEEP))
    bass = depth[1:-1] - (depth[:-2] + depth[2:]) / 2
    return steps, _standard(_HARMONY * _standard(change) + _LENGTH * _standard(weight) + _standard(bass)).round(6)


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() + 1e-6)


def _best_lines(evidence: np.ndarray, openings: dict[int, float]) -> tuple[float, list[int]]:
    """The best total and its beats. `openings` scores each beat of the bar before beat 0 as a bar line."""
    count, totals = len(openings), dict(openings)
    lengths = dict.fromkeys(range(2, min(count + 2, _MOST_BEATS) + 1), _ODD_BAR_COST) | {count: 0.0}
    previous = {}
    for line, gain in enumerate(evidence.tolist()):
        reachable = ((totals[line - n] - cost, line - n) for n, cost in lengths.items() if n <= line or n == count)
        total, previous[line] = max(reachable)
        totals[line] = total + gain
    lines = [max(range(len(evidence) - count, len(evidence)), key=totals.__getitem__)]
    while lines[-1] > 0:
        lines.append(previous[lines[-1]])
    return totals[lines[0]], lines[::-1]
