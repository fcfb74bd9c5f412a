"""Giving a melody the favorite's note lengths while its onsets stay."""

from dataclasses import replace

import numpy as np

from upmt_hf.generation.draft import Draft
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.harmony.fit import misfit
from upmt_hf.music.lead import STEPS, Lead

LONGEST = 4 * STEPS  # longer notes count as this long, and may keep their length
HIGHEST_PRICE = 4.0  # the most that a note gives up for the favorite's sake
ROUNDS = 80


def borrow_durations(draft: Draft, song: Analysis, favorites: list[Lead], seed: int, retry: int = 0) -> Draft:
    """Share the favorites' note lengths out among the notes that are not settled.

    Each note would like to keep its length, cannot reach past the next, and is better short if it is dissonant. An
    auction raises the price of a length while more notes want it than the favorites' share allows. Each
    `retry` leaves more to chance.
    """
    lead, lengths = draft.lead, np.arange(1, LONGEST + 1)
    if not len(draft.open):
        return draft
    liked = np.concatenate([favorite.durations for favorite in favorites]).clip(max=LONGEST)
    supply = np.bincount(liked, minlength=LONGEST + 1)[1:] / len(liked)

    rough = misfit(song, lead.onsets, lead.gaps.clip(max=2 * STEPS), np.zeros(len(lead)))
    rough = rough[np.arange(len(lead)), lead.pitches % 12].clip(max=8)[:, None]
    change = np.log2(lengths / lead.durations.clip(max=LONGEST)[:, None])
    wishes = (0.5 + draft.ends_phrase[:, None]) * np.abs(change) ** 1.5 + 0.25 * rough * change
    wishes[lengths > lead.gaps[:, None]] = np.inf
    costs = np.zeros_like(wishes)
    np.add.at(costs, draft.roots, wishes / draft.appearances[:, None])
    costs = costs[draft.open] + np.random.default_rng(seed).gumbel(0, 0.15 * (1 + retry), (len(draft.open), LONGEST))

    prices, weights = np.zeros(LONGEST), draft.appearances[draft.open]
    for round_ in range(ROUNDS):
        chosen = (costs + prices).argmin(axis=1)
        demand = np.bincount(chosen, weights, LONGEST) / weights.sum()
        prices = (prices + (demand - supply) / (demand + supply + 0.01) * (1 - round_ / ROUNDS) / 3).clip(
            0, HIGHEST_PRICE
        )

    durations = np.zeros(len(lead), int)
    durations[draft.open] = lengths[chosen]
    durations = durations[draft.roots]
    keep = (
        draft.settled | ((durations == LONGEST) & (lead.durations > LONGEST)) | (np.arange(len(lead)) == len(lead) - 1)
    )
    return replace(draft, lead=replace(lead, durations=np.where(keep, lead.durations, durations)))
