"""The input's tokens, with the places that the model may change."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor
from transformers import LogitsProcessor

from upmt_hf.model.remi import remi
from upmt_hf.music.lead import Lead

EVENT_TOKENS = {"pitch": "Pitch", "duration": "Duration", "position": "Position"}


@dataclass(frozen=True, eq=False)
class Template:
    """A token sequence to be rewritten.

    Attributes:
        ids: The tokens as they are, starting with BOS.
        leaders: For each place, the place whose change it copies. An open place leads itself; a repeat is led by
            its first appearance; a fixed token by place 0, which never changes.
    """

    ids: np.ndarray
    leaders: np.ndarray

    @classmethod
    def selecting(cls, lead: Lead, events: tuple[str, ...] = ("pitch",)) -> Self:
        """A Lead's tokens with every one of some events open."""
        ids = remi().encode_lead(lead)
        selected = np.isin(remi().kinds[ids], [EVENT_TOKENS[event] for event in events])
        return cls(ids, np.arange(len(ids)) * selected)

    @cached_property
    def open(self) -> list[int]:
        """The places that are searched, in order."""
        return np.flatnonzero(self.leaders == np.arange(len(self.ids)))[1:].tolist()

    def prompt(self, rows: int = 1) -> Tensor:
        """Everything before the first open place: (rows, tokens)."""
        return torch.from_numpy(self.ids[: self.open[0] if self.open else None]).repeat(rows, 1)

    def choices(self, place: int) -> slice:
        """The ids that may stand at a place."""
        return remi().ids_of(remi().kinds[self.ids[place]])

    def following(self, ids: np.ndarray, stop: int) -> np.ndarray:
        """The tokens that must follow (rows, tokens) `ids` up to place `stop`, none of them open."""
        places = slice(ids.shape[1], stop)
        leaders, pitches = self.leaders[places], remi().ids_of("Pitch")
        tokens = self.ids[places] + ids[:, leaders] - self.ids[leaders]
        return np.where(leaders > 0, tokens.clip(pitches.start, pitches.stop - 1), tokens)


class EventSelection(LogitsProcessor):
    """The first step of Algorithm 2: selected events may change within their kind, and all else follows the input.

    It also forces repeats and planned notes, so it comes first in any list of processors.
    """

    def __init__(self, template: Template) -> None:
        self.template = template

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        """Rule out every token that may not come next."""
        place = input_ids.shape[1]
        allowed = torch.full_like(scores, -torch.inf)
        if self.template.leaders[place] == place:
            choices = self.template.choices(place)
            allowed[:, choices] = scores[:, choices]
            return allowed
        forced = self.template.following(input_ids.numpy(force=True), place + 1)
        return allowed.scatter(1, torch.from_numpy(forced).to(scores.device), 0.0)
