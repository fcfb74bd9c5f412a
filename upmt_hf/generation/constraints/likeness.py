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
        if self.event == GAP:
            columns = [
                [_GAP_COLUMNS[gap] for gap in self.patterns.sequels(gaps) if gap in _GAP_COLUMNS]
                for gaps in draft.gaps.tolist()
            ]
        else:
            columns = _after_last_pitch(draft, [self.patterns.sequels(steps) for steps in draft.steps])
        return scores + self.reward * _marked(columns, scores.shape[1])


class CopyLimit(Constraint):
    """A written line is new: it follows a favorite, in any key, for fewer notes than a hook has."""

    event = PITCH

    def __init__(self, template: LineTemplate, steps: Patterns) -> None:
        super().__init__(template)
        self.steps = steps

    def banned(self, draft: Draft) -> np.ndarray:
        """The pitches that would go on with a copy that is at the limit."""
        too_far = [self.steps.past_limit(steps, LONGEST_BORROWING) for steps in draft.steps]
        return _marked(_after_last_pitch(draft, too_far), len(PITCHES))


def _after_last_pitch(draft: Draft, steps: list[set[int]]) -> list[list[int]]:
    lasts = draft.pitches[:, -1:].sum(axis=1).tolist()
    return [
        [last + step for step in own if 0 <= last + step < len(PITCHES)] for last, own in zip(lasts, steps, strict=True)
    ]


def _marked(columns: list[list[int]], width: int) -> np.ndarray:
    marks = np.zeros(len(columns) * width, bool)
    marks[[row * width + column for row, own in enumerate(columns) for column in own]] = True
    return marks.reshape(-1, width)
