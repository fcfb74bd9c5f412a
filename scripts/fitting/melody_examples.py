"""Training examples for the melody finder: labelled pieces, rearranged as users' files are.

An arrangement is a list of parts, each a `TIMED` array whose `index` is 1 for a melody note and otherwise 0. The
corpus labels no band music, so bass lines, pads, arpeggios and riffs are made up over each piece's chords. The bare
numbers are the odds and ranges of these random choices.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from template_chords import beat_chords

from upmt_hf.formats.reading import read_song
from upmt_hf.music.melody.voice import TIMED, in_order, timed_notes, top_line
from upmt_hf.music.time.grid import find_grid
from upmt_hf.theory.chords import CHORD_TONES

Arrangement = list[np.ndarray]
Random = np.random.Generator
_LONGEST, _WHOLE_SONG = 256, 512  # quarter notes in an example of several parts, and of one
_LEGATO = 0.1  # quarter notes


def read_labelled(path: Path) -> Arrangement | None:
    """A piece with its melody part first. In unlabelled keyboard music the right hand's top line stands in."""
    song = read_song(path)
    grid = find_grid(song)
    pitched = {i: part for i, part in enumerate(song.parts) if not part.is_drum}
    parts = {i: timed_notes(song, grid, np.flatnonzero(song.notes["part"] == i)) for i in pitched}
    chosen = next((i for i, part in pitched.items() if part.name in ("MELODY", "upper", "up")), None)
    if chosen is None:
        return None
    lead = parts.pop(chosen)
    line = top_line(lead)
    if pitched[chosen].name != "MELODY":
        line = line[[not _is_under_a_held_note(note, line) for note in line]]
    lead["index"] = np.isin(lead["index"], line["index"])
    return [lead, *(_changed(notes, index=0) for notes in parts.values())]


def _is_under_a_held_note(note: np.void, line: np.ndarray) -> bool:
    held = (line["start"] < note["start"]) & (line["end"] > note["start"] + _LEGATO)
    return bool((held & (line["pitch"] > note["pitch"])).any())


def one_part(piece: Arrangement, rng: Random) -> np.ndarray:
    """The melody sharing a part with all or some of its accompaniment."""
    melody, *backing = _excerpt(piece, rng, rng.choice([64, 160, _WHOLE_SONG], p=[0.1, 0.15, 0.75]))
    backing = [notes[rng.random(len(notes)) < rng.choice([0.75, 0.9, 1, 1])] for notes in backing]
    melody = _changed(melody, pitch=melody["pitch"] + rng.choice([-12, 0, 12], p=[0.03, 0.9, 0.07]))
    kind = rng.random()
    if kind < 0.1:  # the right hand only
        backing = [notes[notes["pitch"] >= rng.integers(55, 65)] for notes in backing]
    elif kind < 0.2:
        backing = [notes for notes in backing if rng.random() < 0.5]
    if kind > 0.94 or (kind < 0.2 and rng.random() < 0.5) or not backing:
        melody = _thickened(melody, rng)
    return _performed([_merged(*_voiced([melody, *backing], rng))], rng)[0]


def many_parts(piece: Arrangement, rng: Random) -> Arrangement:
    """The piece as it is or for a band, its melody sometimes thickened, doubled or handed on."""
    melody, *backing = _excerpt(piece, rng, _LONGEST)
    if not backing or rng.random() < 0.5:
        heard = _merged(melody, *backing)
        chords = beat_chords(heard["start"], heard["end"], heard["pitch"], _LONGEST)
        chords = np.maximum(chords[: int(melody["end"].max()) + 1], 0)
        players = [_bass, *(_PLAYERS[i] for i in rng.integers(len(_PLAYERS), size=rng.integers(1, 6)))]
        band = [_sometimes(_in_turn(player, chords, rng), rng) for player in players]
        band += [_changed(notes, pitch=notes["pitch"] + rng.choice([0, -12])) for notes in band if rng.random() < 0.15]
        backing = [notes for notes in backing if rng.random() < 0.4] + band
        melody = _changed(melody, pitch=melody["pitch"] + rng.choice([-12, 0, 0, 0, 12]))
    elif len(backing) > 1 and rng.random() < 0.15:
        melody = _merged(melody, backing.pop(0))
    if rng.random() < 0.15:
        melody = _thickened(melody, rng)
    parts = [melody, *backing]
    if rng.random() < 0.5:
        parts = _handed_on(melody, backing, rng)
    if rng.random() < 0.15:
        parts.append(_sometimes(_changed(melody, pitch=melody["pitch"] + rng.choice([-12, 0, 12])), rng))
    loudness = rng.random()
    parts = [notes for notes in parts if len(notes) >= 12]
    if loudness < 0.8:
        spread = 0 if loudness < 0.4 else 15
        parts = [_changed(n, velocity=90 + spread * (rng.normal() + 0.6 * n["index"].mean())) for n in parts]
    return _performed(parts, rng)


