"""Running a method until it has given enough melodies that really differ."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from transformers import LogitsProcessor

from upmt_hf.generation.default import plan_default
from upmt_hf.generation.paper import plan_paper
from upmt_hf.generation.taste import Taste
from upmt_hf.model.modeling_upmt import UPMTForCausalLM
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.lead import Lead
from upmt_hf.options import Options

LEAST_DIFFERENCE = 0.25  # of the notes that may change
SPARE_PASSES = 3


def compose_takes(
    model: UPMTForCausalLM, song: Analysis, taste: Taste, options: Options, processors: Sequence[LogitsProcessor] = ()
) -> tuple[list[Lead], list[str]]:
    """`options.takes` new melodies, and notices about them.

    One batched pass is usually enough. If some takes are too alike, as when they share a plan that settles most
    notes, further passes plan afresh and avoid what the earlier ones chose.
    """
    if options.method == "paper":
        plan = plan_paper(song.lead, taste.favorites, options.events, options.seed, options.takes)
        return plan.run(model, processors), plan.notices
    takes: list[Lead] = []
    alike: list[Lead] = []
    for attempt in range(options.takes + SPARE_PASSES):
        seed = int(np.random.default_rng([options.seed, attempt]).integers(2**32)) if attempt else options.seed
        remaining = replace(options, seed=seed, takes=options.takes - len(takes))
        plan = plan_default(song, taste, remaining, earlier=takes + alike)
        for lead in plan.run(model, processors):
            distinct = all(_differing(lead, take) >= LEAST_DIFFERENCE * plan.share for take in takes)
            (takes if distinct else alike).append(lead)
        if len(takes) == options.takes:
            return takes, plan.notices
    notice = f"This song leaves room for only {len(takes)} clearly different takes; the others resemble them."
    return (takes + alike[::-1])[: options.takes], [*plan.notices, notice]


def _differing(first: Lead, second: Lead) -> float:
    """The share of the shorter melody's notes that the other lacks."""
    notes = [set(zip(lead.onsets, lead.durations, lead.pitches, strict=True)) for lead in (first, second)]
    return 1 - len(notes[0] & notes[1]) / min(map(len, notes))
