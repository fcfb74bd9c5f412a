"""Measure how well scores are read, against other readings of the same files.

score_reading.py musicxml SCORES_DIR MIDI_DIR   against MIDI files of the same names, whose repeats are not unfolded
score_reading.py abc BOOK_OR_DIR [--count N]    against abc2midi, which must be installed
"""

import random
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import typer

from upmt_hf.errors import SongError
from upmt_hf.formats.midi.build import MELODY
from upmt_hf.formats.reading import read_song
from upmt_hf.formats.score import read_score
from upmt_hf.formats.song import Song
from upmt_hf.music.analysis import analyse
from upmt_hf.theory.metre import STEPS

SAME_TUNE = 0.98  # the share of the reference's notes that must be found
LITTLE_ADDED = 0.9  # the share of our notes that the reference must have somewhere; it leaves out first endings

_FINE = 2 * STEPS  # parts of a quarter note, to hold thirty-seconds too

Note = tuple[int, int]  # the pitch, and the fine steps to the next note
app = typer.Typer()


def melody(song: Song) -> list[Note]:
    """The top notes of the part that is named as the melody, or else of the first."""
    part = next((number for number, part in enumerate(song.parts) if part.name == MELODY), 0)
    notes = song.notes[song.notes["part"] == part]
    tops = dict(
        zip(np.rint(notes["start"] / song.file.division * _FINE).tolist(), notes["pitch"].tolist(), strict=True)
    )
    return list(zip(tops.values(), np.diff([*tops], append=max(tops)).astype(int).tolist(), strict=True))


def shared_in_order(ours: list[Note], theirs: list[Note]) -> int:
    """The length of the longest common subsequence."""
    lengths = np.zeros(len(ours) + 1, int)
    for note in theirs:
        matched = np.where([each == note for each in ours], lengths[:-1] + 1, 0)
        lengths[1:] = np.maximum.accumulate(np.maximum(lengths[1:], matched))
    return int(lengths[-1])


@app.command()
def musicxml(scores: Path, references: Path) -> None:
    """The melody that the analysis takes from each score, against its reference."""
    right, seconds = [], []
    for path in sorted(scores.glob("*.mxl")):
        start = time.process_time()
        lead = analyse(song := read_score(path.read_bytes(), path.name)).lead
        seconds.append(time.process_time() - start)
        ours = list(zip(lead.pitches.tolist(), [*(2 * lead.gaps[:-1]).tolist(), 0], strict=True))
        theirs = melody(read_song(references / f"{path.stem}.mid"))
        found = shared_in_order(ours, theirs) / len(theirs)
        known = np.mean([pair in set(pairwise(theirs)) for pair in pairwise(ours)])
        right.append(found >= SAME_TUNE and known >= LITTLE_ADDED)
        if not right[-1] or song.notices:
            print(f"{path.stem}: found {found:.3f}, known {known:.3f}", *song.notices)
    print(f"{sum(right)} of {len(right)} right, in a median of {np.median(seconds):.3f} s")


def tunes_in(path: Path) -> Iterator[str]:
    """Every tune of the books, without the ornaments that abc2midi would play out."""
    for book in sorted(path.rglob("*.abc")) if path.is_dir() else [path]:
        for tune in re.split(r"^(?=X:)", book.read_text(errors="replace"), flags=re.MULTILINE)[1:]:
            lines = [line for line in tune.splitlines() if not line.startswith(("R:", "%%MIDI"))]
            ornament = r"\{[^}]*\}|!(?:trill|roll|fermata)!|(?:\"[^\"]*\"|![^! ]*!)|[~THM]"
            yield "\n".join(line if re.match("[A-Za-z]:", line) else re.sub(ornament, "", line) for line in lines)


@app.command()
def abc(books: Path, count: int = 500, seed: int = 0) -> None:
    """Whether each tune gives exactly abc2midi's notes. Tunes that abc2midi complains of are counted apart."""
    tunes = list(tunes_in(books))
    same: dict[bool, list[bool]] = {True: [], False: []}
    with tempfile.TemporaryDirectory() as folder:
        source, played = Path(folder, "tune.abc"), Path(folder, "tune.mid")
        for tune in random.Random(seed).sample(tunes, min(count, len(tunes))):
            source.write_text(tune + "\n")
            played.unlink(missing_ok=True)
            log = subprocess.run(["abc2midi", source, "-o", played], capture_output=True, check=False).stdout
            is_clean = not re.search(rb"Error|[Rr]epeat", log)
            try:
                same[is_clean].append(melody(read_score(tune.encode(), "")) == melody(read_song(played)))
            except SongError:
                same[is_clean].append(False)
    for is_clean, results in same.items():
        print(f"{'clean' if is_clean else 'faulty'} tunes: {sum(results)} of {len(results)} the same")


if __name__ == "__main__":
    app()
