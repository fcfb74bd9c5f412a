"""Fit one of the melody finder's networks on a corpus's `train` split: fit_melody.py CORPUS_DIR notes|parts.

`notes` separates a melody inside a part, and `parts` chooses among parts. Neither sees names or instruments.
"""

import csv
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
import torch
import typer
from melody_examples import Arrangement, Random, many_parts, one_part, read_labelled
from network import Network
from torch import nn

from upmt_hf.music.melody import WEIGHTS
from upmt_hf.music.melody.parts import part_graph, stretch_of
from upmt_hf.music.melody.texture import note_graph
from upmt_hf.music.network import Graph

# How often each source is drawn.
SHARES = {
    "pop909": 0.58,
    "openscore_lieder": 0.1,
    "mutopia": 0.16,
    "openscore_quartets": 0.03,
    "open_hymnal": 0.03,
    "bloomfield_songs": 0.03,
    "bloomfield_carols": 0.02,
    "openewld": 0.03,
    "ceol_rince": 0.02,
}
_BATCH = 4
Example = tuple[Graph, np.ndarray]  # and which of its items are melody


def note_example(piece: Arrangement, rng: Random) -> Example | None:
    notes = one_part(piece, rng)
    return note_graph(notes), notes["index"] > 0


def part_example(piece: Arrangement, rng: Random) -> Example | None:
    parts = many_parts(piece, rng)
    if len(parts) < 2:
        return None
    graph, owners = part_graph(parts)
    melodic = [np.isin(graph.groups, stretch_of(notes[notes["index"] > 0])) for notes in parts]
    return graph, np.array(melodic)[owners, np.arange(len(owners))]


def draw(corpus: Path, make: Callable[[Arrangement, Random], Example | None], count: int, rng: Random) -> list[Example]:
    paths = defaultdict(list)
    with (corpus / "manifest.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            if row["split"] == "train":
                paths[row["source"]].append(corpus / row["path"])
    read = cache(read_labelled)
    examples: list[Example] = []
    while len(examples) < count:
        source, piece = paths[rng.choice(list(SHARES), p=list(SHARES.values()))], None
        while piece is None:
            piece = read(source[rng.integers(len(source))])
        if example := make(piece, rng):
            graph, labels = example
            examples.append(
                (Graph(graph.features.astype(np.float16), graph.links.astype(np.int32), graph.groups), labels)
            )
    return examples


def loss(network: Network, example: Example) -> torch.Tensor:
    """Summed cross-entropy of the choice, in each group, among its items and "none of them"."""
    features, links, groups, labels = map(torch.from_numpy, (*example[0], example[1]))
    odds = network(features.float(), links.long()).clamp(-30, 30).exp()
    zeros = torch.zeros(int(groups.max()) + 1)
    right = zeros.index_add(0, groups, odds * labels)
    return (zeros.index_add(0, groups, odds).log1p() - torch.where(right > 0, right, 1).log()).sum()


def main(
    corpus: Path,
    name: Literal["notes", "parts"],
    examples: int = 2000,
    steps: int = 1600,
    rate: float = 0.005,
    seed: int = 0,
    resume: bool = False,
) -> None:
    """Draw fresh examples and fit the packaged weights, from scratch or, with --resume, further."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    data = draw(corpus, note_example if name == "notes" else part_example, examples, rng)
    sample = np.concatenate([graph.features for graph, _ in data[:200]]).astype(np.float32)
    network = Network(sample, depth=len(data[0][0].links), width=48 if name == "notes" else 32)
    path = WEIGHTS / f"{name}.npz"
    if resume:
        network.load(path)
    matrices = [p for p in network.parameters() if p.ndim == 2 and len(p) > 1]
    vectors = [p for p in network.parameters() if p.ndim == 1 or len(p) == 1]
    optimizers = [
        torch.optim.Muon(matrices, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(vectors, fused=True),
    ]
    losses = []
    for step in range(1, steps + 1):
        batch = [data[i] for i in rng.integers(len(data), size=_BATCH)]
        groups = sum(len(np.unique(graph.groups)) for graph, _ in batch)
        mean = torch.stack([loss(network, example) for example in batch]).sum() / groups
        network.zero_grad()
        mean.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = rate * min(step / 30, 1 - step / steps)
            optimizer.step()
        losses.append(mean.item())
        if step % 400 == 0:
            print(f"step {step}: loss {np.mean(losses[-400:]):.3f}", flush=True)
    network.save(path)


if __name__ == "__main__":
    typer.run(main)
