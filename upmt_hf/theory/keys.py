"""Keys, and the names of keys and pitches. A key is coded as its tonic, plus 12 if it is minor."""

import re
from typing import Any

import numpy as np

from upmt_hf.errors import OptionError
from upmt_hf.theory.spelling import ROOTS, moved_signature, semitones_above_c, spelled

KEYS = np.arange(24)

_MAJOR_SCALE = (0, 2, 4, 5, 7, 9, 11)


def is_minor(keys: np.ndarray | int) -> Any:
    """Whether a key, or each of an array, is minor."""
    return keys >= 12


def relative_major(keys: np.ndarray | int) -> np.ndarray:
    """The tonic of the major key with the same notes."""
    return np.where(is_minor(keys), keys + 3, keys) % 12


def key_sharps(key: int) -> int:
    """The sharps in a key's plainest signature, from -5 to 6; flats are negative."""
    return moved_signature(0, int(relative_major(key)))


def scale(keys: np.ndarray) -> np.ndarray:
    """Which pitch classes belong to each key's signature: (len(keys), 12)."""
    return np.isin((np.arange(12) - relative_major(keys)[:, None]) % 12, _MAJOR_SCALE)


def key_shift(source: np.ndarray | int, target: np.ndarray | int) -> np.ndarray:
    """The smallest move, -6 to 5 semitones, that gives `source` the notes of `target`."""
    return (relative_major(target) - relative_major(source) + 6) % 12 - 6


def playable(pitches: np.ndarray) -> np.ndarray:
    """The pitches, moved by octaves into MIDI's range where they lie outside it."""
    return np.clip(pitches, pitches % 12, 127 - (127 - pitches) % 12)


def key_name(key: int) -> str:
    """Such as "F# minor"."""
    return f"{ROOTS[key % 12]} {'minor' if is_minor(key) else 'major'}"


def pitch_name(pitch: int, key: int | None = None) -> str:
    """Such as "C4" for 60; spelled as in a key, if one is given."""
    # A minor key's leading note is one sharp further on.
    name = ROOTS[pitch % 12] if key is None else spelled(pitch, key_sharps(key) + is_minor(key))
    return f"{name}{(pitch - semitones_above_c(name)) // 12 - 1}"


def parse_key(text: str) -> int:
    """Read "Bb", "F# minor" or "Am"."""
    found = re.fullmatch(r"([A-Ga-g][#b]?)\s*(major|maj|minor|min|m)?", text.strip())
    if not found:
        raise OptionError(f"{text!r} is not a key: write it like C, Bb or 'F# minor'")
    return semitones_above_c(found[1]) % 12 + 12 * (found[2] in ("minor", "min", "m"))


def parse_pitch(text: str) -> int:
    """Read "C4" or "F#5"."""
    found = re.fullmatch(r"([A-Ga-g][#b]?)([0-8])", text.strip())
    if not found:
        raise OptionError(f"{text!r} is not a note: write it like C4 (middle C) or F#5")
    return semitones_above_c(found[1]) + 12 * (int(found[2]) + 1)
