"""The paper's model under transformers 4.37.2, timed. benchmark.py runs this in an environment of its own.

It reads `{"song": ids, "favorite": ids, "vocabulary": n, "threads": n}` on stdin, and prints seconds as JSON.
"""

import json
import statistics
import sys
import time

import torch
from torch import Tensor, nn
from transformers import TransfoXLConfig, TransfoXLModel

SEGMENT = 128  # tokens; also the memory, which starts full of zeros, so that every step costs the same
DECODING_STEPS, TRAINING_STEPS = 150, 6


class Baseline(nn.Module):
    """Transformer-XL at the paper's size, with a linear head."""

    def __init__(self, vocabulary: int) -> None:
        super().__init__()
        sizes = {"n_layer": 12, "d_model": 512, "d_embed": 512, "n_head": 8, "d_head": 64, "d_inner": 2048}
        self.body = TransfoXLModel(TransfoXLConfig(vocabulary, cutoffs=[], div_val=1, mem_len=SEGMENT, **sizes))
        self.head = nn.Linear(512, vocabulary)

    def forward(self, ids: Tensor, memory: list[Tensor] | None) -> tuple[Tensor, list[Tensor]]:
        output = self.body(ids[None], mems=memory)
        return self.head(output.last_hidden_state[0]), output.mems


@torch.inference_mode()
def decoding_step(model: Baseline, ids: Tensor) -> float:
    """Median seconds to sample one token."""
    model.eval()
    memory, seconds = None, []
    for token in ids[:DECODING_STEPS].split(1):
        start = time.perf_counter()
        logits, memory = model(token, memory)
        logits.softmax(-1).multinomial(1)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def training_step(model: Baseline, ids: Tensor) -> float:
    """Median seconds of full fine-tuning on one segment."""
    model.train()
    optimizer, memory, seconds = torch.optim.Adam(model.parameters(), 2e-4), None, []
    for segment in ids.repeat(TRAINING_STEPS * SEGMENT).unfold(0, SEGMENT + 1, SEGMENT)[:TRAINING_STEPS]:
        start = time.perf_counter()
        logits, memory = model(segment[:-1], memory)
        nn.functional.cross_entropy(logits, segment[1:]).backward()
        optimizer.step()
        optimizer.zero_grad()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def main() -> None:
    given = json.load(sys.stdin)
    torch.set_num_threads(given["threads"])
    model = Baseline(given["vocabulary"])
    timed = {
        "decoding_step": decoding_step(model, torch.tensor(given["song"])),
        "training_step": training_step(model, torch.tensor(given["favorite"])),
    }
    json.dump(timed | {"parameters": sum(tensor.numel() for tensor in model.parameters())}, sys.stdout)


if __name__ == "__main__":
    main()
