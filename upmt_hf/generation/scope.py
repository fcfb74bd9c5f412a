"""What a transfer may touch: the key, the melody's range, and which of its notes."""

from dataclasses import replace

import numpy as np

from upmt_hf.errors import OptionError
from upmt_hf.generation.draft import Draft, first_of_kind
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.lead import Lead
from upmt_hf.music.structure.form import find_repeats
from upmt_hf.options import DEFAULT_STRENGTH, Options
from upmt_hf.theory.keys import key_shift, pitch_name

RANGE_MARGIN = 2  # semitones past the original part's lowest and highest notes


def song_shift(lead: Lead, favorite: Lead, options: Options) -> int:
    """Semitones by which the whole song moves once its melody is rewritten."""
    return int(key_shift(lead.key, favorite.key)) if options.key else options.transpose


def melody_compass(lead: Lead, favorite: Lead, options: Options) -> range:
    """The pitches that the melody may use, before the song moves."""
    shift = song_shift(lead, favorite, options)
    if options.range:
        lowest, highest = (pitch - shift for pitch in options.range)
    elif options.key:
        lowest, highest = favorite.pitches.min() - shift - RANGE_MARGIN, favorite.pitches.max() - shift + RANGE_MARGIN
    else:
        lowest, highest = lead.pitches.min() - RANGE_MARGIN, lead.pitches.max() + RANGE_MARGIN
    return range(int(np.clip(lowest, 0, 120)), int(np.clip(highest, 7, 127)) + 1)


def first_draft(song: Analysis, favorite: Lead, compass: range, options: Options) -> Draft:
    """The melody in its new register, with its repeats tied, and the notes that must stay settled."""
    lead = song.lead
    inside = _in_bars(song, options)
    if options.range or options.key:
        centre = np.median(favorite.pitches) - song_shift(lead, favorite, options)
        centre = (compass[0] + compass[-1]) / 2 if options.range else centre
        octaves = 12 * round((centre - np.median(lead.pitches)) / 12)
        lead = replace(lead, pitches=(lead.pitches + octaves * (inside | bool(options.key))).clip(0, 127))
    roots = find_repeats(song.lead)
    too_far = np.abs(lead.pitches - lead.pitches[roots]) > (len(compass) - 8) / 2  # no room to repeat it transposed
    draft = Draft(lead, first_of_kind(roots, inside, lead.pitches * too_far), ~inside)
    unreachable = ~np.isin(lead.pitches, compass) & bool(options.range)
    return replace(draft, settled=~inside | ~_rewritten(draft, options.strength / DEFAULT_STRENGTH, unreachable))


def _in_bars(song: Analysis, options: Options) -> np.ndarray:
    bars = song.lead.bar_numbers
    inside = np.full(len(bars), not options.bars)
    for first, last in options.bars:
        chosen = (bars >= first) & (bars <= last)
        if not chosen.any():
            raise OptionError(
                f"{song.song.name}: bars {first}-{last} hold no melody: it runs from bar {bars[0]} to {bars[-1]}"
            )
        inside |= chosen
    return inside


def _rewritten(draft: Draft, share: float, unreachable: np.ndarray) -> np.ndarray:
    """A share of the notes, by whole phrases with their repeats. A larger share only ever adds to a smaller one."""
    chosen = np.zeros(len(draft.roots), bool)
    wanted = share * np.count_nonzero(~draft.settled)
    # Phrases with room for a hook go first, and the opening last: it is what the song is known by.
    for phrase in sorted(draft.phrases, key=lambda notes: (notes.start == 0, len(notes) < 8, -notes.start)):
        if unreachable[phrase].any() or share >= 1 or draft.appearances[chosen & ~draft.settled].sum() < wanted:
            chosen[draft.roots[phrase]] = True
    return chosen[draft.roots]


def range_notices(lead: Lead, draft: Draft, compass: range, options: Options) -> list[str]:
    """The transposition that would suit a singer's range best, and a warning if kept bars leave it."""
    if not options.range:
        return []
    sung = "{}-{}".format(*map(pitch_name, options.range))
    shifts = np.array(sorted(range(-6, 6), key=abs))
    moved = lead.pitches + (shifts[:, None] + 12 * np.arange(-4, 5))[..., None]
    outside = np.maximum(np.abs(moved - np.mean(options.range)) - np.ptp(options.range) / 2, 0)
    best = int(shifts[outside.sum(axis=2).min(axis=1).argmin()])
    notices = [
        f"For the range {sung}, this song fits best with transpose {best:+d}."
        if best
        else f"This song's own key fits the range {sung} best."
    ]
    if not np.isin(draft.lead.pitches[draft.settled], compass).all():
        notices.append(f"Some notes outside the chosen bars lie outside {sung}; they were kept.")
    return notices
