"""Gradient descent for the graph networks."""

from collections.abc import Callable

import numpy as np
import torch
from network import Network

from upmt_hf.music.network import Graph

_WARM_UP = 30  # steps
_REPORTS = 10


def outputs(network: Network, graphs: list[Graph]) -> torch.Tensor:
    """The network's outputs for the items of several graphs, one after another."""
    firsts = np.cumsum([0, *(len(graph.features) for graph in graphs[:-1])])
    links = np.concatenate([graph.links + first for graph, first in zip(graphs, firsts, strict=True)], axis=1)
    features = np.concatenate([graph.features for graph in graphs], dtype=np.float32)
    with torch.autocast("cpu", torch.bfloat16):
        return network(torch.from_numpy(features), torch.from_numpy(links)).float()


def with_hidden_features(graph: Graph, network: Network, share: float, rng: np.random.Generator) -> Graph:
    """A graph in which a share of the features have their usual values, so that no few of them decide."""
    usual = network.mean.numpy()
    return graph._replace(features=np.where(rng.random(len(usual)) < share, usual, graph.features))


def descend(network: Network, next_loss: Callable[[], torch.Tensor], steps: int, rate: float) -> None:
    """Minimise the loss of fresh batches, at a rate that falls to zero."""
    matrices = [each for each in network.parameters() if each.ndim == 2 and len(each) > 1]
    vectors = [each for each in network.parameters() if each.ndim == 1 or len(each) == 1]
    optimizers = [
        torch.optim.Muon(matrices, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(vectors, fused=True),
    ]
    losses = []
    for step in range(1, steps + 1):
        loss = next_loss()
        network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = rate * min(step / _WARM_UP, 1 - step / steps)
            optimizer.step()
        losses.append(loss.item())
        if len(losses) >= steps / _REPORTS:
            print(f"step {step}: loss {np.mean(losses):.3f}", flush=True)
            losses.clear()
