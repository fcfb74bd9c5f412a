"""Measure how often a hook is heard right to the note in out-of-tune humming: humming.py CORPUS_DIR [--split valid].

Run it from the project's root, as `python -m scripts.benchmarks.humming`: the voice is that of the tests.
"""

import csv
import random
from pathlib import Path

import numpy as np
import typer

from tests import sounds
from upmt_hf.errors import SongError
from upmt_hf.music.analysis import analyse
from upmt_hf.music.lead import Lead
from upmt_hf.music.structure.hooks import find_hooks
from upmt_hf.theory.metre import STEPS

SUNG = {"pop909", "openewld", "open_hymnal", "bloomfield_songs", "bloomfield_carols"}
QUICKEST_SECONDS = 0.15  # the singer slows down until the short notes last so long
PASSAGE_NOTES = 60
ONSET_SECONDS = 0.1


def hum(lead: Lead, notes: range, rng: np.random.Generator) -> tuple[np.ndarray, bytes]:
    """When each of some notes starts, and a WAV file of them in a man's or a woman's voice."""
    quarters, lengths, pitches = lead.onsets[notes] / STEPS, lead.durations[notes] / STEPS, lead.pitches[notes]
    tempo = np.clip(60 * np.quantile(np.diff(quarters), 0.1) / QUICKEST_SECONDS, 50, np.median(lead.tempos))
    height = round(rng.uniform(50, 68) - np.median(pitches))
    sung = sounds.performed(quarters, np.maximum(lengths, 0.5), pitches + height, rng, tempo)
    return sung[:, 0], sounds.encoded(sounds.hummed(sung, rng))


def is_heard(lead: Lead, notes: range, rng: np.random.Generator, whole: bool) -> bool:
    """Whether the hummed notes come back with every interval right: all of them, or the best hook found in them."""
    starts, file = hum(lead, notes, rng)
    try:
        heard = analyse(file)
    except SongError:
        return False
    if whole:
        return np.array_equal(np.diff(heard.lead.pitches), np.diff(lead.pitches[notes]))
    hook = find_hooks(heard.lead)[0].notes
    first, last = heard.song.seconds(heard.song.notes["start"][heard.melody.notes[[hook[0], hook[-1]]]])
    meant = lead.pitches[notes][(starts > first - ONSET_SECONDS) & (starts < last + ONSET_SECONDS)]
    return np.array_equal(np.diff(heard.lead.pitches[hook]), np.diff(meant))


def main(corpus: Path, split: str = "test", count: int = 50) -> None:
    """Hum each tune's hook alone, and then a longer passage from the hook on."""
    with (corpus / "manifest.csv").open(newline="") as file:
        paths = [row["path"] for row in csv.DictReader(file) if row["split"] == split and row["source"] in SUNG]
    results = []
    for seed, path in enumerate(random.Random(0).sample(paths, min(count, len(paths)))):
        lead, rng = analyse(corpus / path).lead, np.random.default_rng(seed)
        hook = find_hooks(lead)[0].notes
        passage = range(hook.start, min(hook.start + PASSAGE_NOTES, len(lead)))
        results.append((is_heard(lead, hook, rng, whole=True), is_heard(lead, passage, rng, whole=False)))
    alone, within = np.mean(results, axis=0)
    print(f"{len(results)} tunes. The hook alone: {alone:.0%}. The hook found in a longer passage: {within:.0%}.")


if __name__ == "__main__":
    typer.run(main)
