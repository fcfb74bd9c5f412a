"""Fit one of the melody finder's networks on a corpus's `train` split: fit_melody.py CORPUS_DIR parts|notes|lines.

`parts` chooses among parts. `notes` makes a first guess at the melody inside a part, and `lines`, which must be
fitted after it, a second. None sees names or instruments.
"""

import csv
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import torch
import typer
from descent import descend, outputs, with_hidden_features
from melody_examples import Arrangement, Random, many_parts, one_part, read_labelled
from network import Network
from write_credits import list_pieces

from upmt_hf.music.melody import WEIGHTS
from upmt_hf.music.melody.continuity import line_graph
from upmt_hf.music.melody.parts import part_graph, stretch_of
from upmt_hf.music.melody.texture import note_graph
from upmt_hf.music.network import Graph, probabilities, score

# How often each source is drawn.
SHARES = {
    "pop909": 0.58,
    "openscore_lieder": 0.16,
    "mutopia": 0.12,
    "openscore_quartets": 0.04,
    "open_hymnal": 0.02,
    "bloomfield_songs": 0.03,
    "bloomfield_carols": 0.02,
    "openewld": 0.02,
    "ceol_rince": 0.01,
}
_BATCH = 4
_POOL = 400  # examples to choose a batch from; each step replaces the oldest
_HIDDEN_FEATURES = 0.1
_SUREST = 30  # log odds


class Example(NamedTuple):
    """A graph, and which of its items are melody."""

    graph: Graph
    labels: np.ndarray


def part_example(piece: Arrangement, rng: Random) -> Example | None:
    parts = many_parts(piece, rng)
    if len(parts) < 2:
        return None
    graph, owners = part_graph(parts)
    melodic = [np.isin(graph.groups, stretch_of(notes[notes["index"] > 0])) for notes in parts]
    return Example(graph, np.array(melodic)[owners, np.arange(len(owners))])


def note_example(piece: Arrangement, rng: Random) -> Example:
    notes = one_part(piece, rng)
    return Example(note_graph(notes), notes["index"] > 0)


def line_example(piece: Arrangement, rng: Random) -> Example:
    notes = one_part(piece, rng)
    texture = note_graph(notes)
    graph, items = line_graph(notes, texture, probabilities(score(WEIGHTS / "notes.npz", texture), texture.groups))
    return Example(graph, notes["index"][items] > 0)


class Recipe(NamedTuple):
    """How a network is fitted."""

    make: Callable[[Arrangement, Random], Example | None]
    width: int
    steps: int


RECIPES = {
    "parts": Recipe(part_example, width=32, steps=8000),
    "notes": Recipe(note_example, width=32, steps=3500),
    "lines": Recipe(line_example, width=64, steps=12000),
}


def examples(corpus: Path, recipe: Recipe, rng: Random, seen: set[str]) -> Iterator[Example]:
    """Examples without end. The path of each piece that gives one is added to `seen`."""
    paths = defaultdict(list)
    with (corpus / "manifest.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            if row["split"] == "train":
                paths[row["source"]].append(row["path"])
    read = cache(read_labelled)
    while True:
        source, piece = paths[rng.choice(list(SHARES), p=list(SHARES.values()))], None
        while piece is None:
            piece = read(corpus / (path := source[rng.integers(len(source))]))
        if example := recipe.make(piece, rng):
            seen.add(path)
            yield example


def loss(network: Network, batch: list[Example], rng: Random) -> torch.Tensor:
    """Mean cross-entropy of the choice, in each group, among its items and "none of them"."""
    graphs = [with_hidden_features(graph, network, _HIDDEN_FEATURES, rng) for graph, _ in batch]
    firsts = np.cumsum([0, *(graph.groups.max() + 1 for graph in graphs)])
    groups = torch.from_numpy(np.concatenate([graph.groups + firsts[n] for n, graph in enumerate(graphs)]))
    labels = torch.from_numpy(np.concatenate([labels for _, labels in batch]))
    odds, zeros = outputs(network, graphs).clamp(-_SUREST, _SUREST).exp(), torch.zeros(int(firsts[-1]))
    right = zeros.index_add(0, groups, odds * labels)
    return (zeros.index_add(0, groups, odds).log1p() - torch.where(right > 0, right, 1).log()).mean()


def main(corpus: Path, name: Literal["parts", "notes", "lines"], rate: float = 0.005, seed: int = 0) -> None:
    """Fit the packaged weights from scratch, and list the pieces that they saw."""
    torch.manual_seed(seed)
    recipe, rng = RECIPES[name], np.random.default_rng(seed)
    seen: set[str] = set()
    fresh = examples(corpus, recipe, rng, seen)
    pool = deque(islice(fresh, _POOL), _POOL)
    sample = np.concatenate([graph.features for graph, _ in islice(pool, _POOL // 2)]).astype(np.float32)
    network = Network(sample, depth=len(pool[0].graph.links), width=recipe.width)

    def next_loss() -> torch.Tensor:
        pool.append(next(fresh))
        return loss(network, [pool[index] for index in rng.integers(_POOL, size=_BATCH)], rng)

    descend(network, next_loss, recipe.steps, rate)
    network.save(WEIGHTS / f"{name}.npz")
    list_pieces(name, seen)


if __name__ == "__main__":
    typer.run(main)
