"""Gather what the mixes are made of: the corpus's songs, and speech taken apart into syllables.

    python scripts/fitting/recording/material.py CORPUS FOLDER --text README.md VOICE.onnx...

Needs piper-tts, onnx and pyworld. The voices are Piper's, and read the words of the text in a random order.
"""

import argparse
import csv
import re
from pathlib import Path

import numpy as np
import pyworld
import symusic
from clips import TICKS
from piper import PiperVoice, SynthesisConfig
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks, resample_poly
from singer import BAND_HERTZ, STEP_SECONDS

from upmt_hf.formats.recording.spectrum import RATE
from upmt_hf.theory.chords import CHORD_TONES
from upmt_hf.theory.chroma import chroma, steadiest_path

SOURCES = ("pop909", "openewld", "open_hymnal", "bloomfield_songs", "bloomfield_carols")
PIECES = Path(__file__).parents[1] / "pieces" / "ear.txt"  # for the credits
MOST_BEATS = 200
TRIADS = CHORD_TONES[:24]
ROLES = {"MELODY": 0, "BRIDGE": 1}  # all else is 2, the accompaniment
VOWEL_DECIBELS = 6  # a vowel lasts while it stays this close to its peak


def song(path: Path) -> tuple[np.ndarray, np.ndarray, int] | None:
    """Rows of (start, length, pitch, role), each beat's triad, and the beats in a bar. None for other metres."""
    score = symusic.Score(path).resample(TICKS, min_dur=1)
    metres = list(score.time_signatures) or [symusic.TimeSignature(0, 4, 4)]
    spans = np.diff([metre.time for metre in metres], append=score.end())
    metre = metres[spans.argmax()]
    if metre.denominator != 4 or metre.numerator not in (2, 3, 4):
        return None
    rows = [(n.time - metre.time, n.duration, n.pitch, ROLES.get(t.name, 2)) for t in score.tracks for n in t.notes]
    notes = np.array(sorted(row for row in rows if 0 <= row[0] < min(MOST_BEATS * TICKS, spans.max()))).reshape(-1, 4)
    if np.sum(notes[:, 3] == 0) < 40 or np.sum(notes[:, 3] == 2) < 40:
        return None
    edges = np.arange(MOST_BEATS + 1) * TICKS
    weights = np.sqrt(chroma(notes[:, 0], notes[:, 0] + notes[:, 1], notes[:, 2], edges))
    weights /= np.linalg.norm(weights, axis=1, keepdims=True) + 1e-9
    return notes, steadiest_path(weights @ TRIADS.T, 0.3), 3 if metre.numerator == 3 else 4


def gather_songs(corpus: Path) -> dict[str, np.ndarray]:
    with (corpus / "manifest.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == "train" and row["source"] in SOURCES]
    found = [(*one, row["source"] == "pop909", row["path"]) for row in rows if (one := song(corpus / row["path"]))]
    notes, chords, bars, is_pop, paths = zip(*found, strict=True)
    return {
        "paths": np.array(paths),
        "notes": np.concatenate(notes).astype(np.int16).T.copy(),
        "ends": np.cumsum([len(table) for table in notes]),
        "chords": np.array(chords, np.int8),
        "bars": np.array(bars),
        "is_pop": np.array(is_pop),
    }


def syllables(envelope: np.ndarray, pitch: np.ndarray) -> np.ndarray:
    """Rows of (start, vowel's start, vowel's end, end) in steps: one for each peak of loudness."""
    sonorous = (BAND_HERTZ > 350) & (BAND_HERTZ < 3000)
    level = gaussian_filter1d(10 * np.log10((10 ** (envelope[:, sonorous] / 10)).sum(axis=1)), 1)
    peaks = [p for p in find_peaks(level, height=level.max() - 20, prominence=3, distance=8)[0] if pitch[p]]
    dips = [a + np.argmin(level[a:b]) for a, b in zip([0, *peaks], [*peaks, len(level)], strict=True)]
    rows = []
    for start, peak, end in zip(dips, peaks, dips[1:], strict=False):
        vowel = start + np.flatnonzero((level[start:end] > level[peak] - VOWEL_DECIBELS) & (pitch[start:end] > 0))
        if len(vowel) >= 5:
            rows.append((max(start, vowel[0] - 14), vowel[0], vowel[-1], min(end, vowel[-1] + 12)))
    return np.array(rows, int).reshape(-1, 4)


def gather_speech(voices: list[Path], words: list[str], seconds: float) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    columns = np.rint(BAND_HERTZ / RATE * 1024).astype(int)
    envelopes, breaths, pitches, tables, speakers, steps = [], [], [], [], [], 0
    for speaker, path in enumerate(voices):
        voice = PiperVoice.load(path)
        while steps * STEP_SECONDS < seconds * (speaker + 1):
            text = " ".join(rng.choice(words, 12)) + rng.choice([".", "!", "?"])
            said = next(iter(voice.synthesize(text, SynthesisConfig(length_scale=rng.uniform(1, 1.4)))))
            sound = resample_poly(said.audio_float_array.astype(float), RATE, said.sample_rate)
            pitch, times = pyworld.dio(sound, RATE, 60, 500, frame_period=1000 * STEP_SECONDS, allowed_range=0.2)
            pitch = pyworld.stonemask(sound, pitch, times, RATE)
            envelope = 10 * np.log10(pyworld.cheaptrick(sound, pitch, times, RATE, fft_size=1024)[:, columns])
            tables.append(syllables(envelope, pitch) + steps)
            speakers += [speaker] * len(tables[-1])
            envelopes.append(np.clip(envelope - envelope.max(), -90, 0).round())
            breaths.append(pyworld.d4c(sound, pitch, times, RATE, fft_size=1024)[:, 0] > 0.9)
            pitches.append(pitch)
            steps += len(pitch)
    return {
        "decibels": np.concatenate(envelopes).astype(np.int8),
        "unvoiced": np.concatenate(breaths),
        "hertz": np.concatenate(pitches).astype(np.float16),
        "syllables": np.concatenate(tables),
        "speakers": np.array(speakers),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("voices", type=Path, nargs="+")
    parser.add_argument("--text", type=Path, required=True)
    parser.add_argument("--seconds", type=float, default=200, help="of speech for each voice")
    args = parser.parse_args()
    words = sorted(set(re.findall(r"\b[a-z]{2,6}\b", args.text.read_text())))
    songs = gather_songs(args.corpus)
    PIECES.write_text("".join(f"{path}\n" for path in sorted(songs.pop("paths"))))
    np.savez_compressed(args.folder / "songs.npz", **songs)
    np.savez_compressed(args.folder / "speech.npz", **gather_speech(args.voices, words, args.seconds))


if __name__ == "__main__":
    main()
