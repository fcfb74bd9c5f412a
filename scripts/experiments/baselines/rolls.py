"""Piano rolls: all tracks in one matrix of sixteenth notes by pitches, without velocities or repeated strikes."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from baselines.notes import UNITS
from upmt_hf.formats.midi.build import DIVISION, Player, build
from upmt_hf.music.analysis import Analysis, analyse
from upmt_hf.theory.metre import STEPS

FRAMES = 4  # in a quarter note
PHRASE = 16 * FRAMES  # four bars of 4/4
LOWEST, PITCHES = 24, 84  # seven octaves from C1
VELOCITY = 80


def roll_of(notes: np.ndarray) -> Tensor:
    """1 where a note sounds: (frames, PITCHES), with whole phrases of frames."""
    starts = notes["start"] * FRAMES // UNITS
    stops = starts + np.rint(notes["length"] * FRAMES / UNITS).clip(min=1).astype(int)
    roll = np.zeros((-(-stops.max() // PHRASE) * PHRASE, 128), np.uint8)
    for start, stop, pitch in zip(starts, stops, notes["pitch"], strict=True):
        roll[start:stop, pitch] = 1
    return torch.from_numpy(roll[:, LOWEST : LOWEST + PITCHES].copy())


def phrases_of(roll: Tensor) -> Tensor:
    """A roll as images: (phrases, 1, PHRASE, PITCHES)."""
    return roll.reshape(-1, 1, PHRASE, PITCHES)


def drawn(phrases: Tensor, count: int) -> Tensor:
    """A random batch of phrases, as floats."""
    return phrases[torch.randint(len(phrases), (count,))].float()


def played(scores: Tensor, like: Tensor, source: Analysis) -> Analysis:
    """A piano piece of the highest scores, at the source's tempo and in its bars.

    As many cells sound as in `like`, the source's roll. A fixed threshold would leave a small model silent.
    """
    sounding = torch.zeros(like.numel(), dtype=torch.int8)
    sounding[scores.flatten().topk(int(like.sum())).indices] = 1
    edges = functional.pad(sounding.view(-1, PITCHES).T, (1, 1)).diff().numpy()
    (pitches, starts), (_, stops) = np.nonzero(edges == 1), np.nonzero(edges == -1)
    ticks = DIVISION // FRAMES
    notes = np.column_stack([starts * ticks, stops * ticks, pitches + LOWEST, np.full(len(starts), VELOCITY)])

    lead = source.lead
    changes = np.flatnonzero(np.diff(lead.bars.metres, axis=0, prepend=0).any(axis=1))
    metres = [
        (max(int(lead.bars.starts[bar]), 0) * DIVISION // STEPS, *lead.bars.metres[bar].tolist()) for bar in changes
    ]
    return analyse(build([Player("Piano", notes)], tempos=[(0, float(np.median(lead.tempos)))], metres=metres))
