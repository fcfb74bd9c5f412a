"""The default method: plan the rhythm and the hooks, then search the other pitches under the rules."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from transformers import TemperatureLogitsWarper

from upmt_hf.generation import rules
from upmt_hf.generation.contour import GOAL, Contour, turns
from upmt_hf.generation.draft import Draft
from upmt_hf.generation.durations import borrow_durations
from upmt_hf.generation.echo import Echo
from upmt_hf.generation.keyboard import held_keys
from upmt_hf.generation.lookahead import Lookahead
from upmt_hf.generation.palette import Palette
from upmt_hf.generation.placement import place_hooks
from upmt_hf.generation.plan import Plan
from upmt_hf.generation.prompt import Prompt
from upmt_hf.generation.rhythm import quote_in_rhythm
from upmt_hf.generation.scope import first_draft, melody_compass, range_notices, song_shift
from upmt_hf.generation.stretches import Stretches
from upmt_hf.generation.taste import Taste
from upmt_hf.generation.template import EventSelection
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.lead import Lead
from upmt_hf.options import DEFAULT_STRENGTH, Options

RULES = ("harmony", "key", "form", "contour", "leaps", "range", "hooks", "echo", "lookahead", "copy limit")
BEAMS = 2
MODEL_WEIGHT = 1.5  # what a nat of the model's counts against one of the rules'
PALETTE = 7.0  # see `Palette`


def plan_default(
    song: Analysis, taste: Taste, options: Options, *, earlier: Sequence[Lead] = (), without: Collection[str] = ()
) -> Plan:
    """Plan a transfer.

    Args:
        song: The input.
        taste: The favorites.
        options: How to transfer.
        earlier: Takes to differ from.
        without: Some of `RULES` to leave out, for ablations.
    """
    favorite = taste.favorites[0]
    compass = melody_compass(song.lead, favorite, options)
    draft = first_draft(song, favorite, compass, options)
    notices = taste.notices + range_notices(song.lead, draft, compass, options)
    share = 1 - float(draft.settled.mean())
    if "form" in without:
        draft = replace(draft, roots=np.arange(len(draft.roots)))
    draft = _with_rhythm(draft, song, taste, compass, options, retry=len(earlier))

    # Past the default strength every phrase is rewritten already, so the input's hold on them loosens.
    daring = max(options.strength - DEFAULT_STRENGTH, 0) / (1 - DEFAULT_STRENGTH)
    by_pitch, by_step = held_keys(draft, song)
    by_pitch += rules.novelty_scores(draft, earlier)
    by_pitch += rules.harmony_scores(draft, song) * (1 + 0.4 * daring) * ("harmony" not in without)
    by_pitch += rules.range_scores(draft, compass) * (1 - 0.7 * daring) * ("range" not in without)
    by_step += rules.leap_scores(draft) * ("leaps" not in without)
    original = draft.lead
    if "position" not in options.events and "hooks" not in without:
        fits = draft.pooled(by_pitch) / draft.weights[:, None]
        draft = place_hooks(draft, taste.passages, fits, by_step + turns(original), taste.favorites)
    by_pitch += rules.key_scores(draft) * ("key" not in without)  # after the hooks, which keep their own accidentals

    prompt = Prompt(draft, favorite, taste.reminder if options.instant else None)
    stretches = Stretches(prompt, BEAMS)
    pitch_rule, step_rule = rules.PitchRule(prompt, by_pitch), rules.StepRule(prompt, by_step)
    chance = rules.Chance(prompt, options.seed, options.takes)
    echo = Echo(stretches, taste.patterns, original, (1 + 0.3 * daring) * ("echo" not in without))
    contour = None if "contour" in without else Contour(stretches, original, GOAL - 0.15 * daring)
    shift = song_shift(song.lead, favorite, options)
    palette = Palette(stretches, taste.favorites, shift, PALETTE * (1 + daring)) if options.key else None
    processors = [EventSelection(prompt.template), TemperatureLogitsWarper(1 / MODEL_WEIGHT), stretches]
    processors += filter(None, (pitch_rule, step_rule, chance, echo, contour, palette))
    if "lookahead" not in without:
        processors.append(Lookahead(echo, pitch_rule.table + chance.table, step_rule.table, compass, contour, palette))
    if "copy limit" not in without:
        processors.append(rules.CopyLimit(prompt, taste.favorites))
    return Plan(prompt.template, processors, prompt.decode, BEAMS, options.takes, notices, share, stretches.places)


def _with_rhythm(draft: Draft, song: Analysis, taste: Taste, compass: range, options: Options, retry: int) -> Draft:
    """The draft with its final onsets and durations, and with no open pitch unless pitch is to be transferred."""
    if "position" in options.events:
        draft = quote_in_rhythm(draft, song, taste, compass, options.events, options.seed, retry)
    if "duration" in options.events:
        draft = borrow_durations(draft, song, taste.favorites, options.seed, retry)
    return draft if "pitch" in options.events else replace(draft, settled=np.ones_like(draft.settled))
