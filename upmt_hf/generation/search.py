"""The fast loop: beam search that runs the model once for each open place."""

from collections.abc import Sequence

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
    """
    ids = template.prompt(takes * beams).numpy()
    totals = torch.full((takes, beams), -1e9)
    totals[:, 0] = 0  # all beams start alike, so only one may branch
    first_rows = torch.arange(takes)[:, None] * beams
    cache = None if model is None else DynamicCache(config=model.config)
    for stop in [*template.open[1:], len(template.ids)] if template.open else []:
        input_ids = torch.from_numpy(ids)
        if model is None or cache is None:
            scores = torch.zeros(len(ids), len(remi()))
        else:
            unseen = input_ids[:, cache.get_seq_length() :].to(model.device)
            scores = model(unseen, cache=cache, logits_to_keep=1).logits[:, -1].float().log_softmax(-1).cpu()
        for processor in processors:
            scores = processor(input_ids, scores)
        totals, best = (totals.view(-1, 1) + scores).view(takes, -1).topk(beams)
        rows, tokens = (best // scores.shape[1] + first_rows).flatten(), (best % scores.shape[1]).view(-1, 1)
        if cache is not None and rows.tolist() != list(range(len(rows))):
            cache.reorder_cache(rows)
        ids = np.hstack([ids[rows.numpy()], tokens.numpy()])
        ids = np.hstack([ids, template.following(ids, stop)])
    return ids[::beams]
