"""Going on with the favorite's patterns, but not for so long that a line is a copy."""

import numpy as np

from upmt_hf.generation.composing.lines import PITCHES, Draft, LineTemplate
from upmt_hf.generation.constraints.constraint import Constraint, LineProcessor
from upmt_hf.generation.constraints.patterns import LONGEST_BORROWING, Patterns
from upmt_hf.model.line_tokens import PITCH


class SignaturePatterns(LineProcessor):
    """The paper's SMPI, as a reward: a pattern of the favorite that has begun is likelier to go on.

    Args:
        template: The lines.
        patterns: The favorite's.
        reward: In nats, for each interval of a pattern that a line has matched.
    """

    event = PITCH

    def __init__(self, template: LineTemplate, patterns: Patterns, reward: float) -> None:
        super().__init__(template)
        self.patterns, self.reward = patterns, reward

    def rescored(self, draft: Draft, scores: np.ndarray) -> np.ndarray:
        """The scores, higher for what goes on with a pattern."""
        return scores + self.reward * _by_pitch(draft, [self.patterns.sequels(steps) for steps in draft.steps])


class CopyLimit(Constraint):
    """A written line is new: it follows a favorite, in any key, for fewer notes than a hook has."""

    event = PITCH

    def __init__(self, template: LineTemplate, patterns: Patterns) -> None:
        super().__init__(template)
        self.patterns = patterns

    def banned(self, draft: Draft) -> np.ndarray:
        """The pitches that would go on with a copy that is at the limit."""
        too_far = [self.patterns.past_limit(steps, LONGEST_BORROWING) for steps in draft.steps]
        return _by_pitch(draft, [dict.fromkeys(steps, 1) for steps in too_far]) > 0


def _by_pitch(draft: Draft, by_step: list[dict[int, int]]) -> np.ndarray:
    """Each row's values for some next intervals, at the pitches that those lead to: (rows, pitches)."""
    table = np.zeros((len(by_step), len(PITCHES)), np.float32)
    for row, (last, values) in enumerate(zip(draft.last, by_step, strict=True)):
        for step, value in values.items():
            if 0 <= last + step < len(PITCHES):
                table[row, last + step] = value
    return table
