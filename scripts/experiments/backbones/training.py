"""Pre-training the backbones on one budget, scoring any model, and decoding with one that has no cache."""

import numpy as np
import torch
from torch import nn
from transformers import get_linear_schedule_with_warmup

from backbones.networks import BACKBONES, CONTEXT
from upmt_hf.generation.paper import PaperPlan
from upmt_hf.model.remi import remi
from upmt_hf.music.lead import Lead
from upmt_hf.training.data import RandomWindows, collate
from upmt_hf.training.loss import weighted_loss_sum
from upmt_hf.training.pretrain import PretrainArguments

BATCH = 16
LEARNING_RATE = 3e-3


def pretrained(name: str, songs: list[np.ndarray], tokens: int, seed: int) -> nn.Module:
    """A backbone after `tokens` tokens. All see the same windows, and all use AdamW, which suits every kind."""
    torch.manual_seed(seed)
    model, steps = BACKBONES[name](), max(tokens // (BATCH * CONTEXT), 1)
    optimizer = torch.optim.AdamW(model.parameters(), LEARNING_RATE, betas=(0.9, 0.98))
    schedule = get_linear_schedule_with_warmup(optimizer, steps // 20, steps)
    class_weights = torch.where(torch.tensor(remi().kinds == "Pitch"), 1, PretrainArguments.other_event_weight)
    windows = RandomWindows(songs, np.ones(len(songs)), CONTEXT, steps * BATCH, seed)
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


@torch.inference_mode()
def decoded(plan: PaperPlan, model: nn.Module) -> Lead:
    """What `plan.run` would give, from a model that reads the last `CONTEXT` tokens anew at each open place."""
    ids = plan.template.prompt()
    while len(plan.template.unfinished(ids.numpy())):
        scores = model.eval()(ids[:, -CONTEXT:]).logits[:, -1]
        for processor in plan.processors:
            scores = processor(ids, scores)
        ids = torch.from_numpy(plan.template.continued(torch.cat([ids, scores.argmax(-1, keepdim=True)], 1).numpy()))
    return plan.decode(ids[0].numpy())
