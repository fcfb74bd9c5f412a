"""The paper's transfer: Algorithms 2 and 3, with sampling and no further constraints."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor
from transformers import LogitsProcessor

from upmt_hf.generation.passage import Passage, Take
from upmt_hf.generation.search import Deferring, EventSelection, Sampling, search
from upmt_hf.model.modeling_upmt import UPMTForCausalLM
from upmt_hf.model.remi import remi
from upmt_hf.music.lead import Lead
from upmt_hf.options import PATTERN_LENGTH


class SongTemplate:
    """A melody's REMI tokens, with every one of some events open.

    Attributes:
        ids: The tokens as they are, starting with BOS.
        open: The places that may change, in order.
    """

    shared = 0

    def __init__(self, lead: Lead, events: Sequence[str] = ("pitch",)) -> None:
        self.ids = remi().encode_lead(lead)
        self._is_open = np.isin(remi().kinds[self.ids], [event.title() for event in events])
        self.open = np.flatnonzero(self._is_open)

    def prompt(self, rows: int = 1) -> Tensor:
        """Everything before the first open place: (rows, tokens)."""
        return torch.from_numpy(self.ids[: self.open[0]]).repeat(rows, 1)

    def allowed(self, ids: np.ndarray) -> np.ndarray:
        """The input's next token or, at an open place, any of its kind: (rows, vocabulary)."""
        allowed, own = np.zeros((len(ids), len(remi())), bool), self.ids[ids.shape[1]]
        allowed[:, remi().ids_of(remi().kinds[own]) if self._is_open[ids.shape[1]] else own] = True
        return allowed

    def continued(self, ids: np.ndarray) -> np.ndarray:
        """The ids with the input's tokens up to the next open place."""
        following = np.searchsorted(self.open, ids.shape[1])
        stop = self.open[following] if following < len(self.open) else None
        return np.hstack([ids, np.tile(self.ids[ids.shape[1] : stop], (len(ids), 1))])

    def unfinished(self, ids: np.ndarray) -> np.ndarray:
        """All rows, until the song is over."""
        return np.arange(len(ids) if ids.shape[1] < len(self.ids) else 0)


def signature_pattern(values: np.ndarray, length: int = PATTERN_LENGTH, seed: int = 0) -> np.ndarray:
    """Algorithm 3: a random pattern that occurs twice, shortened until there is one. One value repeated is none."""
    for size in range(min(length, len(values)), 1, -1):
        patterns, counts = np.unique(sliding_window_view(values, size), axis=0, return_counts=True)
        if len(repeated := patterns[(counts > 1) & (np.ptp(patterns, axis=1) > 0)]):
            return np.random.default_rng(seed).choice(repeated)
    return values[:0]


class EventLearning(LogitsProcessor):
    """The second step of Algorithm 2: once a sampled step equals the pattern's first interval, the rest follow.

    Args:
        template: The tokens being rewritten.
        pattern: The signature pattern, as token ids of one kind.
    """

    def __init__(self, template: SongTemplate, pattern: np.ndarray) -> None:
        self.intervals, self.shape = np.diff(pattern), pattern - pattern[0]
        self.ids = remi().ids_of(remi().kinds[pattern[0]])
        self.places = template.open[remi().kinds[template.ids[template.open]] == remi().kinds[pattern[0]]]
        self.index_at = {place: index for index, place in enumerate(self.places.tolist())}

    def forced(self, values: np.ndarray) -> int | None:
        """The id that must follow these, if they end inside the pattern."""
        fits = (values[:-1] + self.shape.min() >= self.ids.start) & (values[:-1] + self.shape.max() < self.ids.stop)
        starts = np.flatnonzero((np.diff(values) == self.intervals[0]) & fits)
        # A start that no earlier pattern can reach settles all that follows, so the walk begins at the last such.
        unreached = np.flatnonzero(np.diff(starts) >= len(self.intervals)) + 1
        free_from = 0
        for start in starts[unreached.max(initial=0) :].tolist():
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


@dataclass(frozen=True, eq=False)
class PaperPlan:
    """A transfer that is ready for the model. `run` is the fast loop; stock `generate()` gives the same melody.

    Attributes:
        lead: The input.
        template: Its tokens.
        processors: `EventSelection` first and `Sampling` last.
        rows: How many takes it makes.
        notices: What the user should know about the result.
    """

    lead: Lead
    template: SongTemplate
    processors: list[LogitsProcessor]
    rows: int
    notices: list[str]

    def decode(self, ids: np.ndarray) -> Lead:
        """The melody that one finished row gives. Of notes that land on one onset, the first stays."""
        lead, before = self.lead, self.template.ids

        def values(kind: str, tokens: np.ndarray) -> np.ndarray:
            return remi().values(kind, tokens[remi().kinds[tokens] == kind])

        durations = values("Duration", ids)
        durations = np.where(durations == values("Duration", before), lead.durations, durations)
        onsets = (lead.onsets + values("Position", ids) - values("Position", before)).clip(0, lead.onsets[-1])
        moved = replace(lead, onsets=onsets, durations=durations, pitches=values("Pitch", ids))
        return moved[np.unique(onsets, return_index=True)[1]]

    def takes(self, model: UPMTForCausalLM, more_processors: Sequence[LogitsProcessor] = ()) -> list[Take]:
        """Each take, with all its lines written."""
        *rules, sampling = self.processors
        processors = [*rules, Deferring(more_processors), sampling]
        rows, likelihoods = search(model, self.template, self.template.prompt(self.rows), processors)
        return [
            Take(lead, [Passage.of("write", lead, line) for line in lead.lines], float(likelihood) / len(self.lead))
            for lead, likelihood in zip(map(self.decode, rows), likelihoods, strict=True)
        ]

    def run(self, model: UPMTForCausalLM, more_processors: Sequence[LogitsProcessor] = ()) -> list[Lead]:
        """The new melody of each take."""
        return [take.lead for take in self.takes(model, more_processors)]


def plan_paper(
    lead: Lead,
    favorites: list[Lead],
    events: tuple[str, ...] = ("pitch",),
    seed: int = 0,
    takes: int = 1,
    *,
    event_learning: bool = True,
    pattern_length: int = PATTERN_LENGTH,
) -> PaperPlan:
    """Sample the selected events, steered by one signature pattern for each kind unless `event_learning` is off."""
    template = SongTemplate(lead, events)
    liked = np.concatenate([remi().encode_lead(favorite) for favorite in favorites])
    processors: list[LogitsProcessor] = [EventSelection(template)]
    notices = []
    for event in events if event_learning else ():
        pattern = signature_pattern(liked[remi().kinds[liked] == event.title()], pattern_length, seed)
        if len(pattern):
            processors.append(EventLearning(template, pattern))
        if len(pattern) < pattern_length:
            used = f"its signature pattern has {len(pattern)}" if len(pattern) else "no signature pattern is used"
            notices.append(f"The favorite repeats no {event} pattern of {pattern_length} notes, so {used}.")
    processors.append(Sampling(seed, range(takes)))
    return PaperPlan(lead, template, processors, takes, notices)
