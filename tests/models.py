"""Tiny models, and melodies for them to learn."""

from functools import partial

import numpy as np
import torch

from upmt_hf.model.configuration_upmt import UPMTConfig
from upmt_hf.model.modeling_upmt import UPMTForCausalLM
from upmt_hf.model.processing_upmt import UPMTProcessor
from upmt_hf.music.lead import Bars, Lead
from upmt_hf.music.structure.outline import outlined
from upmt_hf.theory.metre import STEPS
from upmt_hf.theory.timeline import Timeline

TINY = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "position_size": 8,
}


def tiny_model(seed=0, **changes):
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        return UPMTForCausalLM(UPMTConfig(**TINY | {"dropout": 0.0, "initializer_range": 0.2} | changes)).eval()


def save_tiny_base(folder, seed=0, **changes):
    tiny_model(seed, **changes).save_pretrained(folder)
    UPMTProcessor().save_pretrained(folder)
    return folder


def random_lead(seed=0, notes=48):
    """A walk on the C major scale in 4/4, in eighths and quarters."""
    random = np.random.default_rng(seed)
    durations = random.choice([STEPS // 2, STEPS], notes)
    onsets = np.cumsum(durations) - durations
    pitches = np.array([60, 62, 64, 65, 67, 69, 71, 72])[np.cumsum(random.integers(-2, 3, notes)) % 8]
    starts = np.arange(0, onsets[-1] + 1, 4 * STEPS)
    bars = Bars(starts, np.tile([4, 4], (len(starts), 1)))
    harmony = Timeline.of(starts, np.resize([0, 5, 7, 0], len(starts)))
    velocities, tempos = np.full(notes, 79), np.full(notes, 112)
    return outlined(
        Lead(onsets, durations, pitches, velocities, tempos, onsets == 0, harmony, Timeline.constant(0), bars)
    )


def logits(model, seed=0):
    """A model's logits for a melody."""
    with torch.no_grad():
        return model(**UPMTProcessor()(random_lead(seed, notes=12))).logits


def same_tensors(one, other, **tolerance):
    close = partial(torch.allclose, **tolerance) if tolerance else torch.equal
    return one.keys() == other.keys() and all(close(one[name], other[name]) for name in one)
