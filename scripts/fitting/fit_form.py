"""Fit the network for bars, sections and the chorus on a corpus's `train` split: fit_form.py CORPUS_DIR LABELS_DIR.

Pop songs have two people's sections. They do not name the chorus, so the highest section that returns stands in for
it. Other pieces have true bar lines, and a tune of 16, 24 or 32 bars is taken to be made of eights.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import typer
from descent import descend, outputs, with_hidden_features
from labelled import POP, Piece, choruses, read_pieces
from network import Network
from write_credits import list_pieces

from upmt_hf.music.lead import NOTE_FIELDS, Bars, Lead
from upmt_hf.music.network import Graph
from upmt_hf.music.structure.cues import WEIGHTS, Cues, beats_of, form_graph
from upmt_hf.theory.chroma import NO_NOTES, Notes
from upmt_hf.theory.metre import STEPS, bar_length
from upmt_hf.theory.timeline import Timeline

SOURCES = (POP, "open_hymnal", "bloomfield_songs", "bloomfield_carols", "openewld", "openscore_lieder", "ceol_rince")
UNKNOWN = np.nan

_WIDTH, _BATCH, _VARIANTS = 48, 10, 3
_POP_WEIGHT = 2.0  # a pop song is drawn so much more often than another piece
_NO_BACKING, _BARS_OUT, _MORE_VERSES = 0.25, 0.15, 0.4  # shares of the examples
_HIDDEN_FEATURES = 0.08
_WEIGHTS = Cues(bar=0.3, section=1.0, chorus=1.0, pop=0.02)  # type: ignore[arg-type]


class Example(NamedTuple):
    """A piece's graph, and for each beat the `Cues` that are true of it: (beats, cues), or `UNKNOWN`."""

    graph: Graph
    labels: np.ndarray


def peoples_labels(piece: Piece, beats: np.ndarray) -> np.ndarray:
    """The mean of the readings. Bars are counted on from each section's start."""
    bars = np.full(len(beats), UNKNOWN)
    for section in piece.readings[0] if piece.lead.metre == (4, 4) else []:
        inside = (beats >= section.start) & (beats < min(section.end, section.start + 32 * STEPS))
        bars[inside] = (beats[inside] - section.start) % (4 * STEPS) == 0
    chosen = piece.readings, [choruses(piece.lead, reading) for reading in piece.readings]
    starts = [np.mean([np.isin(beats, [s.start for s in reading]) for reading in each], axis=0) for each in chosen]
    return np.column_stack([bars, *starts, np.ones(len(beats))])


def regular_labels(lead: Lead, beats: np.ndarray, verse: range, verses: int) -> np.ndarray:
    """The written bar lines, and the sections that the length of a verse implies. `verse` holds its bars."""
    downbeats = np.isin(beats, lead.bars.starts)
    bar = lead.bars.index(beats) - verse.start
    inside = (bar >= 0) & (bar < verses * len(verse))
    bar %= len(verse)
    if len(verse) in (8, 12, 16, 24, 32, 48, 64):
        starts = (bar % (8 if len(verse) % 8 == 0 else 4) == 0).astype(float)
    else:
        starts = np.select([bar == 0, (bar < 3) | (bar > len(verse) - 3)], [1, 0], UNKNOWN)
    sections = np.where(downbeats & inside, starts, 0)
    return np.column_stack([downbeats, sections, np.full(len(beats), UNKNOWN), np.zeros(len(beats))])


def verse_bars(lead: Lead) -> range:
    """The bars from the first downbeat of the melody to its end. A last note tied over may fill a four-bar line."""
    first, last = lead.bars.index(lead.onsets[[0, -1]]).tolist()
    late = (lead.onsets[0] - lead.bars.starts[first]) / bar_length(lead.metre)
    first += late >= 0.5 or (late > 0 and (last - first) % 4 in (0, 3))
    count = last + 1 - first
    return range(first, first + count + (count % 4 == 3))


