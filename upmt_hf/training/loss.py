"""The favorite-aware loss: Equations 2 and 3 of the paper."""

import torch
from torch import Tensor
from torch.nn import functional

IGNORED = -100


def favorite_weights(favorite_ids: Tensor, selected: Tensor, alpha: float) -> Tensor:
    """Equation 3: alpha for every class, plus a selected class's share of the favorite's selected events.

    Args:
        favorite_ids: The favorite's tokens.
        selected: (vocabulary,) True for the classes of the events to transfer.
        alpha: The weight of every other class.
    """
    counts = torch.bincount(favorite_ids, minlength=len(selected)) * selected
    return alpha + counts / counts.sum()


def weighted_loss_sum(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """Equation 2 before its division by N, for (batch, tokens, vocabulary) logits and unshifted labels."""
    targets = functional.pad(labels[:, 1:], (0, 1), value=IGNORED)
    return functional.cross_entropy(
        logits.flatten(0, 1).float(), targets.flatten(), weights.to(logits.device), reduction="sum"
    )


def predicted_count(labels: Tensor) -> Tensor:
    """Equation 2's N for (batch, tokens) unshifted labels."""
    return (labels[:, 1:] != IGNORED).sum()
