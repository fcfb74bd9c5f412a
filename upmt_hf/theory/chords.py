"""Chords and their symbols. A chord is coded as 12 * quality + root."""

import re

import numpy as np

from upmt_hf.theory.spelling import ROOTS, semitones_above_c, spelled

NO_CHORD = -1
QUALITIES = {
    "maj": (0, 4, 7),
    "min": (0, 3, 7),
    "dim": (0, 3, 6),
    "aug": (0, 4, 8),
    "sus4": (0, 5, 7),
    "7": (0, 4, 7, 10),
    "maj7": (0, 4, 7, 11),
    "min7": (0, 3, 7, 10),
}
CHORD_NAMES = [f"{root}:{quality}" for quality in QUALITIES for root in ROOTS]
CHORD_TONES = np.array([np.isin((np.arange(12) - root) % 12, t) for t in QUALITIES.values() for root in range(12)])

_TRIADS = np.array([list(QUALITIES.values()).index(tones[:3]) for tones in QUALITIES.values()])
_PRINTED = ("", "m", "dim", "aug", "sus4", "7", "maj7", "m7")  # in the order of QUALITIES
_NOTE = r"[A-G][#b♯♭]{0,2}"
_SYMBOL = re.compile(
    rf"({_NOTE})((?:maj|Maj|min|dim|aug|sus|add|alt|omit|no|ma|mi|/?\d|[-+#b♯♭mMo°øΔ(), ])*)(/{_NOTE})?"
)
# What follows the root, and the nearest of our qualities. The first pattern that matches counts.
_WRITTEN = (
    (r"dim|°|o(?!mit)|ø|(m|mi|min|-)\d*\(?[-b♭]5", "dim"),
    (r"aug|\+|.*[#♯+]5", "aug"),
    (r".*sus(?!2)", "sus4"),
    (r"(maj|Maj|ma|M)(7|9|11|13)|Δ", "maj7"),
    (r"(m|mi|min|-)(7|9|11|13)", "min7"),
    (r"m(?!a)|madd|mmaj|-", "min"),
    (r"7|9|11|13", "7"),
    (r"", "maj"),
)


def chord_tones(chords: np.ndarray) -> np.ndarray:
    """Which pitch classes each chord holds, none for `NO_CHORD`: (chords, 12)."""
    return CHORD_TONES[chords] & (chords != NO_CHORD)[:, None]


def triad(chords: np.ndarray) -> np.ndarray:
    """The chords without their sevenths; `NO_CHORD` stays."""
    return np.where(chords == NO_CHORD, NO_CHORD, 12 * _TRIADS[chords // 12] + chords % 12)


def moved(codes: np.ndarray, semitones: np.ndarray | int) -> np.ndarray:
    """Chords or keys, transposed. Both are coded as 12 * kind + root, and `NO_CHORD` stays."""
    return np.where(codes == NO_CHORD, NO_CHORD, codes // 12 * 12 + (codes + semitones) % 12)


def parse_chord(symbol: str) -> int | None:
    """The chord nearest a symbol such as "F#m7/A" or "Bb6". "N.C." is `NO_CHORD`, and other text is None."""
    if symbol.strip().upper().replace(".", "") == "NC":
        return NO_CHORD
    found = _SYMBOL.fullmatch(symbol.strip())
    if not found:
        return None
    written = found[2].strip(" (")
    quality = next(quality for pattern, quality in _WRITTEN if re.match(pattern, written))
    root = semitones_above_c(found[1])
    if written.startswith("sus2"):  # the same notes as the sus4 on its fifth
        quality, root = "sus4", root + 7
    return 12 * list(QUALITIES).index(quality) + root % 12


def chord_symbol(chord: int, sharps: int = 0) -> str:
    """Such as "F#m7", spelled for a key signature of so many sharps; "N.C." for `NO_CHORD`."""
    if chord == NO_CHORD:
        return "N.C."
    quality, root = divmod(int(chord), 12)
    has_minor_third = CHORD_TONES[12 * quality, 3]
    return spelled(root, sharps + 3 * has_minor_third) + _PRINTED[quality]  # F#m beside Gb, as in their relative keys


def moved_symbol(symbol: str, semitones: int, sharps: int = 0) -> str:
    """A chord symbol transposed and spelled for the new key signature. Text that is no chord stays."""
    if semitones % 12 == 0 or not _SYMBOL.fullmatch(symbol.strip()):
        return symbol
    root_or_bass = rf"(?:^\s*|(?<=/))({_NOTE})"
    return re.sub(root_or_bass, lambda note: spelled(semitones_above_c(note[1]) + semitones, sharps), symbol)