def _changed(notes: np.ndarray, **fields: np.ndarray | float) -> np.ndarray:
    notes = notes.copy()
    for field, value in fields.items():
        notes[field] = value
    return notes


def _merged(*parts: np.ndarray) -> np.ndarray:
    return in_order(np.concatenate(parts))


def _voiced(parts: Arrangement, rng: Random) -> Arrangement:
    """At one velocity, as many files are, or with a balance that may or may not bring the melody out."""
    style = rng.random()
    if style < 0.55:
        return [_changed(notes, velocity=80) for notes in parts]
    parts = [notes for notes in parts if len(notes)]
    levels = [notes["velocity"].mean() if style < 0.7 else 80 for notes in parts]
    touch, spread = rng.choice([0, 2, 8]), rng.uniform(0.6, 1.4)
    return [
        _changed(n, velocity=80 + spread * (n["velocity"] - level + rng.normal(0, 4)) + rng.normal(0, touch, len(n)))
        for n, level in zip(parts, levels, strict=True)
    ]


def _excerpt(piece: Arrangement, rng: Random, longest: int) -> Arrangement:
    """At most `longest` quarter notes around a melody note, now and then written in other note values."""
    first = max(rng.choice(piece[0]["start"]) - longest * 0.6, 0) // 4 * 4
    stretch = rng.choice([0.5, 1, 2], p=[0.07, 0.8, 0.13])
    parts = [notes[(notes["start"] >= first) & (notes["start"] < first + longest)] for notes in piece]
    return [
        _changed(n, start=(n["start"] - first) * stretch, end=(n["end"] - first) * stretch) for n in parts if len(n)
    ]


def _performed(parts: Arrangement, rng: Random) -> Arrangement:
    """Transposed, and sometimes quantised or played loosely, so that no source's habits give the melody away."""
    shift, style = rng.integers(-5, 5), rng.random()
    performed = []
    for notes in parts:
        start, end = notes["start"], notes["end"]
        end = start + (end - start) * rng.uniform(0.9, 1.05)
        if style < 0.15:
            start, end = np.rint(start * 12) / 12, np.ceil(end * 4 - 0.2) / 4
        elif style < 0.35:
            start, end = start + rng.uniform(-0.04, 0.04, len(notes)), end + rng.uniform(-0.08, 0.04, len(notes))
        start = np.maximum(start, 0)
        end, pitch = np.maximum(end, start + 0.05), (notes["pitch"] + shift).clip(0, 127)
        performed.append(in_order(_changed(notes, start=start, end=end, pitch=pitch)))
    return performed


def _thickened(melody: np.ndarray, rng: Random) -> np.ndarray:
    """The melody on top of octaves, thirds, sixths or block chords."""
    voicings: list[list[tuple[int, ...]]] = [
        [(12,)],
        [(3, 4)],
        [(8, 9)],
        [(5,)],
        [(3, 4, 5), (7, 8, 9)],
        [(5, 7, 8, 9), (12,)],
    ]
    under = melody[rng.random(len(melody)) < rng.choice([0.4, 1])]
    voices = voicings[rng.integers(len(voicings))]
    return _merged(
        melody, *(_changed(under, pitch=under["pitch"] - rng.choice(v, len(under)), index=0) for v in voices)
    )


