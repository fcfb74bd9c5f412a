"""The fast loop: beam search that runs the model once for each open place."""

from collections.abc import Container, Sequence

import numpy as np
import torch
from transformers import DynamicCache, LogitsProcessor

from upmt_hf.generation.template import Template
from upmt_hf.model.modeling_upmt import UPMTForCausalLM
from upmt_hf.model.remi import remi


@torch.inference_mode()
def search(
    model: UPMTForCausalLM | None,
    template: Template,
    processors: Sequence[LogitsProcessor],
    beams: int = 1,
    takes: int = 1,
    restarts: Container[int] = (),
) -> np.ndarray:
    """The best tokens of each take: (takes, tokens).

    They are those of `model.generate(template.prompt(takes), logits_processor=processors, num_beams=beams)`. It is
    faster because each run of fixed tokens goes through the model in one step and is not scored.

    Args:
        model: Gives the probabilities. Without one, the processors alone decide.
        template: What is open.
        processors: `EventSelection` first. They see the beams of take 0, best first, then those of take 1, and so on.
        beams: Hypotheses kept for each take.
        takes: Independent searches, advanced as one batch.
        restarts: Places at which the processors rule out all but the best beam, so the model skips the others.
    """
    ids = template.prompt(takes * beams).numpy()
    totals = torch.full((takes, beams), -1e9)
    totals[:, 0] = 0  # all beams start alike, so only one may branch
    first_rows = torch.arange(takes)[:, None] * beams
    cache = None if model is None else DynamicCache(config=model.config)
    rows, cached_rows = torch.arange(takes * beams), 0  # the row of the cache that each beam continues
    for stop in [*template.open[1:], len(template.ids)] if template.open else []:
        input_ids = torch.from_numpy(ids)
        stride = beams if ids.shape[1] in restarts else 1
        if model is None or cache is None:
            scores = torch.zeros(len(ids), len(remi()))
        else:
            if rows[::stride].tolist() != list(range(cached_rows)):
                cache.reorder_cache(rows[::stride])
            unseen, cached_rows = input_ids[::stride, cache.get_seq_length() :].to(model.device), len(ids) // stride
            logits = model(unseen, cache=cache, logits_to_keep=1).logits[:, -1]
            scores = logits.float().log_softmax(-1).cpu().repeat_interleave(stride, dim=0)
        for processor in processors:
            scores = processor(input_ids, scores)
        totals, best = (totals.view(-1, 1) + scores).view(takes, -1).topk(beams)
        rows, tokens = (best // scores.shape[1] + first_rows).flatten(), (best % scores.shape[1]).view(-1, 1)
        ids = np.hstack([ids[rows.numpy()], tokens.numpy()])
        ids = np.hstack([ids, template.following(ids, stop)])
        rows //= stride
    return ids[::beams]
