"""Pre-training the backbones on one budget, scoring any model, and decoding with one that has no cache."""

import numpy as np
import torch
from backbones import BACKBONES, CONTEXT
from torch import Tensor, nn
from transformers import LogitsProcessor, get_linear_schedule_with_warmup

from upmt_hf.model.remi import remi
from upmt_hf.training.data import RandomWindows, collate
from upmt_hf.training.loss import weighted_loss_sum
from upmt_hf.training.pretrain import PretrainArguments

BATCH = 16
LEARNING_RATE = 3e-3


def pretrained(name: str, songs: list[np.ndarray], weights: np.ndarray, tokens: int, seed: int) -> nn.Module:
    """A backbone after `tokens` tokens. All see the same windows, and all use AdamW, which suits every kind."""
    torch.manual_seed(seed)
    model, steps = BACKBONES[name](), max(tokens // (BATCH * CONTEXT), 1)
    optimizer = torch.optim.AdamW(model.parameters(), LEARNING_RATE, betas=(0.9, 0.98))
    schedule = get_linear_schedule_with_warmup(optimizer, steps // 20, steps)
    class_weights = torch.where(torch.tensor(remi().kinds == "Pitch"), 1, PretrainArguments.other_event_weight)
    windows = RandomWindows(songs, weights, CONTEXT, steps * BATCH, seed)
    for batch in torch.utils.data.DataLoader(windows, BATCH, collate_fn=collate):
        loss = weighted_loss_sum(model(batch["input_ids"]).logits, batch["labels"], class_weights)
        (loss / batch["labels"].numel()).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    return model.eval()


@torch.inference_mode()
def pitch_loss(model: nn.Module, songs: list[np.ndarray], context: int | None = None) -> float:
    """Nats for each pitch but a song's first, reading the songs whole or in separate pieces of `context` tokens."""
    losses = []
    for song in songs:
        ids = torch.tensor(song)
        logits = torch.cat([model(piece[None]).logits[0] for piece in ids[:-1].split(context or len(ids))])
        pitches = np.flatnonzero(remi().kinds[song[1:]] == "Pitch")[1:]
        losses.append(nn.functional.cross_entropy(logits, ids[1:], reduction="none")[pitches])
    return float(torch.cat(losses).mean())


class Opinion(LogitsProcessor):
    """Adds what a model makes of the last `CONTEXT` tokens, for `Plan.run(None, [Opinion(model)])`."""

    def __init__(self, model: nn.Module) -> None:
        self.model = model.eval()

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        return scores + self.model(input_ids[:, -CONTEXT:]).logits[:, -1].log_softmax(-1)