def _handed_on(melody: np.ndarray, backing: Arrangement, rng: Random) -> Arrangement:
    """Two or three instruments take the melody in turns. One of them may accompany in between."""
    count, turn = rng.integers(2, 4), rng.choice([16, 32, 32, 64, 128])
    first = rng.integers(16) * 4
    turns = [melody[(melody["start"] + first) // turn % count == player] for player in range(count)]
    turns[1] = _changed(turns[1], pitch=turns[1]["pitch"] + rng.choice([-12, 0, 0, 12]))
    if rng.random() < 0.4:
        other, *backing = (backing[i] for i in rng.permutation(len(backing)))
        turns[1] = _merged(turns[1], other[(other["start"] + first) // turn % count != 1])
    return [*turns, *backing]


def _sometimes(notes: np.ndarray, rng: Random) -> np.ndarray:
    """The part resting for some eight-bar sections."""
    return notes[(rng.random(64) < rng.choice([0.4, 0.7, 1, 1]))[(notes["start"] // 32).astype(int)]]


# A figure is rows of (start, length, chord tone counted up from the root, further semitones), and its length.
Figure = tuple[list[tuple[float, float, int, int]], int]


def _in_turn(player: Callable[[Random], tuple[Figure, int]], chords: np.ndarray, rng: Random) -> np.ndarray:
    """A player's figure repeated over the chords of each quarter note, with a new one now and then."""
    (figure, span), lowest = player(rng)
    steady, rows = rng.random() < 0.2, []
    for bar in range(0, len(chords), span):
        if bar % 32 == 0 and rng.random() < 0.3:
            (figure, _), _ = player(rng)
        for start, length, degree, offset in figure:
            if start < span and bar + start < len(chords):
                chord = chords[0 if steady else int(bar + start) // 2 * 2]
                tones = np.flatnonzero(np.roll(CHORD_TONES[chord], -(chord % 12)))[:3]
                pitch = lowest + (chord - lowest) % 12 + tones[degree % 3] + degree // 3 * 12 + offset
                rows.append((bar + start, bar + start + length, pitch, 80, 0))
    return in_order(np.array(rows, TIMED))


def _rhythm(rng: Random, span: int, units: list[float]) -> list[tuple[float, float]]:
    starts = np.arange(0, span, unit := rng.choice(units))
    starts = starts[(rng.random(len(starts)) < rng.choice([0.5, 0.7, 1, 1])) | (starts == starts[rng.integers(2)])]
    lengths = np.diff(starts, append=span) if rng.random() < 0.6 else np.full(len(starts), unit)
    return list(zip(starts, lengths * rng.choice([0.5, 0.9, 1]), strict=True))


def _bass(rng: Random) -> tuple[Figure, int]:
    degrees = [[0], [0, 3], [0, 0, 2], [0, 1, 2, 3]][rng.integers(4)]
    figure = [
        (*beat, rng.choice(degrees), rng.choice([0, 0, 0, 0, 2, -2])) for beat in _rhythm(rng, 8, [0.5, 0.5, 1, 2])
    ]
    return (figure, 8), int(rng.integers(26, 44))


def _pad(rng: Random) -> tuple[Figure, int]:
    span, degrees = int(rng.choice([2, 4, 4, 8])), [[0], [1], [2], [0, 2], [0, 1, 2], [1, 2, 3, 4]][rng.integers(6)]
    return ([(0, span, degree, 0) for degree in degrees], span), int(rng.integers(46, 76))


def _arpeggio(rng: Random) -> tuple[Figure, int]:
    shapes = [[0, 1, 2, 3], [0, 1, 2, 1], [0, 2, 1, 2], [3, 2, 1], [0, 3], rng.integers(6, size=8).tolist()]
    shape = shapes[rng.integers(len(shapes))]
    beats = _rhythm(rng, 4, [0.25, 0.25, 1 / 3, 0.5, 0.5, 1])
    return ([(*beat, shape[i % len(shape)], 0) for i, beat in enumerate(beats)], 4), int(rng.integers(44, 76))


def _strum(rng: Random) -> tuple[Figure, int]:
    degrees = [[0], [1], [0, 2], [0, 2, 3], [0, 1, 2], [1, 2, 3], [0, 2, 3, 4, 5]][rng.integers(7)]
    figure = [(*beat, degree, 0) for beat in _rhythm(rng, 4, [0.25, 0.5, 0.5, 1]) for degree in degrees]
    return (figure, 4), int(rng.integers(38, 68))


def _riff(rng: Random) -> tuple[Figure, int]:
    span, voices = int(rng.choice([2, 4, 8])), [0, 7][: rng.integers(1, 3)]
    beats = [(beat, rng.choice([0, 0, 0, 0, -2, 1, 2, 3, 5, 7, 12])) for beat in _rhythm(rng, span, [0.25, 0.5])]
    return ([(*beat, 0, step + voice) for beat, step in beats for voice in voices], span), int(rng.integers(34, 58))


_PLAYERS = (_pad, _arpeggio, _strum, _riff)
