"""The default method: quote, keep, write."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from transformers import LogitsProcessor

from upmt_hf.generation import weights
from upmt_hf.generation.composing.briefs import make_briefs
from upmt_hf.generation.composing.finishing import with_borrowed_lengths, within_copy_limit, written
from upmt_hf.generation.composing.lines import LineTemplate
from upmt_hf.generation.constraints.likeness import CopyLimit, SignaturePatterns
from upmt_hf.generation.constraints.openings import SharedOpenings
from upmt_hf.generation.constraints.pitch import FreeKeys, InHarmony, InRange, NearOwnLine, NoDrone
from upmt_hf.generation.constraints.rhythm import Singable, Syllables
from upmt_hf.generation.passage import Passage, Take, joined
from upmt_hf.generation.planning.planner import plan_passages
from upmt_hf.generation.scope import Scope
from upmt_hf.generation.search import Deferring, EventSelection, Sampling, search
from upmt_hf.generation.taste import Taste, Wanted
from upmt_hf.model.modeling_upmt import UPMTForCausalLM
from upmt_hf.music.analysis import Analysis
from upmt_hf.options import DEFAULT_STRENGTH, Options

RULES = ("range", "keys", "harmony", "drone", "singable", "syllables", "copy limit", "patterns", "shared openings")


@dataclass(frozen=True, eq=False)
class Plan:
    """A transfer that is ready for the model. `run` is the fast loop; stock `generate()` gives the same melody.

    Attributes:
        scope: The input and the options.
        taste: The favorites.
        passages: Every line's role, with the quotes in place.
        to_write: The indices of the passages that the model writes.
        notices: What the user should know about the plan.
        seed: For the model's choices.
        without: Some of `RULES` to leave out, for ablations.
    """

    scope: Scope
    taste: Taste
    passages: list[Passage]
    to_write: list[int]
    notices: list[str]
    seed: tuple[int, ...]
    without: Collection[str] = ()

    @cached_property
    def template(self) -> LineTemplate:
        """A row for each different line to write."""
        briefs = make_briefs(self.scope, self.passages, self.to_write, self.taste.height)
        return LineTemplate(
            briefs, self.scope.options.events, self.taste.reminder if self.scope.options.instant else None
        )

    @property
    def processors(self) -> list[LogitsProcessor]:
        """The method's own, for greedy `generate()`."""
        return self._processors(())

    def _processors(self, more: Sequence[LogitsProcessor]) -> list[LogitsProcessor]:
        template, scope, taste = self.template, self.scope, self.taste
        syllables = [
            max(scope.syllables(self.passages[each.passage].replaces) for each in brief.appearances)
            for brief in template.briefs
        ]
        rules = [  # where two leave no choice between them, the earlier wins
            ("range", InRange(template, scope)),
            ("range", NearOwnLine(template, scope)),
            ("copy limit", CopyLimit(template, taste.steps)),
            ("keys", FreeKeys(template, scope)),
            ("harmony", InHarmony(template, scope)),
            ("drone", NoDrone(template)),
            ("singable", Singable(template, scope)),
            ("syllables", Syllables(template, scope, np.array(syllables))),
            ("patterns", SignaturePatterns(template, taste.steps, weights.PATTERN_REWARD)),
            ("user", Deferring(more)),
            (
                "sampling",
                Sampling(self.seed, [brief.own.replaces.start for brief in template.briefs], weights.TEMPERATURE),
            ),
            ("shared openings", SharedOpenings(template)),
        ]
        return [EventSelection(template), *(processor for name, processor in rules if name not in self.without)]

    def decode(self, ids: np.ndarray) -> Take:
        """The melody that all the finished rows of ids give."""
        return self._take(written(self.scope, self.passages, self.template.briefs, self.template.notes(ids)), 0)

    def run(self, model: UPMTForCausalLM, more_processors: Sequence[LogitsProcessor] = ()) -> Take:
        """Have the model write its lines, all in one batch."""
        if not self.to_write or self.scope.options.events == ("duration",):
            return self._take(self.passages, 0)
        ids, likelihood = search(model, self.template, self.template.prompt(), self._processors(more_processors))
        rows = self.template.notes(ids)
        passages = written(self.scope, self.passages, self.template.briefs, rows)
        return self._take(passages, float(likelihood.sum()) / sum(len(pitches) for _, pitches in rows))

    def _take(self, passages: list[Passage], likelihood: float) -> Take:
        scope, events = self.scope, self.scope.options.events
        if "pitch" in events and "copy limit" not in self.without:
            passages = within_copy_limit(scope, passages, self.taste.steps)
        if "duration" in events and "position" not in events:
            passages = with_borrowed_lengths(scope, passages, self.taste.favorites, self.seed)
        return Take(joined(scope.lead, passages), passages, likelihood)


def plan_default(song: Analysis, taste: Taste, options: Options, *, without: Collection[str] = ()) -> Plan:
    """Give each line of a song its role.

    Args:
        song: The input.
        taste: The favorites.
        options: How to transfer.
        without: Some of `RULES` to leave out, for ablations.
    """
    scope = Scope(song, taste.favorites[0], options)
    wanted, notices = taste.wanted(options)
    if not options.strength or options.events == ("duration",):
        wanted = []
    passages = plan_passages(scope, wanted)
    notices += scope.notices() + [notice for each in wanted if (notice := _shortfall(each, passages, options))]
    to_write = [index for index, passage in enumerate(passages) if passage.role == "write"]
    return Plan(scope, taste, passages, to_write, list(dict.fromkeys(notices)), (options.seed,), without)


def _shortfall(wanted: Wanted, passages: list[Passage], options: Options) -> str | None:
    """Why an essential hook comes less than twice."""
    count = sum(wanted.is_in(passage) for passage in passages)
    if not wanted.essential or count > (0 if wanted.rank else 1):
        return None
    tune = wanted.lead.pitches[wanted.hook.notes]
    if options.range and not count:
        advice = f"it spans {np.ptp(tune)} semitones, and a wider range would make room"
    elif options.bars:
        advice = "choosing more bars would make room"
    elif options.strength < DEFAULT_STRENGTH:
        advice = "a higher strength would make room"
    else:
        advice = "a shorter hook or a longer song would make room"
    name = f"Hook {wanted.rank + 1}" if wanted.rank else "The best hook"
    return f"{name} {'comes only once' if count else 'fits nowhere'} in this song; {advice}."
