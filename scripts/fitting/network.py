"""The graph network of `upmt_hf.music.network`, in torch, to be fitted."""

from pathlib import Path

import numpy as np
import torch
from torch import nn


class Network(nn.Module):
    """`music.network.score` with gradients."""

    def __init__(self, features: np.ndarray, depth: int, width: int, outputs: int = 1) -> None:
        super().__init__()
        self.mean, self.spread = torch.tensor(features.mean(axis=0)), torch.tensor(features.std(axis=0) + 0.05)
        self.embed, self.head = nn.Linear(features.shape[1], width), nn.Linear(width, outputs, bias=False)
        self.layers = nn.ModuleList(nn.Linear(3 * width, width) for _ in range(depth))

    def forward(self, features: torch.Tensor, links: torch.Tensor) -> torch.Tensor:
        state = self.embed((features - self.mean) / self.spread)
        for layer, pairs in zip(self.layers, links, strict=True):
            active = state.relu()
            state = state + layer(torch.cat([active, active.index_select(0, pairs.flatten()).view(len(state), -1)], 1))
        return self.head(state.relu()).squeeze(1)

    def save(self, path: Path) -> None:
        """Write half-precision weights, with the features' scaling folded in."""
        tensors = self.state_dict()
        embed = tensors["embed.weight"] / self.spread
        weights = {
            "embed": embed.T,
            "embed_bias": tensors["embed.bias"] - embed @ self.mean,
            "layers": torch.stack([tensors[f"layers.{i}.weight"].T for i in range(len(self.layers))]),
            "layer_biases": torch.stack([tensors[f"layers.{i}.bias"] for i in range(len(self.layers))]),
            "head": tensors["head.weight"].T.squeeze(1),
        }
        np.savez(path, allow_pickle=False, **{name: value.half().numpy() for name, value in weights.items()})
