"""Eight-second clips of a lead and a band, each with the labels that the network should give it."""

from pathlib import Path

import band
import numpy as np
import singer
from band import unit
from network import PITCH_BINS

from upmt_hf.formats.recording.hearing import LOWEST_PITCH, Kind
from upmt_hf.formats.recording.spectrum import BINS_A_SEMITONE, FRAME_SECONDS, HOP

FRAMES = 400
SAMPLES, SECONDS = FRAMES * HOP, FRAMES * FRAME_SECONDS
STEPS = SAMPLES // singer.STEP
TICKS = 48  # a beat, in songs.npz
LEADS = {"words": 0.58, "hum": 0.09, "whistle": 0.02, "played": 0.14, "talk": 0.06, "none": 0.11}
# Columns of a clip's labels. A negative value is unknown.
KIND, PITCH, ONSET, BEAT, DOWNBEAT, CHORD, BAND = range(7)

Random = np.random.Generator


def _bumps(times: np.ndarray) -> np.ndarray:
    distances = np.arange(FRAMES)[:, None] - times / FRAME_SECONDS
    return np.exp(-0.5 * (distances / 1.2) ** 2).max(axis=1, initial=0)


class Excerpt:
    """A stretch of a song in a random key and tempo, from a bar line."""

    def __init__(self, rng: Random, notes: np.ndarray, chords: np.ndarray, bar: int, is_pop: bool) -> None:
        tempo = np.exp(rng.uniform(np.log(64), np.log(175)))
        self.beats = int(SECONDS * tempo / 60) + bar + 1
        first = min(rng.choice(notes[notes[:, 3] == 0, 0]) // TICKS // bar * bar, len(chords) - 2 * bar - self.beats)
        first -= first % bar
        if is_pop:  # their bar lines are often off, and chords change on the true ones
            changes = np.flatnonzero(np.diff(chords, prepend=-1))
            near = changes[np.abs(changes - first - 8) < 20]
            first += np.argmax(np.bincount(near % bar, minlength=bar) + 0.5 * (np.arange(bar) == 0))
        self.bar, self.tempo, self.shift = bar, tempo, rng.integers(-6, 6)
        chords = chords[first : first + self.beats].astype(int)
        self.chords = chords // 12 * 12 + (chords + self.shift) % 12
        starts = notes[:, 0] / TICKS - first
        rows = np.column_stack([starts, starts + notes[:, 1] / TICKS, notes[:, 2] + self.shift, 85 + 0 * starts])
        inside = (rows[:, 1] > 0) & (starts < self.beats)
        self.melody, self.second, self.piano = (rows[inside & (notes[:, 3] == role)] for role in range(3))
        self.melody = self.melody[np.diff(self.melody[:, 0], append=np.inf) * 60 / tempo > 0.11]
        lengths = 60 / tempo * np.exp(rng.choice([0, 0.01, 0.03]) * singer.wander(rng, self.beats + 1, 3))
        self.clock = np.cumsum(lengths) - lengths[0] - rng.uniform(0, bar * 60 / tempo)
        self.offbeat = rng.uniform(0.57, 0.67) if rng.random() < 0.15 else 0.5

    def timed(self, rng: Random, rows: band.Rows | np.ndarray, looseness: float) -> np.ndarray:
        """Notes in seconds, swung and played a little unevenly."""
        notes = np.array(rows, float).reshape(-1, 4)
        swung = notes[:, :2] // 1 + np.interp(notes[:, :2] % 1, [0, 0.5, 1], [0, self.offbeat, 1])
        notes[:, :2] = np.interp(swung, np.arange(len(self.clock)), self.clock)
        notes[:, 0] += np.clip(rng.normal(0, looseness, len(notes)), -0.04, 0.04)
        notes[:, 3] += rng.normal(0, 7, len(notes))
        return notes


class Clips:
    """Makes clips from the files that `material.py` wrote and a SoundFont."""

    def __init__(self, folder: Path, soundfont: Path) -> None:
        songs = dict(np.load(folder / "songs.npz"))
        notes = np.split(songs["notes"].T.astype(int), songs["ends"][:-1])
        self.songs = list(zip(notes, songs["chords"], songs["bars"], songs["is_pop"], strict=True))
        self.speech = singer.Speech(folder / "speech.npz")
        self.band = band.Band(soundfont)

    def make(self, rng: Random) -> tuple[np.ndarray, np.ndarray]:
        """The lead and the band, each as middle and side: (4, SAMPLES); and the labels: (7, FRAMES)."""
        excerpt = Excerpt(rng, *self.songs[rng.integers(len(self.songs))])
        lead = rng.choice(list(LEADS), p=list(LEADS.values()))
        alone = rng.random() < {"words": 0.12, "played": 0.2, "none": 0.15}.get(lead, 0.75)
        tuning = rng.uniform(-0.5, 0.5) if alone or rng.random() < 0.25 else rng.normal(0, 0.05)
        sound, labels = np.zeros((4, SAMPLES), np.float32), np.full((7, FRAMES), -1, np.float32)
        labels[[KIND, ONSET, BAND]] = 0
        tune = self._tune(rng, excerpt, lead, alone, tuning)
        if lead == "talk":
            sound[0] = unit(singer.voice(rng, *self.speech.talk(rng, STEPS)))
            labels[KIND], labels[ONSET] = Kind.SPOKEN, -1
        elif lead != "none" and len(tune):
            sound[:2] = self._lead(rng, excerpt, tune, lead, alone, tuning)
            for start, end, pitch in tune:
                frames = slice(max(round(start / FRAME_SECONDS), 0), round(end / FRAME_SECONDS))
                labels[KIND, frames] = Kind.PLAYED if lead == "played" else Kind.SUNG
                labels[PITCH, frames] = np.clip((pitch - LOWEST_PITCH) * BINS_A_SEMITONE + 1, 0, PITCH_BINS - 1)
            labels[ONSET] = _bumps(tune[:, 0])
        if not alone:
            pitched = lead != "none" or rng.random() < 0.75
            sound[2:] = self._band(rng, excerpt, lead, tuning, pitched)
            labels[BEAT], labels[DOWNBEAT] = _bumps(excerpt.clock), _bumps(excerpt.clock[:: excerpt.bar])
            labels[BAND] = 1
            if pitched:
                beats = np.searchsorted(excerpt.clock, np.arange(FRAMES) * FRAME_SECONDS, "right") - 1
                labels[CHORD] = excerpt.chords[np.minimum(beats, excerpt.beats - 1)]
        return sound, labels

    def _tune(self, rng: Random, excerpt: Excerpt, lead: str, alone: bool, tuning: float) -> np.ndarray:
        """Rows of (start, end, fractional pitch) in the lead's range."""
        notes = excerpt.timed(rng, excerpt.melody, 0.005 if lead == "played" else 0.02)[:, :3]
        if rng.random() < 0.35:  # a pause between lines
            notes = notes[np.abs(notes[:, 0] - rng.uniform(0, SECONDS)) > rng.uniform(0.5, 2.5)]
        notes = notes[(notes[:, 1] > 0.1) & (notes[:, 0] < SECONDS - 0.1)]
        if not len(notes):
            return notes
        gaps = np.diff(notes[:, 0], append=SECONDS)
        legato = (gaps < 0.8) & (rng.random(len(notes)) < rng.uniform(0.5, 1.3))
        lengths = np.where(legato, gaps, (notes[:, 1] - notes[:, 0]) * rng.uniform(0.6, 1.3, len(notes)))
        notes[:, 1] = notes[:, 0] + np.minimum(np.maximum(lengths, 0.12), gaps)
        notes = notes[gaps > 0.07]
        height = rng.uniform(*{"whistle": (78, 92), "played": (60, 80)}.get(lead, (50, 70)))
        notes[:, 2] += 12 * np.rint((height - notes[:, 2].sum() / max(len(notes), 1)) / 12) + tuning
        if alone and lead != "played":
            notes[:, 2] += rng.normal(0, 0.2, len(notes))
        return notes[notes[:, 1] > 0.05]

    def _lead(
        self, rng: Random, excerpt: Excerpt, tune: np.ndarray, lead: str, alone: bool, tuning: float
    ) -> np.ndarray:
        """The lead, with any doubles and harmony voices, as middle and side."""
        if lead == "played":
            notes = np.column_stack([tune[:, :2], np.rint(tune[:, 2] - tuning), rng.normal(95, 7, len(tune))])
            sound = self.band.play(rng, notes, rng.choice(band.LEADS), SAMPLES, tuning)
            return np.outer([1, rng.normal(0, 0.15)], sound)
        freedom = rng.uniform(0.4, 1.5) if lead == "words" else max(rng.uniform(-0.2, 1), 0)
        if lead == "words":
            mouth = self.speech.words(rng, tune, STEPS)
        else:
            mouth = singer.wordless(rng, tune, STEPS, formants=rng.choice([0, 1, 3]) * (lead == "hum"))

        def sung(moves: np.ndarray | float) -> np.ndarray:
            notes = tune.copy()
            notes[:, 2] += moves + (0 if alone else rng.normal(0, 0.17 * freedom, len(tune)))
            pitch = singer.contour(rng, notes, STEPS, freedom) + freedom * rng.uniform(0, 1) * mouth.inflection
            return unit(singer.voice(rng, mouth, pitch, pure=lead == "whistle"))

        sound = np.outer([1, rng.normal(0, 0.04)], sung(0))
        if not alone and rng.random() < 0.25:
            sound += np.outer([1, rng.uniform(-1, 1)], np.roll(sung(0), rng.integers(-300, 500))) * rng.uniform(0.3, 1)
        for _ in range(0 if alone else rng.choice(3, p=[0.72, 0.2, 0.08])):
            scale = np.unique([band.triad(chord) for chord in excerpt.chords])
            options = rng.choice([[3, 4, 5], [3, 4, 5], [-3, -4, -5], [-8, -9, -7], [12] * 3, [-12] * 3])
            fits = np.isin((np.rint(tune[:, 2:] - tuning) + options) % 12, scale)
            harmony = np.roll(sung(options[fits.argmax(axis=1)]), rng.integers(-300, 500))
            sound += np.outer([1, rng.uniform(-1, 1)], harmony) * rng.uniform(0.2, 0.65)
        return sound

    def _band(self, rng: Random, excerpt: Excerpt, lead: str, tuning: float, pitched: bool) -> np.ndarray:
        """A few random parts, balanced and panned, as middle and side."""
        chords, bar = excerpt.chords, excerpt.bar
        kit = (band.drums(rng, excerpt.beats, bar), [band.DRUMS], 0.1)
        lines = excerpt.second if len(excerpt.second) else excerpt.melody[::2]
        offers = [  # chance, notes, programs, how far from the middle
            (0.65, *kit),
            (0.7, bass := band.chordal(rng, chords, bar, "bass"), band.BASSES, 0.02),
            (0.35, excerpt.piano, band.KEYS + band.GUITARS, 0.4),
            (0.5, band.chordal(rng, chords, bar, "strum"), 2 * band.GUITARS + band.KEYS, 0.6),
            (0.25, band.chordal(rng, chords, bar, "power"), band.OVERDRIVEN, 0.7),
            (0.3, band.chordal(rng, chords, bar, "pad"), band.PADS, 0.6),
            (0.25, band.chordal(rng, chords, bar, "arpeggio"), band.GUITARS + band.KEYS + (80, 81, 11), 0.6),
            (0.5 * (lead in ("words", "talk")), lines + np.array([0, 0, rng.choice([-12, 0]), 0]), band.LEADS, 0.4),
            (0.06 * (lead == "words"), excerpt.melody, band.LEADS, 0.4),
        ]
        parts = [part for chance, *part in offers if rng.random() < chance]
        if not pitched:
            parts = [kit]
        elif all(notes is kit[0] or notes is bass for notes, _, _ in parts):
            parts.append(offers[rng.integers(2, 4)][1:])
        sound = np.zeros((2, SAMPLES), np.float32)
        for notes, programs, width in parts:
            played = self.band.play(rng, excerpt.timed(rng, notes, 0.006), rng.choice(programs), SAMPLES, tuning)
            played *= 10 ** rng.normal(0, 0.2)
            sound[0] += played
            sound[1] += np.clip(rng.normal(0, width), -1, 1) * np.roll(played, rng.choice([0, 0, 150]))
        return sound * (unit(sound[0]).std() / (sound[0].std() + 1e-9))
