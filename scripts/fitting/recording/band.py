"""A random band that plays a song's chords on a SoundFont's instruments."""

from pathlib import Path

import numpy as np
import tinysoundfont
from scipy.signal import lfilter, resample_poly

from upmt_hf.formats.recording.spectrum import RATE

DRUMS = 128  # in place of a General MIDI program
GUITARS, OVERDRIVEN, KEYS = (24, 25, 25, 25, 26, 27, 27, 28, 105), (27, 29, 30), (0, 0, 0, 1, 2, 4, 5, 6, 7, 46)
PADS = (16, 17, 18, 19, 21, 48, 49, 50, 51, 52, 61, 62, 81, 88, 89, 90, 95)
BASSES = (32, 33, 33, 34, 35, 36, 38, 39)
LEADS = (0, 0, 0, 4, 9, 11, 22, 24, 25, 26, 27, 29, 30, 40, 41, 42, 48, 56, 57, 64, 65, 66, 68, 71, 73, 75, 80, 81)
_KITS = (0, 0, 8, 16, 24, 25, 32, 40)
_OVERSAMPLING = 2  # the synthesizer interpolates linearly, which would fold its treble down

Random = np.random.Generator
Rows = list[tuple[float, float, int, float]]  # start and end in beats, pitch, velocity


def _strokes(rng: Random, beats: int, bar: int, chances: list[float]) -> np.ndarray:
    """One bar's random rhythm, repeated. `chances` are those of a bar line, a beat, an eighth and a sixteenth."""
    grades = np.tile([1, 3, 2, 3], bar)
    grades[0] = 0
    pattern = np.resize(rng.random(4 * bar) < np.array(chances)[grades], 4 * beats)
    return np.flatnonzero(pattern ^ (rng.random(4 * beats) < 0.015)) / 4


def triad(chord: int) -> np.ndarray:
    """The pitch classes of a major or minor chord, root first."""
    return (chord + np.array([0, 4 - chord // 12, 7])) % 12


def drums(rng: Random, beats: int, bar: int) -> Rows:
    cymbal, snare = rng.choice([42, 42, 42, 46, 51, 54, 70]), rng.choice([38, 38, 40, 37, 39])
    kicks = [t for t in _strokes(rng, beats, bar, [1, 0.7, 0.25, 0.06]) if t % bar not in (1, 3) or snare == 39]
    backbeats = [t for t in range(beats) if t % bar in ((1, 3) if bar == 4 else (1, 2))]
    hits = [(t, 36, 110) for t in kicks] + [(t, snare, 110) for t in backbeats]
    hits += [(t, cymbal, 70 + 20 * (t % 1 == 0)) for t in np.arange(0, beats, rng.choice([0.25, 0.5, 0.5, 0.5, 1]))]
    for line in range(bar, beats, bar):
        if rng.random() < 0.2:
            hits += [(line - t, rng.choice([38, 41, 45, 48]), 95) for t in np.arange(0.25, rng.uniform(0, 2), 0.25)]
            hits.append((line, rng.choice([49, 57]), 100))
    if rng.random() < 0.25:
        hits += [(t, rng.integers(60, 78), 80) for t in _strokes(rng, beats, bar, [0.5, 0.4, 0.4, 0.2])]
    return [(t, t + 0.2, key, velocity) for t, key, velocity in hits]


def chordal(rng: Random, chords: np.ndarray, bar: int, style: str) -> Rows:
    """A "bass", "strum", "power", "pad" or "arpeggio" part over one chord a beat."""
    busy = 0 if style == "pad" else rng.uniform(0.6 if style == "arpeggio" else 0.1, 1.2)
    strokes = _strokes(rng, len(chords), bar, [1, 1.3 * busy, busy, rng.choice([0, 0, 0.5]) * busy])
    strokes = np.union1d(strokes, np.flatnonzero(np.diff(chords, prepend=-1)))
    low = rng.integers(*{"bass": (28, 36), "power": (40, 48), "strum": (40, 58)}.get(style, (48, 66)))
    span, length, roll = rng.integers(12, 25), rng.choice([1, 1, 1, 0.5]), rng.choice([0, 0.01, 0.02])
    colour = [rng.choice([2, 2, 9, 10])] if rng.random() < 0.15 else []
    rows: Rows = []
    for start, stop in zip(strokes, [*strokes[1:], len(chords)], strict=True):
        tones = triad(int(chords[int(start)]))
        root = low + (tones[0] - low) % 12
        pitches = [p for p in range(low, low + span) if p % 12 in tones or (p - root) % 12 in colour]
        if style == "bass":
            pitches = [root + (rng.choice([0, 0, 0, 0, 0, 7, 12, 2]) if start % bar else 0)]
        elif style == "power":
            pitches = [root, root + 7, root + 12]
        elif style == "arpeggio":
            pitches, stop = [rng.choice(pitches)], stop + 0.5
        end = start + (stop - start) * length
        rows += [(start + roll * i, end, p, 80 + 15 * (start % 1 == 0)) for i, p in enumerate(pitches)]
    return rows


class Band:
    """Plays notes on the instruments of one SoundFont."""

    def __init__(self, soundfont: Path) -> None:
        self.synth = tinysoundfont.Synth(samplerate=_OVERSAMPLING * RATE)
        self.font = self.synth.sfload(str(soundfont))

    def play(self, rng: Random, notes: np.ndarray, program: int, samples: int, tuning: float) -> np.ndarray:
        """Mono sound of unit power for rows of (start, end, pitch, velocity) in seconds."""
        kit = program == DRUMS
        self.synth.program_select(0, self.font, 0, int(rng.choice(_KITS) if kit else program), is_drums=kit)
        self.synth.set_tuning(0, rng.normal(0, 2) if kit else tuning + rng.normal(0, 0.04))
        total = _OVERSAMPLING * samples
        spans = (notes[:, :2] * _OVERSAMPLING * RATE).astype(int) // 64 * 64
        events = []
        for (start, end), (pitch, velocity) in zip(spans.tolist(), notes[:, 2:].astype(int).tolist(), strict=True):
            if end > max(start, 0) and start < total:
                events += [(max(start, 0), min(velocity, 127), pitch), (min(end, total), 0, pitch)]
        stereo, now = np.zeros((total, 2), np.float32), 0
        for time, velocity, pitch in [*sorted(events), (total, 0, 0)]:
            if time > now:
                self.synth.generate_simple(time - now, memoryview(stereo[now:time]).cast("B"))
            self.synth.noteon(0, pitch, velocity) if velocity else self.synth.noteoff(0, pitch)
            now = time
        self.synth.sounds_off(0)
        self.synth.generate_simple(2048)  # lets the voices die
        sound = unit(stereo[:, 0] + stereo[:, 1])
        if program in OVERDRIVEN and rng.random() < 0.7:
            sound = lfilter([1], [1, -rng.uniform(0.3, 0.8)], np.tanh(sound * rng.uniform(1, 10))).astype(np.float32)
        return unit(resample_poly(sound, 1, _OVERSAMPLING))


def unit(sound: np.ndarray) -> np.ndarray:
    """Sound scaled so that its louder stretches have about unit power."""
    powers = np.square(sound.reshape(-1, 1600)).mean(axis=1)
    return sound / np.sqrt(np.square(powers).sum() / (powers.sum() + 1e-12) + 1e-12)
