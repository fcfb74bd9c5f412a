"""Rough chords by template matching, for the bands that `melody_examples` invents."""

import numpy as np

from upmt_hf.theory.chords import CHORD_NAMES, CHORD_TONES, NO_CHORD, QUALITIES
from upmt_hf.theory.chroma import chroma, steadiest_path

_RARITY = np.repeat([0, 0, 0.04, 0.1, 0.06, 0.04, 0.07, 0.05], 12)
_BASS_BELOW = 55
_CHANGE_COST = 0.2


def beat_chords(starts: np.ndarray, ends: np.ndarray, pitches: np.ndarray, beats: int) -> np.ndarray:
    """The chord of each of the first `beats` quarter notes, from notes timed in quarter notes."""
    edges = np.arange(beats + 1.0)
    ends = np.maximum(ends, starts + 0.5)  # a short note still rings in the ear
    low = pitches < _BASS_BELOW
    heard = np.sqrt(chroma(starts, ends, pitches, edges))
    bass = chroma(starts[low], ends[low], pitches[low], edges)
    heard /= np.linalg.norm(heard, axis=1, keepdims=True) + 1e-9
    bass /= bass.sum(axis=1, keepdims=True) + 1e-9
    templates = CHORD_TONES / np.linalg.norm(CHORD_TONES, axis=1, keepdims=True)
    scores = heard @ templates.T + 0.15 * np.tile(bass, len(QUALITIES)) - _RARITY
    silence = np.where(heard.any(axis=1), 0, 0.15)
    path = steadiest_path(np.column_stack([scores, silence]).round(6), _CHANGE_COST)
    return np.where(path == len(CHORD_NAMES), NO_CHORD, path)
