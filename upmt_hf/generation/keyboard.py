"""The keys that a melody note cannot take because of the other notes in its part."""

import numpy as np

from upmt_hf.formats.midi.collisions import overlaps
from upmt_hf.generation.draft import Draft
from upmt_hf.generation.prompt import PITCHES
from upmt_hf.generation.rules import FORBIDDEN, INTERVALS
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.melody.voice import SAME_ONSET

BURIED = -8.0  # nats for dropping under a note that the same instrument strikes with it


def held_keys(draft: Draft, song: Analysis) -> tuple[np.ndarray, np.ndarray]:
    """Scores by pitch, (notes, 128), and by interval, (notes, 255), that keep a melody on top and off held keys."""
    notes, melody = song.song.notes, song.melody.notes
    by_pitch, by_step = np.zeros((len(melody), 128)), np.zeros((len(melody), len(INTERVALS)), np.float32)
    position = np.full(len(notes), -1)
    position[melody] = np.arange(len(melody))
    own, others = overlaps(song.song, melody).T
    by_step[position[own[(position[others] >= 0) & (position[others] == position[own] - 1)]], 127] = FORBIDDEN

    stays = np.isin(others, song.backing)
    own, others = own[stays], others[stays]
    lag = song.grid.quarters(notes["start"][own]) - song.grid.quarters(notes["start"][others])
    under = (np.abs(lag).round(6) <= SAME_ONSET) & (notes["pitch"][others] < notes["pitch"][own])
    floor = np.full(len(melody), -1)
    np.maximum.at(floor, position[own[under]], notes["pitch"][others[under]])
    by_pitch[floor[:, None] > PITCHES] = BURIED
    by_pitch[position[own], notes["pitch"][others]] = FORBIDDEN

    # In rhythm mode a note may have moved; it takes the limits of the one that sounded at its time.
    original = song.lead.sounding_at(draft.lead.onsets)
    return by_pitch[original], by_step[original] * (draft.lead.onsets == song.lead.onsets[original])[:, None]
