"""From a Song to its Lead."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from upmt_hf.formats.midi import smf
from upmt_hf.formats.reading import read_song
from upmt_hf.formats.song import Song, SongSource
from upmt_hf.music.harmony.chords import find_chords
from upmt_hf.music.harmony.hearing import hear
from upmt_hf.music.harmony.keys import MIDI_TRUST, SCORE_TRUST, find_tonality
from upmt_hf.music.lead import FASTEST, Lead
from upmt_hf.music.melody.doubling import Followers, find_followers
from upmt_hf.music.melody.finder import Melody, Track, find_melody
from upmt_hf.music.structure.outline import outlined
from upmt_hf.music.time.grid import Grid, find_grid, snap
from upmt_hf.music.words import note_words, sung_notes
from upmt_hf.theory.chroma import Notes
from upmt_hf.theory.metre import STEPS
from upmt_hf.theory.spelling import signature_tonic
from upmt_hf.theory.timeline import Timeline

_TEMPO_STRETCH = 32  # quarter notes
_CHORUS_MARKER = re.compile(rb"\W*(chorus|refrain)(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Analysis:
    """A song and what was heard in it.

    Attributes:
        song: The file and its notes.
        grid: Its beat and bars.
        melody: Which notes are the melody; `lead` has one entry for each.
        followers: The notes that double it or run parallel to it.
        backing: Indices into `song.notes` of the other pitched notes.
        lead: The melody on the grid.
        key_certain: False when another key fits nearly as well.
    """

    song: Song
    grid: Grid
    melody: Melody
    followers: Followers
    backing: np.ndarray
    lead: Lead
    key_certain: bool

    @cached_property
    def words(self) -> list[str]:
        """The syllable that each melody note starts, with its space or hyphen, or ""."""
        return note_words(self.song, self.grid, self.melody.starts)

    @cached_property
    def sung_notes(self) -> np.ndarray:
        """For each of `song.syllables`, the position in the melody of the note that it is sung on, or -1."""
        return sung_notes(self.song, self.grid, self.melody.starts)

    def timed(self, notes: np.ndarray) -> Notes:
        """The starts and ends, in quarter notes, and the pitches of some of the song's notes."""
        return _timed(self.song, self.grid, notes)


def analyse(
    source: SongSource, *, track: Track = None, key: int | None = None, metre: tuple[int, int] | None = None
) -> Analysis:
    """Find a song's beat, melody, keys, chords and form. `track`, `key` and `metre` replace the guesses."""
    song = read_song(source)
    grid = find_grid(song, metre)
    return _analysis(song, grid, find_melody(song, grid, track), key)


def with_melody(source: Analysis, song: Song, notes: np.ndarray) -> Analysis:
    """An edited copy of a song, heard on the same grid and with `notes` as its melody."""
    return _analysis(song, source.grid, source.melody.moved_to(song, source.grid, notes), None)


def _analysis(song: Song, grid: Grid, melody: Melody, key: int | None) -> Analysis:
    followers = find_followers(song, grid, melody.notes, melody.embellished)
    plain = np.flatnonzero(song.pitched & melody.embellished.is_plain)
    backing = np.setdiff1d(plain, np.append(melody.notes, followers.notes))
    starts, ends, pitches = grid.quarters(melody.starts), grid.quarters(melody.ends), song.notes["pitch"][melody.notes]
    onsets = snap(starts)
    durations = np.maximum(np.rint((ends - starts) * STEPS).astype(int), 1)
    durations[:-1] = np.minimum(durations[:-1], np.diff(onsets))

    sung = Notes(onsets / STEPS, (onsets + durations) / STEPS, pitches)
    accompaniment = _timed(song, grid, backing)
    odds = hear(sung, accompaniment, grid.bars)
    harmony = find_chords(odds, grid.bars, _chord_symbols(song, grid))
    trust = SCORE_TRUST if song.origin == "score" else MIDI_TRUST
    tonality, key_certain = find_tonality(odds, sung, grid.bars, _key_signatures(song, grid), trust)
    if key is not None:
        tonality, key_certain = Timeline.constant(key), True

    velocities, tempos = song.notes["velocity"][melody.notes], _tempos(song, grid, onsets)
    bars = replace(grid.bars, seconds=song.seconds(grid.ticks(grid.bars.starts / STEPS)).round(3))
    lead = Lead(onsets, durations, pitches, velocities, tempos, onsets == onsets[0], harmony, tonality, bars)
    lead = outlined(lead, accompaniment, note_words(song, grid, melody.starts), _chorus_marks(song, grid))
    return Analysis(song, grid, melody, followers, backing, lead, key_certain)


def _chord_symbols(song: Song, grid: Grid) -> list[tuple[int, str]]:
    steps = grid.steps(np.array([tick for tick, _ in song.chord_symbols], int))
    return [(step, text) for step, (_, text) in zip(steps.tolist(), song.chord_symbols, strict=True)]


def _chorus_marks(song: Song, grid: Grid) -> list[int]:
    ticks = [tick for tick, text in song.metas(smf.MARKER) if _CHORUS_MARKER.match(text)]
    return grid.steps(np.array(ticks, int)).tolist()


def _key_signatures(song: Song, grid: Grid) -> Timeline | None:
    """The tonic of the major key of each written signature. In a MIDI file, programs write C major unasked."""
    ticks, sharps = np.array(song.key_signatures, int).reshape(-1, 2).T
    if not sharps.any() and not (len(sharps) and song.origin == "score"):
        return None
    return Timeline.of(grid.steps(ticks), list(map(signature_tonic, sharps)))


def _timed(song: Song, grid: Grid, notes: np.ndarray) -> Notes:
    chosen = song.notes[notes]
    return Notes(grid.quarters(chosen["start"]), grid.quarters(chosen["end"]), chosen["pitch"])


def _tempos(song: Song, grid: Grid, onsets: np.ndarray) -> np.ndarray:
    """The tempo at each onset, averaged over its stretch so that rubato is no tempo change."""
    stretch = onsets // (_TEMPO_STRETCH * STEPS) * _TEMPO_STRETCH
    first = np.maximum(stretch, onsets[0] // STEPS)
    last = np.minimum(stretch + _TEMPO_STRETCH, onsets[-1] // STEPS + 1)
    seconds = song.seconds(grid.ticks(last)) - song.seconds(grid.ticks(first))
    return np.clip(np.rint(60 * (last - first) / np.maximum(seconds, 1e-3)), 1, FASTEST).astype(int)
