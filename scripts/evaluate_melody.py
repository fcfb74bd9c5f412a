"""Measure the melody finder on labelled pieces: evaluate_melody.py CORPUS_DIR [--split valid].

Names and instruments are hidden, and the parts shuffled. A note is right if the labelled top line has its pitch at
its start. Figures are means over pieces.
"""

import csv
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

from upmt_hf.formats.reading import read_song
from upmt_hf.formats.song import Song
from upmt_hf.music.melody.finder import find_melody
from upmt_hf.music.melody.voice import timed_notes, top_line
from upmt_hf.music.time.grid import find_grid

GROUPS = {"pop909": "POP909", "openscore_lieder": "art songs", "openscore_quartets": "quartets", "mutopia": "Mutopia"}
GROUPS |= {"openewld": "lead sheets"} | dict.fromkeys(
    ("open_hymnal", "bloomfield_songs", "bloomfield_carols"), "part songs"
)


def regrouped(song: Song, owners: np.ndarray, *, flat: bool) -> Song:
    """The song with each note in the anonymous part that `owners` gives."""
    notes = song.notes.copy()
    notes["part"] = owners
    if flat:
        notes["velocity"] = 80
    parts = [replace(song.parts[0], name="", program=0, is_drum=False)] * (owners.max() + 1)
    return replace(song, parts=parts, notes=notes[song.pitched])


def overlap(found: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """Precision and recall of `NOTE` arrays."""
    right = len(set(found[["start", "pitch"]].tolist()) & set(truth[["start", "pitch"]].tolist()))
    return right / len(found), right / len(truth)


def measure(song: Song, rng: np.random.Generator) -> dict[str, tuple[float, ...]]:
    grid = find_grid(song)
    labelled = find_melody(song, grid)
    owners = song.notes["part"]
    truth = song.notes[top_line(timed_notes(song, grid, np.flatnonzero(owners == labelled.part)))["index"]]
    shuffle = rng.permutation(len(song.parts))
    # A second instrument takes over at the first rest or long note of every other eight bars.
    starts = grid.quarters(truth["start"])
    breaths = starts[1:][np.diff(starts) >= 1.5]
    turns = breaths[np.unique(breaths // 32, return_index=True)[1][1:]]
    handed = (owners == labelled.part) & (np.searchsorted(turns, grid.quarters(song.notes["start"]), "right") % 2 == 1)
    cases = {
        "parts": regrouped(song, shuffle[owners], flat=False),
        "parts, flat": regrouped(song, shuffle[owners], flat=True),
        "handed on, flat": regrouped(song, np.where(handed, len(song.parts), owners), flat=True),
        "merged": regrouped(song, owners * 0, flat=False),
        "merged, flat": regrouped(song, owners * 0, flat=True),
    }
    figures: dict[str, tuple[float, ...]] = {}
    for name, case in cases.items():
        melody = find_melody(case, grid)
        figures[name] = overlap(case.notes[melody.notes], truth)
        if name.startswith("parts"):
            figures[name] += (melody.part == shuffle[labelled.part], melody.certain)
    skyline = top_line(timed_notes(song, grid, np.flatnonzero(song.pitched)))
    return figures | {"merged, top line": overlap(song.notes[skyline["index"]], truth)}


def main(corpus: Path, split: str = "test") -> None:
    with (corpus / "manifest.csv").open(newline="") as file:
        rows = [
            r
            for r in csv.DictReader(file)
            if r["split"] == split and r["melody_track"] and r["has_accompaniment"] == "1"
        ]
    rng = np.random.default_rng(0)
    results: dict[str, dict[str, list[tuple[float, ...]]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        for case, figures in measure(read_song(corpus / row["path"]), rng).items():
            results[case][GROUPS[row["source"]]].append(figures)
            if row["source"] != "pop909":
                results[case]["all but POP909"].append(figures)
    print(f"{'case':18}{'music':16}pieces  precision  recall  right part  certain")
    for case, groups in results.items():
        for group, pieces in sorted(groups.items()):
            print(f"{case:18}{group:16}{len(pieces):6}" + "".join(f"{mean:10.3f}" for mean in np.mean(pieces, axis=0)))


if __name__ == "__main__":
    typer.run(main)
