"""Lines that begin alike in the input, and end differently, do so in the output."""

import numpy as np
import torch
from torch import Tensor
from transformers import LogitsProcessor

from upmt_hf.generation.composing.lines import KINDS, LineTemplate


class SharedOpenings(LogitsProcessor):
    """Until two lines part, both get the earlier one's scores for the tokens that both allow. It comes last."""

    def __init__(self, template: LineTemplate) -> None:
        self.template = template
        self.ties = [(row, *brief.opens_like) for row, brief in enumerate(template.briefs) if brief.opens_like]

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        """The (rows, vocabulary) scores, equal within each group of lines that are still one."""
        draft = self.template.read(input_ids.numpy(force=True))
        ties = [(row, leader) for row, leader, until in self.ties if draft.onset[row] == draft.onset[leader] < until]
        if draft.event not in KINDS or not ties:
            return scores
        shared, eldest = scores.numpy(force=True).copy(), np.arange(len(scores))
        for row, leader in ties:
            both = np.where(shared[row] > -np.inf, shared[eldest[leader]], -np.inf)
            if both.max() > -np.inf:
                eldest[row] = eldest[leader]
                shared[eldest[row]] = both
        return torch.from_numpy(shared[eldest]).to(scores.device)
