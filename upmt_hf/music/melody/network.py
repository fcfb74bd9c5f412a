"""The small graph network that scores notes and parts, in numpy. `scripts/fit_melody.py` fits its weights."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

WEIGHTS = Path(__file__).with_name("weights")


class Graph(NamedTuple):
    """Items that compete in groups, of which at most one item each is melody.

    Attributes:
        features: (items, features).
        links: (layers, items, 2): the two other items that each item hears from in each layer.
        groups: (items,), numbered from 0.
    """

    features: np.ndarray
    links: np.ndarray
    groups: np.ndarray


def score(name: str, graph: Graph) -> np.ndarray:
    """Each item's log odds against its group having no melody, by the packaged weights of that name."""
    weights = _weights(name)
    state = graph.features.astype(np.float32) @ weights["embed"] + weights["embed_bias"]
    for links, weight, bias in zip(graph.links, weights["layers"], weights["layer_biases"], strict=True):
        active = np.maximum(state, 0)
        state += np.hstack([active, active[links].reshape(len(active), -1)]) @ weight + bias
    return (np.maximum(state, 0) @ weights["head"]).astype(float)


def probabilities(scores: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The chance that each item is its group's melody."""
    odds = np.exp(np.minimum(scores, 50))
    return odds / (1 + np.bincount(groups, odds))[groups]


@cache
def _weights(name: str) -> dict[str, np.ndarray]:
    with np.load(WEIGHTS / f"{name}.npz") as file:
        return {key: file[key].astype(np.float32) for key in file.files}
