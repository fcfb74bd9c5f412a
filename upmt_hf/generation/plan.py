"""A transfer that is ready to run. A method is a function that makes one."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass

import numpy as np
from transformers import LogitsProcessor

from upmt_hf.generation.search import search
from upmt_hf.generation.template import Template
from upmt_hf.model.modeling_upmt import UPMTForCausalLM
from upmt_hf.music.lead import Lead


@dataclass(frozen=True, eq=False)
class Plan:
    """Everything that the fast loop, or stock `generate()`, needs.

    Attributes:
        template: The tokens, and which are open.
        processors: The method's rules.
        decode: From a finished row of ids to the new melody.
        beams: How wide the search is.
        takes: How many melodies it makes.
        notices: What the user should know about the result.
        share: How much of the melody may change.
        restarts: See `search`.
    """

    template: Template
    processors: list[LogitsProcessor]
    decode: Callable[[np.ndarray], Lead]
    beams: int
    takes: int
    notices: list[str]
    share: float = 1.0
    restarts: Container[int] = ()

    def run(self, model: UPMTForCausalLM | None, more_processors: Sequence[LogitsProcessor] = ()) -> list[Lead]:
        """The new melody of each take."""
        rows = search(model, self.template, [*self.processors, *more_processors], self.beams, self.takes, self.restarts)
        return [self.decode(ids) for ids in rows]
