"""The fast loop, and the two processors that both methods share."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor
from transformers import DynamicCache, LogitsProcessor

from upmt_hf.model.modeling_upmt import UPMTForCausalLM
from upmt_hf.model.remi import remi

_NOISE = 16_381  # values drawn for a run; a prime, so that rows and places seldom meet on one
_ROW_STRIDE, _PLACE_STRIDE = 7_919, 613


class Template(Protocol):
    """Rows of tokens, some settled and some open. All `ids` are (rows, tokens so far).

    Attributes:
        shared: How many tokens at the start are the same in every row.
    """

    shared: int

    def allowed(self, ids: np.ndarray) -> np.ndarray:
        """Which tokens may come next: (rows, vocabulary)."""

    def continued(self, ids: np.ndarray) -> np.ndarray:
        """The ids with every token that follows before some row has a choice, or all are over."""

    def unfinished(self, ids: np.ndarray) -> np.ndarray:
        """The rows that are not over."""


class EventSelection(LogitsProcessor):
    """The first step of the paper's Algorithm 2: selected events may change within their kind, and all else is forced.

    It comes first in any list of processors.
    """

    def __init__(self, template: Template) -> None:
        self.template = template

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        """Rule out every token that may not come next."""
        allowed = self.template.allowed(input_ids.numpy(force=True))
        return scores.masked_fill(torch.from_numpy(~allowed).to(scores.device), -torch.inf)


class Sampling(LogitsProcessor):
    """Turns greedy search into sampling by adding Gumbel noise.

    Args:
        seed: With a row's key and the place, it alone decides the noise.
        keys: A number for each row, so that a line is drawn alike whichever others share its batch.
        temperature: Below 1, likely tokens gain.
    """

    def __init__(self, seed: int | Sequence[int], keys: Sequence[int], temperature: float = 1) -> None:
        noise = np.random.default_rng(seed).gumbel(scale=temperature, size=_NOISE + len(remi()))
        self.noise = sliding_window_view(noise.astype(np.float32), len(remi()))
        self.offsets = np.array(keys) * _ROW_STRIDE

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        """Add the noise."""
        noise = self.noise[(self.offsets + input_ids.shape[1] * _PLACE_STRIDE) % _NOISE]
        return scores + torch.from_numpy(noise).to(scores.device)


class Deferring(LogitsProcessor):
    """A user's processors. A row in which they would leave no token, as where one is forced, is left as it was."""

    def __init__(self, processors: Sequence[LogitsProcessor]) -> None:
        self.processors = processors

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        """Run them in order."""
        for processor in self.processors:
            changed = processor(input_ids, scores.clone()).masked_fill(scores.isneginf(), -torch.inf)
            scores = torch.where(changed.amax(dim=1, keepdim=True) > -torch.inf, changed, scores)
        return scores


@torch.inference_mode()
def search(
    model: UPMTForCausalLM, template: Template, prompt: Tensor, processors: Sequence[LogitsProcessor]
) -> tuple[np.ndarray, np.ndarray]:
    """The tokens that greedy `model.generate(prompt, logits_processor=processors)` gives, sooner.

    Each run of forced tokens goes through the model in one step and is not scored, what all rows share goes through
    once, and a finished row leaves the batch.

    Returns:
        The (rows, tokens) ids, and the model's log probability of each row's tokens at the open places.
    """
    ids, cache = prompt.numpy(), DynamicCache(config=model.config)
    cached_rows, likelihood = np.arange(len(ids)), torch.zeros(len(ids))
    if template.shared:
        model(prompt[:1, : template.shared].to(model.device), cache=cache, logits_to_keep=1)
        cache.batch_repeat_interleave(len(ids))
    while len(rows := template.unfinished(ids)):
        if len(rows) < len(cached_rows):
            cache.batch_select_indices(torch.from_numpy(np.searchsorted(cached_rows, rows)).to(model.device))
            cached_rows = rows
        unseen = torch.from_numpy(ids[rows, cache.get_seq_length() :]).to(model.device)
        logits = torch.zeros(len(ids), len(remi()))
        logits[rows] = model(unseen, cache=cache, logits_to_keep=1).logits[:, -1].float().log_softmax(-1).cpu()
        input_ids, scores = torch.from_numpy(ids), logits
        for processor in processors:
            scores = processor(input_ids, scores)
        tokens = scores.argmax(dim=1, keepdim=True)
        likelihood += logits.gather(1, tokens)[:, 0]
        ids = template.continued(np.hstack([ids, tokens.numpy()]))
    return ids, likelihood.numpy()
