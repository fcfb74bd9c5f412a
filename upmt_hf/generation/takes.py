"""Running a method until it has given enough melodies that really differ, and writing one line again."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, cycle, islice

import numpy as np
from transformers import LogitsProcessor, TemperatureLogitsWarper

from upmt_hf.generation.default import Plan, plan_default
from upmt_hf.generation.paper import plan_paper
from upmt_hf.generation.passage import Passage, Role, Take, joined
from upmt_hf.generation.scope import Scope
from upmt_hf.generation.taste import Taste
from upmt_hf.model.modeling_upmt import UPMTForCausalLM
from upmt_hf.music.analysis import Analysis
from upmt_hf.options import Options

LEAST_DIFFERENCE = 0.25  # of the written notes
# A tuned model is all but sure of a short line, so it is loosened step by step until it writes another.
LOOSENING_TEMPERATURES = (1.0, 1.5, 2.0, 3.0, 4.0, 6.0)


def compose_takes(
    model: UPMTForCausalLM, song: Analysis, taste: Taste, options: Options, processors: Sequence[LogitsProcessor] = ()
) -> tuple[list[Take], list[str]]:
    """`options.takes` new melodies, and notices about them. All have the same quotes; the likeliest is first."""
    if options.method == "paper":
        length = options.pattern_length
        paper = plan_paper(song.lead, taste.tunes, options.events, options.seed, options.takes, pattern_length=length)
        return _best_first(paper.takes(model, processors)), paper.notices
    plan = plan_default(song, taste, options)
    takes: list[Take] = []
    alike: list[Take] = []
    while len(alike) < len(LOOSENING_TEMPERATURES):
        attempt = len(takes) + len(alike)
        loosened = [*processors, TemperatureLogitsWarper(LOOSENING_TEMPERATURES[len(alike)])] if alike else processors
        take = replace(plan, seed=(options.seed, attempt) if attempt else plan.seed).run(model, loosened)
        (takes if is_unlike(take, takes) else alike).append(take)
        if len(takes) == options.takes:
            return _best_first(takes), plan.notices
    notice = f"This song leaves room for only {len(takes)} clearly different takes; the others resemble them."
    return list(islice(chain(_best_first(takes), cycle(alike)), options.takes)), [*plan.notices, notice]


def revised(
    model: UPMTForCausalLM, song: Analysis, taste: Taste, options: Options, take: Take, line: int, role: Role
) -> Take:
    """A take in which one line is the input's again, or is written anew from `options.seed`, and no other changes."""
    scope = Scope(song, taste.favorites[0], replace(options, bars=()))
    passages = list(take.passages)
    passages[line] = Passage.of(role, scope.lead, passages[line].replaces)
    if role == "keep":
        return replace(take, lead=joined(scope.lead, passages), passages=passages)
    scope.free = np.isin(np.arange(len(scope.lead)), passages[line].replaces)
    for attempt, temperature in enumerate(LOOSENING_TEMPERATURES):
        plan = Plan(scope, taste, passages, [line], [], (options.seed, line, attempt))
        new = plan.run(model, [TemperatureLogitsWarper(temperature)])
        if _notes(new.passages[line]) != _notes(take.passages[line]):
            break
    return new


def _best_first(takes: list[Take]) -> list[Take]:
    return sorted(takes, key=lambda take: -take.likelihood)


def is_unlike(take: Take, others: list[Take]) -> bool:
    """Whether a take differs clearly from each of some others."""
    return all(differing(take, other) >= LEAST_DIFFERENCE for other in others)


def differing(first: Take, second: Take) -> float:
    """The share of the written notes, in the take with fewer, that the other lacks."""
    notes = [
        {note for each in take.passages if each.role == "write" for note in _notes(each)} for take in (first, second)
    ]
    fewer = min(map(len, notes))
    return 1 - len(notes[0] & notes[1]) / fewer if fewer else 0


def _notes(passage: Passage) -> set[tuple[int, int, int]]:
    return set(zip(passage.onsets, passage.durations, passage.pitches, strict=True))
