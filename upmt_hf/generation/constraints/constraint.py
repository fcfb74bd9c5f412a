"""The base of the processors that think in notes rather than tokens."""

from abc import abstractmethod

import numpy as np
import torch
from torch import Tensor
from transformers import LogitsProcessor

from upmt_hf.generation.composing.lines import KINDS, Draft, LineTemplate
from upmt_hf.model.remi import remi


class LineProcessor(LogitsProcessor):
    """Changes the scores of one kind of choice. It is a function of `input_ids`, so stock `generate()` can run it.

    Attributes:
        event: `GAP` or `PITCH`.
    """

    event: int

    def __init__(self, template: LineTemplate) -> None:
        self.template = template
        # Each place where a line sounds: a line must suit all of its own.
        places = [(row, each) for row, brief in enumerate(template.briefs) for each in brief.appearances]
        self.rows, self.starts, self.shifts = np.array([(row, each.start, each.shift) for row, each in places]).T
        self._firsts = np.flatnonzero(np.diff(self.rows, prepend=-1))

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        """The (rows, vocabulary) scores, changed if this kind of choice comes next."""
        draft = self.template.read(input_ids.numpy(force=True))
        if draft.event != self.event:
            return scores
        changed, ids = scores.numpy(force=True).copy(), remi().ids_of(KINDS[self.event])
        changed[:, ids] = self.rescored(draft, changed[:, ids])
        return torch.from_numpy(changed).to(scores.device)

    def anywhere(self, marks: np.ndarray) -> np.ndarray:
        """From (places, ...) marks to (rows, ...): whether any of a line's places has one."""
        return np.logical_or.reduceat(marks, self._firsts)

    @abstractmethod
    def rescored(self, draft: Draft, scores: np.ndarray) -> np.ndarray:
        """New (rows, values) scores for `GAPS` or `PITCHES`."""


class Constraint(LineProcessor):
    """Rules out what must not happen. Where that would leave nothing, it gives way to the processors before it."""

    def rescored(self, draft: Draft, scores: np.ndarray) -> np.ndarray:
        """The scores, with minus infinity for what is `banned`."""
        left = np.where(self.banned(draft), -np.inf, scores)
        return np.where(left.max(axis=1, keepdims=True) > -np.inf, left, scores)

    @abstractmethod
    def banned(self, draft: Draft) -> np.ndarray:
        """(rows, values) marks."""
