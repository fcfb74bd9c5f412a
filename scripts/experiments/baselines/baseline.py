"""What the baselines have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from torch import nn

from upmt_hf.music.analysis import Analysis


class Baseline(nn.Module, ABC):
    """A model that is pre-trained once, and then transfers songs toward a favorite.

    All randomness comes from torch's global generator.

    Args:
        effort: The share of the full number of steps that each stage of training takes.
    """

    def __init__(self, effort: float = 1.0) -> None:
        super().__init__()
        self.effort = effort

    def steps(self, full: int) -> range:
        """The steps of a stage whose full budget is `full`."""
        return range(max(round(full * self.effort), 1))

    @abstractmethod
    def pretrain(self, songs: list[np.ndarray]) -> None:
        """Learn, in place, from each song's `notes.NOTE` array."""

    @abstractmethod
    def toward(self, favorite: Analysis) -> Callable[[Analysis], Analysis]:
        """A function from an input to its transfer. The pre-trained weights are left as they are."""
