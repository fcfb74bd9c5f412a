"""Measure how much of a melody's rhythm survives bad timing: evaluate_beats.py CORPUS_DIR [--split test].

Labelled songs are retimed in several ways, and the melody's onset gaps and bar positions compared with the original.
"""

import csv
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

from upmt_hf.formats.midi import smf
from upmt_hf.formats.song import Song
from upmt_hf.music.analysis import analyse
from upmt_hf.music.time.grid import find_grid, snap

MILLISECONDS = -25 * 256 + 40  # as an SMPTE division
LEVELS = (1, 2, 1 / 2, 2 / 3)  # the same rhythm in doubled or halved note values, or 6/8 as triplets


def retimed(
    song: Song, move: Callable[[np.ndarray], np.ndarray], metas: list[int], division: int, jitter: float = 0
) -> Song:
    """The song's notes and some kinds of meta event at other ticks. Notes stay in their rows, sorted or not."""
    notes, rng = song.notes.copy(), np.random.default_rng(0)
    for field in ("start", "end"):
        notes[field] = np.rint(move(notes[field]) + rng.uniform(-jitter, jitter, len(notes))).clip(0)
    notes["end"] = np.maximum(notes["end"], notes["start"] + 1)
    events = [
        smf.Event(tick and round(float(move(np.array(tick)))), smf.META, bytes([kind]) + data, 0)
        for kind in metas
        for tick, data in song.metas(kind)
    ]
    return replace(song, notes=notes, file=replace(song.file, division=division, tracks=[smf.Track(0, 0, events)]))


def variants(song: Song, rng: np.random.Generator) -> Iterator[tuple[str, Song]]:
    """Each kind of bad timing with its name."""
    both, division, last = [smf.TEMPO, smf.METRE], song.file.division, song.notes["start"][-1]
    yield "20 ms early or late", retimed(song, lambda t: t, both, division, 0.02 * last / float(song.seconds(last)))
    yield "SMPTE time", retimed(song, lambda t: 1000 * song.seconds(t), both, MILLISECONDS)
    offset = rng.uniform(0, 4) * division
    yield "shifted, no signature", retimed(song, lambda t: t + offset, [smf.TEMPO], division)
    stretched = retimed(song, lambda t: 1.37 * t, both, division)
    faster = [
        event._replace(data=event.data[:1] + round(int.from_bytes(event.data[1:]) / 1.37).to_bytes(3))
        if event.data[0] == smf.TEMPO
        else event
        for event in stretched.file.tracks[0].events
    ]
    yield "ticks stretched", replace(stretched, file=replace(stretched.file, tracks=[smf.Track(0, 0, faster)]))
    for name, slow, quick in (("steady", 0, 0), ("drifting 7%", 0.05, 0.02), ("drifting 18%", 0.1, 0.08)):
        seconds = np.arange(0, 3600, 0.25)
        waves = np.sin(2 * np.pi * (seconds[:, None] / [45, 11] + rng.random(2)))
        ticks = 960 * (rng.random() + 0.25 * np.cumsum(np.exp(waves @ [slow, quick])))
        played = retimed(song, lambda t, x=seconds, y=ticks: np.interp(song.seconds(t), x, y), [], 480, 0.02 * 960)  # type: ignore[misc]
        yield f"played, {name}", played


def rhythm(song: Song, melody: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The melody's onset gaps and positions in the bar, in steps."""
    grid = find_grid(replace(song, notes=song.notes[np.argsort(song.notes["start"], kind="stable")]))
    onsets = snap(grid.quarters(song.notes["start"][melody]))
    return np.diff(onsets), onsets - grid.bars.starts[grid.bars.index(onsets)]


def main(corpus: Path, split: str = "test", each_source: int = 8) -> None:
    sources = defaultdict(list)
    with (corpus / "manifest.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            if row["split"] == split and row["melody_track"]:
                sources[row["source"]].append(corpus / row["path"])
    pop = sources.pop("pop909")
    for group, paths in (("POP909", pop), ("others", [p for found in sources.values() for p in found[:each_source]])):
        scores, rng, kept = defaultdict(list), np.random.default_rng(0), 0
        for clean in map(analyse, paths):
            kept += not clean.grid.estimated
            gaps, positions = rhythm(clean.song, clean.melody.notes)
            for name, song in variants(clean.song, rng):
                started = time.process_time()
                new_gaps, new_positions = rhythm(song, clean.melody.notes)
                same = [np.mean(new_gaps == gaps * level) for level in LEVELS]
                scores[name].append(
                    (same[0], max(same), np.mean(new_positions == positions), time.process_time() - started)
                )
        print(f"{group}: {kept} of {len(paths)} keep their grid. Gaps, gaps at any level, bar positions, seconds:")
        for name, rows in scores.items():
            print(f"  {name:24}", *(f"{value:.3f}" for value in np.mean(rows, axis=0)))


if __name__ == "__main__":
    typer.run(main)
