"""The small graph network that scores notes, parts and bars, in numpy. `scripts/fitting/` fits its weights."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

_SUREST = 50  # log odds, so that they do not overflow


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


def score(path: Path, graph: Graph) -> np.ndarray:
    """Each item's log odds against its group having no melody, by the weights in an .npz file."""
    weights = _weights(path)
    state = graph.features.astype(np.float32, copy=False) @ weights["embed"] + weights["embed_bias"]
    sources = np.empty((len(state), 3), int)  # each item hears itself and its two links
    sources[:, 0] = np.arange(len(state))
    for links, weight, bias in zip(graph.links, weights["layers"], weights["layer_biases"], strict=True):
        sources[:, 1:] = links
        state += np.maximum(state, 0).take(sources, axis=0).reshape(len(state), -1) @ weight
        state += bias
    return (np.maximum(state, 0) @ weights["head"]).astype(float)


def probabilities(scores: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The chance that each item is its group's melody."""
    odds = np.exp(np.minimum(scores, _SUREST))
    return odds / (1 + np.bincount(groups, odds))[groups]


@cache
def _weights(path: Path) -> dict[str, np.ndarray]:
    with np.load(path) as file:
        return {key: file[key].astype(np.float32) for key in file.files}
