"""Keeping the input recognisable by the way it rises and falls."""

import numpy as np

from upmt_hf.generation.rules import INTERVALS, StepRule
from upmt_hf.generation.stretches import Past, Stretches
from upmt_hf.music.lead import Lead

GOAL = 0.6  # the share of steps that go the input's way at the default strength
PRICE = 5.4  # nats for a step against it, which reaches that goal in a typical song
CHEAPEST, DEAREST = 0.6, 3.0  # times that


def turns(lead: Lead) -> np.ndarray:
    """Minus the price of each interval that leads to each note against the input's direction: (notes, 255)."""
    directions = np.sign(np.diff(lead.pitches))[:, None]
    turned = (np.sign(INTERVALS) != directions) * np.where(INTERVALS == 0, 1.2, 1)  # standing still sounds stuck
    return -PRICE * np.pad(turned, ((1, 0), (0, 0))).astype(np.float32)


class Contour(StepRule):
    """Charges for steps against the input's direction, and the more, the further the melody is behind its goal.

    Args:
        stretches: Tells what has been decided.
        original: The melody before any hook was placed.
        goal: The share of steps that should go the input's way.
    """

    def __init__(self, stretches: Stretches, original: Lead, goal: float) -> None:
        super().__init__(stretches.prompt, turns(original))
        self.stretches, self.goal, self.directions = stretches, goal, np.sign(np.diff(original.pitches))

    def factors(self, past: Past) -> np.ndarray:
        """What each take's price is multiplied by."""
        decided = past.known[1:] & past.known[:-1]
        kept = np.sign(np.diff(past.pitches)) == self.directions[past.around.start : past.around.stop - 1]
        shortfall = (self.goal - kept[:, decided]).sum(axis=1) / (np.count_nonzero(~decided) + 8)
        return np.exp(np.clip(5 * (shortfall + self.goal - GOAL), np.log(CHEAPEST), np.log(DEAREST))).astype(np.float32)

    def score(self, note: int, ids: np.ndarray) -> np.ndarray | None:
        """The steps that this note completes, at its take's price."""
        scores = super().score(note, ids)
        factors = self.factors(self.stretches.past(note, ids)).repeat(self.stretches.beams)
        return None if scores is None else scores * factors[:, None]