def repeated(lead: Lead, verse: range, times: int) -> Lead:
    """The tune sung several times over, in its main metre."""
    bar = bar_length(lead.metre)
    delays = np.arange(times)[:, None] * len(verse) * bar
    notes: dict[str, Any] = {name: np.tile(getattr(lead, name), times) for name in NOTE_FIELDS} | {
        "onsets": (lead.onsets + delays).ravel()
    }
    own = lead.harmony.starts < len(verse) * bar
    harmony = Timeline.of((lead.harmony.starts[own] + delays).ravel(), np.tile(lead.harmony.values[own], times))
    starts = np.arange(verse.start + times * len(verse) + 4) * bar
    return replace(lead, **notes, harmony=harmony, bars=Bars(starts, np.tile(lead.metre, (len(starts), 1))))


def example(piece: Piece, rng: np.random.Generator) -> Example:
    """A piece, perhaps without its backing, with more verses, or with its bar lines in the wrong place."""
    lead, backing, verse, verses = piece.lead, piece.backing, verse_bars(piece.lead), 1
    bar = bar_length(lead.metre)
    can_repeat = (np.diff(lead.bars.starts) == bar).all() and np.ptp(lead.onsets) < len(verse) * bar
    if piece.source != POP and can_repeat and rng.random() < _MORE_VERSES:
        verses = int(rng.integers(2, 4))
        lead = repeated(lead, verse, verses)
        delays = np.arange(verses)[:, None] * len(verse) * bar / STEPS
        backing = Notes(
            (backing.starts + delays).ravel(), (backing.ends + delays).ravel(), np.tile(backing.pitches, verses)
        )
    if rng.random() < _NO_BACKING:
        backing = NO_NOTES
    heard = lead
    if rng.random() < _BARS_OUT:
        early = bar // 2 if lead.metre[0] % 2 == 0 else STEPS * rng.integers(1, 3)
        heard = replace(lead, bars=replace(lead.bars, starts=lead.bars.starts - early))
    beats = beats_of(heard)
    if piece.source == POP:
        labels = peoples_labels(piece, beats.steps)
    else:
        labels = regular_labels(lead, beats.steps, verse, verses)
    return Example(form_graph(heard, beats, backing), labels.astype(np.float32))


def loss(network: Network, batch: list[Example], rng: np.random.Generator) -> torch.Tensor:
    """Binary cross-entropy of the known labels, with some features hidden from each example."""
    graphs = [with_hidden_features(graph, network, _HIDDEN_FEATURES, rng) for graph, _ in batch]
    labels = torch.from_numpy(np.concatenate([labels for _, labels in batch]))
    scores = outputs(network, graphs)
    losses = torch.nn.functional.binary_cross_entropy_with_logits(scores, labels.nan_to_num(), reduction="none")
    return 10 * (losses * ~labels.isnan() * torch.tensor(_WEIGHTS)).mean()


def examples(pieces: list[Piece], rng: np.random.Generator) -> list[tuple[str, Example]]:
    """Some variants of each piece that has labels, with its path."""
    usable = [
        piece for piece in pieces if (piece.readings if piece.source == POP else len(verse_bars(piece.lead)) >= 8)
    ]
    return [(piece.path, example(piece, rng)) for piece in usable for _ in range(_VARIANTS)]


def fit(named: list[tuple[str, Example]], steps: int, rate: float, rng: np.random.Generator) -> None:
    """Write the weights, and the list of the pieces that they saw."""
    paths, pool = zip(*named, strict=True)
    odds = np.array([_POP_WEIGHT if path.startswith(POP) else 1 for path in paths])
    sample = np.concatenate([graph.features for graph, _ in pool[::10]])
    network = Network(sample, len(pool[0].graph.links), _WIDTH, len(Cues._fields))

    def next_loss() -> torch.Tensor:
        return loss(network, [pool[index] for index in rng.choice(len(pool), _BATCH, p=odds / odds.sum())], rng)

    descend(network, next_loss, steps, rate)
    network.save(WEIGHTS)
    list_pieces("form", paths)


def main(corpus: Path, labels: Path, steps: int = 1500, rate: float = 0.005, seed: int = 0) -> None:
    """Fit the packaged weights from scratch. The harmony's weights must be fitted first."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    fit(examples(read_pieces(corpus, labels, "train", SOURCES), rng), steps, rate, rng)


if __name__ == "__main__":
    typer.run(main)
