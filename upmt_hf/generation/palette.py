"""Using the favorite's own pitches in its own proportions, for a song that moves to its key."""

import numpy as np

from upmt_hf.generation.prompt import PITCHES, NoteProcessor
from upmt_hf.generation.stretches import Past, Stretches
from upmt_hf.music.lead import Lead

HEAD_START = 12  # notes in the favorite's proportions that the melody is credited with, so that it starts calmly


class Palette(NoteProcessor):
    """Favors the pitches and pitch classes that the melody has so far used less than the favorites do.

    Args:
        stretches: Tells what has been decided.
        favorites: In one key.
        song_shift: Semitones that will take the song to that key.
        weight: Nats for a pitch class that is used e times too little.
    """

    def __init__(self, stretches: Stretches, favorites: list[Lead], song_shift: int, weight: float) -> None:
        super().__init__(stretches.prompt)
        self.stretches, self.weight = stretches, weight
        liked = np.concatenate([favorite.pitches for favorite in favorites]) - song_shift
        self.shares = np.bincount(liked.clip(0, 127), minlength=128) / len(liked)

    def wanted(self, past: Past) -> np.ndarray:
        """The score of each pitch: (takes, 128)."""
        counts = np.stack([np.bincount(row[past.known].clip(0, 127), minlength=128) for row in past.pitches])
        used = (counts + HEAD_START * self.shares) / (past.known.sum() + HEAD_START)
        same_class = PITCHES[:, None] % 12 == PITCHES % 12
        lacking = np.log((self.shares @ same_class + 0.02) / (used @ same_class + 0.02))
        lacking += 0.3 * np.log((self.shares + 0.02) / (used + 0.02)) + 0.15 * np.log(self.shares + 0.02)
        return (self.weight * lacking).astype(np.float32)

    def score(self, note: int, ids: np.ndarray) -> np.ndarray:
        """Each take's wishes, for all its beams."""
        wanted = self.wanted(self.stretches.past(note, ids))
        return self.prompt.draft.weights[note] * wanted.repeat(self.stretches.beams, axis=0)
