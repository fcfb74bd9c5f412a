"""Fit the chord and key network on a corpus's `train` split: fit_harmony.py CORPUS_DIR LABELS_DIR.

Pop songs have people's labels. Elsewhere a beat is labelled if its notes spell exactly one chord, and a piece has
its written key signature. The backing is often hidden or thinned, which teaches the chords that a melody implies.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import typer
from descent import descend, outputs
from labelled import POP, Piece, chord_of, read_pieces
from network import Network
from write_credits import list_pieces

from upmt_hf.music.harmony.hearing import OUTPUTS, WEIGHTS, harmony_graph, sounding_beats
from upmt_hf.music.network import Graph
from upmt_hf.theory.chords import CHORD_NAMES, CHORD_TONES, NO_CHORD
from upmt_hf.theory.chroma import NO_NOTES, Notes, chroma, sounding
from upmt_hf.theory.keys import KEYS, relative_major
from upmt_hf.theory.metre import STEPS
from upmt_hf.theory.spelling import signature_tonic

# How often each source is drawn, and how often its backing is then hidden.
SHARES = {
    POP: (0.54, 0.25),
    "open_hymnal": (0.08, 0.4),
    "bloomfield_songs": (0.09, 0.5),
    "bloomfield_carols": (0.04, 0.5),
    "openewld": (0.12, 0.65),
    "openscore_lieder": (0.08, 0.2),
    "ceol_rince": (0.05, 1.0),
}
_WIDTH, _BATCH, _BEATS = 40, 8, 64
_THINNED = 0.2  # of the examples with a backing
_KEY_WEIGHT = 0.5


class Labels(NamedTuple):
    """For each beat, its chord or `NO_CHORD`, and which of the 24 keys may be right."""

    chords: np.ndarray
    keys: np.ndarray


def labels_of(piece: Piece) -> Labels:
    """A piece's labels on each of its `sounding_beats`."""
    beats = sounding_beats(piece.lead.notes, piece.backing, piece.lead.bars)
    if piece.source != POP:
        return Labels(_spelled_chords(piece, beats), np.tile(_written_keys(piece), (len(beats), 1)))
    keys = piece.tonality.at(beats)[:, None] == KEYS if piece.tonality else np.ones((len(beats), len(KEYS)), bool)
    if piece.harmony is None:
        return Labels(np.full(len(beats), NO_CHORD), keys)

    # Some songs' chords were aligned a beat or two out.
    held = chroma(*piece.backing, np.append(beats, beats[-1] + STEPS) / STEPS)
    shifted = [piece.harmony.at(beats + STEPS // 2 + late * STEPS) for late in range(-2, 3)]
    return Labels(max(shifted, key=lambda chords: (CHORD_TONES[chords] * held).sum()), keys)


def _spelled_chords(piece: Piece, beats: np.ndarray) -> np.ndarray:
    span = beats / STEPS + 0.05, beats / STEPS + 0.45
    backing = sounding(*piece.backing, *span) > 0
    both = backing | (sounding(*piece.lead.notes, *span) > 0)
    alone, together = (np.array([chord_of(np.flatnonzero(row).tolist()) for row in each]) for each in (backing, both))
    is_triad = (together >= 0) & (both.sum(axis=1) == 3)
    is_dominant = np.array([name.endswith(":7") for name in CHORD_NAMES])[together]
    return np.where(is_dominant | (is_triad & (alone == NO_CHORD)), together, alone)


def _written_keys(piece: Piece) -> np.ndarray:
    """The signature's two keys, or the one whose tonic the piece ends on."""
    if piece.sharps is None or piece.source == "openscore_lieder":  # art songs modulate under one signature
        return np.ones(len(KEYS), bool)
    keys = relative_major(KEYS) == signature_tonic(piece.sharps)
    home = keys & (piece.lead.pitches[-1] % 12 == KEYS % 12)
    return home if home.any() else keys


def example(piece: Piece, labels: Labels, rng: np.random.Generator) -> tuple[Graph, Labels]:
    """Some beats of a piece, with all, part or none of its backing."""
    melody, backing = piece.lead.notes, piece.backing
    beats = sounding_beats(melody, backing, piece.lead.bars)
    chords = labels.chords
    if rng.random() < SHARES[piece.source][1]:
        backing = NO_NOTES
        since_note = beats - piece.lead.onsets[piece.lead.sounding_at(beats)]
        chords = np.where(np.abs(since_note) < 4 * STEPS, chords, NO_CHORD)
    elif rng.random() < _THINNED:
        kept = (rng.random(len(backing.starts)) < rng.uniform(0.4, 1)) & (backing.pitches < rng.integers(52, 90))
        backing = Notes(backing.starts[kept], backing.ends[kept], backing.pitches[kept] + rng.choice([-12, 0, 12]))
    graph = harmony_graph(melody, backing, piece.lead.bars, beats)

    count = min(_BEATS, len(beats))
    first = int(np.clip(rng.integers(-count // 2, len(beats) - count // 2), 0, len(beats) - count))
    items, chosen = slice(12 * first, 12 * (first + count)), slice(first, first + count)
    beat, root = np.divmod(graph.links[:, items], 12)
    links = 12 * (beat - first).clip(0, count - 1) + root
    return Graph(graph.features[items], links, graph.groups[items]), Labels(chords[chosen], labels.keys[chosen])


def loss(network: Network, batch: list[tuple[Graph, Labels]]) -> torch.Tensor:
    """Cross-entropy of each beat's chord and key."""
    scores = outputs(network, [graph for graph, _ in batch]).view(-1, 12, OUTPUTS).transpose(1, 2).flatten(1)
    chords, keys = (torch.from_numpy(np.concatenate(each)) for each in zip(*(own for _, own in batch), strict=True))
    chord_scores, key_scores = scores.split([len(CHORD_NAMES), len(KEYS)], dim=1)
    chord_loss = torch.nn.functional.cross_entropy(chord_scores, chords, ignore_index=NO_CHORD, reduction="none")
    key_loss = -key_scores.log_softmax(1).masked_fill(~keys, -torch.inf).logsumexp(1)
    return (chord_loss + _KEY_WEIGHT * key_loss).mean()


def fit(pieces: list[Piece], steps: int, rate: float, seed: int) -> None:
    """Write the weights, and the list of the pieces that they saw."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    sources = [piece.source for piece in pieces]
    sizes = {source: sources.count(source) for source in SHARES}
    odds = np.array([SHARES[source][0] / sizes[source] for source in sources])
    seen: dict[str, Labels] = {}

    def batch(size: int) -> list[tuple[Graph, Labels]]:
        drawn = [pieces[index] for index in rng.choice(len(pieces), size, p=odds / odds.sum())]
        seen.update({piece.path: labels_of(piece) for piece in drawn if piece.path not in seen})
        return [example(piece, seen[piece.path], rng) for piece in drawn]

    graphs = [graph for graph, _ in batch(100)]
    network = Network(np.concatenate([graph.features for graph in graphs]), len(graphs[0].links), _WIDTH, OUTPUTS)
    descend(network, lambda: loss(network, batch(_BATCH)), steps, rate)
    network.save(WEIGHTS)
    list_pieces("harmony", seen)


def main(corpus: Path, labels: Path, steps: int = 1500, rate: float = 0.008, seed: int = 0) -> None:
    """Fit the packaged weights from scratch."""
    fit(read_pieces(corpus, labels, "train", SHARES), steps, rate, seed)


if __name__ == "__main__":
    typer.run(main)
