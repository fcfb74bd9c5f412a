"""Going on with the favorite's patterns, but not for so long that a line is a copy."""

import numpy as np

from upmt_hf.generation.composing.lines import GAPS, PITCHES, Draft, LineTemplate
from upmt_hf.generation.constraints.constraint import Constraint, LineProcessor
from upmt_hf.generation.constraints.patterns import LONGEST_BORROWING, Patterns
from upmt_hf.model.line_tokens import GAP, PITCH

_GAP_COLUMNS = {gap: column for column, gap in enumerate(GAPS.tolist())}


class SignaturePatterns(LineProcessor):
    """The paper's SMPI, as a reward: a pattern of the favorite that has begun is likelier to go on.

    Args:
        template: The lines.
        event: `PITCH` for patterns of intervals, `GAP` for those of rhythm.
        patterns: The favorite's.
        reward: In nats.
    """

    def __init__(self, template: LineTemplate, event: int, patterns: Patterns, reward: float) -> None:
        super().__init__(template)
        self.event, self.patterns, self.reward = event, patterns, reward

    def rescored(self, draft: Draft, scores: np.ndarray) -> np.ndarray:
        """The scores, higher for what goes on with a pattern."""
        lengths = np.zeros(scores.shape)
        for row, events in enumerate(draft.gaps.tolist() if self.event == GAP else draft.steps):
            for sequel, length in self.patterns.sequels(events).items():
                column = _GAP_COLUMNS.get(sequel, -1) if self.event == GAP else draft.last[row] + sequel
                if 0 <= column < lengths.shape[1]:
                    lengths[row, column] = length
        return scores + self.reward * lengths


class CopyLimit(Constraint):
    """A written line is new: it follows a favorite, in any key, for fewer notes than a hook has."""

    event = PITCH

    def __init__(self, template: LineTemplate, steps: Patterns) -> None:
        super().__init__(template)
        self.steps = steps

    def banned(self, draft: Draft) -> np.ndarray:
        """The pitches that would go on with a copy that is at the limit."""
        banned = np.zeros((len(draft.steps), len(PITCHES)), bool)
        for row, steps in enumerate(draft.steps):
            for step in self.steps.past_limit(steps, LONGEST_BORROWING):
                banned[row] |= draft.last[row] + step == PITCHES
        return banned
