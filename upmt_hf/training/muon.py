"""The pre-training optimizer."""

from typing import Any

import torch
from torch import nn


class MuonWithAdamW(torch.optim.Optimizer):
    """Muon for the layers' matrices and AdamW for the rest, as the single optimizer that `Trainer` expects."""

    def __init__(self, model: nn.Module, lr: float, weight_decay: float) -> None:
        named = dict(model.named_parameters())
        matrices = [named.pop(name) for name in list(named) if name.endswith("_proj.weight")]
        self.parts = [
            torch.optim.Muon(matrices, lr, weight_decay, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(named.values(), lr, betas=(0.9, 0.98), weight_decay=0),
        ]
        super().__init__([part.param_groups[0] for part in self.parts], {})

    def step(self, closure: Any = None) -> Any:
        """Step both on this optimizer's groups and state, which schedulers and checkpoints change."""
        for part, group in zip(self.parts, self.param_groups, strict=True):
            part.param_groups, part.state = [group], self.state
            part.step()
