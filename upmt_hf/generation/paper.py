"""The paper's transfer: Algorithms 2 and 3, with sampling and no further constraints."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from transformers import LogitsProcessor

from upmt_hf.generation.plan import Plan
from upmt_hf.generation.template import EVENT_TOKENS, EventSelection, Template
from upmt_hf.model.remi import VALUES, remi
from upmt_hf.music.lead import Lead
from upmt_hf.music.structure.form import windows

PATTERN_LENGTH = 8  # events, as in the paper's example


def signature_pattern(values: np.ndarray, length: int = PATTERN_LENGTH, seed: int = 0) -> np.ndarray:
    """Algorithm 3: a random pattern that occurs twice, shortened until there is one. One value repeated is none."""
    for size in range(length, 1, -1):
        patterns, counts = np.unique(windows(values, size), axis=0, return_counts=True)
        if len(repeated := patterns[(counts > 1) & (np.ptp(patterns, axis=1) > 0)]):
            return np.random.default_rng(seed).choice(repeated)
    return values[:0]


class EventLearning(LogitsProcessor):
    """The second step of Algorithm 2: once a sampled step equals the pattern's first interval, the rest follow.

    Args:
        template: The tokens being rewritten.
        pattern: The signature pattern, as token ids of one kind.
    """

    def __init__(self, template: Template, pattern: np.ndarray) -> None:
        self.intervals, self.shape = np.diff(pattern), pattern - pattern[0]
        self.ids = remi().ids_of(remi().kinds[pattern[0]])
        self.places = np.array([place for place in template.open if template.choices(place) == self.ids])
        self.index_at = {place: index for index, place in enumerate(self.places.tolist())}

    def forced(self, values: np.ndarray) -> int | None:
        """The id that must follow these, if they end inside the pattern."""
        fits = (values[:-1] + self.shape.min() >= self.ids.start) & (values[:-1] + self.shape.max() < self.ids.stop)
        free_from = 0
        for start in np.flatnonzero((np.diff(values) == self.intervals[0]) & fits).tolist():
            if start >= free_from:
                free_from = start + len(self.intervals)
                if free_from >= len(values):
                    return int(values[start] + self.shape[len(values) - start])
        return None

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        """Leave only the pattern's next event in the rows where it has begun."""
        if (index := self.index_at.get(input_ids.shape[1])) is None:
            return scores
        scores = scores.clone()
        for row, values in enumerate(input_ids.numpy(force=True)[:, self.places[:index]]):
            if (token := self.forced(values)) is not None:
                scores[row] = -torch.inf
                scores[row, token] = 0
        return scores


class Sampling(LogitsProcessor):
    """Turns greedy search into sampling by adding Gumbel noise, which depends only on the seed, row and place."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        """Add the noise."""
        noise = np.random.default_rng([self.seed, input_ids.shape[1]]).gumbel(size=scores.shape)
        return scores + torch.from_numpy(noise.astype(np.float32)).to(scores.device)


def plan_paper(
    lead: Lead,
    favorites: list[Lead],
    events: tuple[str, ...] = ("pitch",),
    seed: int = 0,
    takes: int = 1,
    *,
    event_learning: bool = True,
) -> Plan:
    """Sample the selected events, steered by one signature pattern for each kind unless `event_learning` is off."""
    template = Template.selecting(lead, events)
    liked = np.concatenate([remi().encode_lead(favorite) for favorite in favorites])
    processors: list[LogitsProcessor] = [EventSelection(template)]
    notices = []
    for event in events if event_learning else ():
        pattern = signature_pattern(liked[remi().kinds[liked] == EVENT_TOKENS[event]], seed=seed)
        if len(pattern):
            processors.append(EventLearning(template, pattern))
        if len(pattern) < PATTERN_LENGTH:
            used = f"its signature pattern has {len(pattern)}" if len(pattern) else "no signature pattern is used"
            notices.append(f"The favorite repeats no {event} pattern of {PATTERN_LENGTH} notes, so {used}.")
    processors.append(Sampling(seed))
    return Plan(template, processors, lambda ids: _decoded(lead, template, ids), 1, takes, notices)


def _decoded(lead: Lead, template: Template, ids: np.ndarray) -> Lead:
    """The Lead with the changed tokens' values. Of notes that land on one onset, the first stays."""

    def values(kind: str, tokens: np.ndarray) -> np.ndarray:
        return VALUES[kind][tokens[remi().kinds[tokens] == kind] - remi().ids_of(kind).start]

    durations = values("Duration", ids)
    durations = np.where(durations == values("Duration", template.ids), lead.durations, durations)
    onsets = (lead.onsets + values("Position", ids) - values("Position", template.ids)).clip(0, lead.onsets[-1])
    moved = replace(lead, onsets=onsets, durations=durations, pitches=values("Pitch", ids))
    return moved[np.unique(onsets, return_index=True)[1]]
