"""How doublings, parallel harmonies and ornaments follow a new melody."""

import numpy as np

from upmt_hf.editing.melody.pairing import Pairing
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.lead import Lead
from upmt_hf.theory.chords import NO_CHORD, chord_tones
from upmt_hf.theory.chroma import semitone_from
from upmt_hf.theory.indexing import members
from upmt_hf.theory.keys import playable, scale

# The price of each interval class between a harmony note and the melody.
_INTERVAL_COST = np.array([3, 20, 10, 0, 0, 1.5, 10, 1.5, 0, 0, 10, 20])
_OFF_KEY_COST, _OFF_CHORD_COST, _RUB_COST, _SEMITONE_COST = 8.0, 1.0, 2.0, 0.3
_CHANGES = np.array([0, -1, 1, -2, 2, -3, 3, -4, 4, -5, 5, -6, 6])  # of the old interval, smallest first
_NARROW_INTERVALS = (1, 3, 5)  # semitones: the smaller kind of second, third and fourth


def follow(source: Analysis, pairing: Pairing) -> np.ndarray:
    """A pitch for each of the song's notes, once the melody notes that stay have their new ones.

    Doublings keep their interval, and ornaments their distance in the scale. A harmony note takes the consonance
    nearest its old interval that suits the key and the chord. Nothing moves with a melody note that keeps its pitch.
    """
    old, new, followers, embellished = pairing.old, pairing.new, source.followers, source.melody.embellished
    before = source.song.notes["pitch"]
    tune = np.where(pairing.heirs >= 0, new.pitches[pairing.heirs], old.pitches)
    pitches = before.copy()
    pitches[source.melody.notes] = tune

    moves = (tune != old.pitches)[followers.leaders] & ~followers.rigid
    notes, leaders = followers.notes[moves], followers.leaders[moves]
    pitches[notes] = _alongside(new, pairing.heirs[leaders], before[notes] - old.pitches[leaders])

    owners = embellished.owners
    notes = np.flatnonzero(~embellished.is_plain & (pitches != before)[owners])
    keys = new.tonality.at(source.grid.steps(source.song.notes["start"][notes]))
    main, distances = pitches[owners[notes]], before[notes] - before[owners[notes]]
    in_scale = _in_scale(main, distances, keys, before[notes])
    pitches[notes] = np.where(embellished.is_overtone[notes], main + distances, in_scale)
    return playable(pitches)


def copies(source: Analysis, pairing: Pairing, melody: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """New followers for the notes that do not stay: one like each that the note's model has, but for its ornaments.

    Args:
        source: The song.
        pairing: Its melody and the new one.
        melody: The new melody as `NOTE`s.

    Returns:
        Their `NOTE`s, the position of each one's leader in the new melody, and which are overtones.
    """
    song, grid, followers, embellished = source.song, source.grid, source.followers, source.melody.embellished
    copied = np.flatnonzero(~followers.rigid | embellished.is_overtone[followers.notes])
    copied = copied[np.argsort(followers.leaders[copied], kind="stable")]
    fresh = np.flatnonzero(~pairing.stays)
    models = _followed_models(pairing.models[fresh], followers.leaders[copied], len(pairing.old))
    firsts, stops = (np.searchsorted(followers.leaders[copied], models, side) for side in ("left", "right"))
    owners, ranks = members(stops - firsts)
    leaders, chosen = fresh[owners], copied[firsts[owners] + ranks]

    originals, rigid = followers.notes[chosen], followers.rigid[chosen]
    old_leaders = source.melody.notes[followers.leaders[chosen]]
    notes, led = song.notes[originals], song.notes[old_leaders]
    intervals = notes["pitch"] - led["pitch"]
    pitches = np.where(rigid, melody["pitch"][leaders] + intervals, _alongside(pairing.new, leaders, intervals))
    notes["pitch"] = playable(pitches)
    notes["velocity"] = np.rint(notes["velocity"] * melody["velocity"][leaders] / led["velocity"]).clip(1, 127)

    own_start, own_end = grid.quarters(embellished.starts[originals]), grid.quarters(embellished.ends[originals])
    old_start, old_end = grid.quarters(embellished.starts[old_leaders]), grid.quarters(embellished.ends[old_leaders])
    start, end = grid.quarters(melody["start"][leaders]), grid.quarters(melody["end"][leaders])
    following = grid.quarters(np.append(melody["start"][1:], np.inf)[leaders])
    delay, lengths = own_start - old_start, _held(own_end - own_start, old_end - old_start, end - start)
    notes["start"] = grid.ticks(start + delay).clip(min=0)
    notes["end"] = np.maximum(grid.ticks(np.minimum(start + lengths, following) + delay), notes["start"] + 1)
    return notes, leaders, rigid


def _followed_models(models: np.ndarray, leaders: np.ndarray, count: int) -> np.ndarray:
    """The models, where one that the followers skip, as they may a passing note, gives way to the note before it."""
    followers = np.bincount(leaders, minlength=count)
    is_skipped = np.zeros(count, bool)
    is_skipped[1:-1] = (followers[1:-1] < followers[:-2]) & (followers[1:-1] < followers[2:])
    return models - is_skipped[models]


def _held(own: np.ndarray, old_leader: np.ndarray, new_leader: np.ndarray) -> np.ndarray:
    """A follower's new length: as much longer than its leader's as it was, or shorter in the same proportion."""
    shorter = new_leader * np.divide(own, old_leader, out=np.ones(len(own)), where=own < old_leader)
    return shorter + np.clip(own - old_leader, 0, new_leader)


def _alongside(lead: Lead, leaders: np.ndarray, intervals: np.ndarray) -> np.ndarray:
    """A pitch for each follower of some of a melody's notes, on the same side of it and near its old interval."""
    melody, chords = lead.pitches[leaders], lead.chords[leaders]
    tried = intervals[:, None] + _CHANGES
    rows, classes = np.arange(len(melody))[:, None], (melody[:, None] + tried) % 12
    has_chord = (chords != NO_CHORD)[:, None]
    tones = chord_tones(chords)
    rubs = semitone_from(tones)
    misfit = ~tones * (_OFF_KEY_COST * ~scale(lead.keys[leaders]) + _OFF_CHORD_COST * has_chord + _RUB_COST * rubs)
    costs = misfit[rows, classes] + _INTERVAL_COST[tried % 12] + _SEMITONE_COST * np.abs(_CHANGES)
    costs[tried * intervals[:, None] <= 0] = np.inf
    return melody + intervals + np.where(intervals % 12 == 0, 0, _CHANGES[costs.argmin(axis=1)])


def _in_scale(main: np.ndarray, distances: np.ndarray, keys: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Ornaments of moved notes. One that was in the key stays in it, as a second or a third like before."""
    in_key, rows = scale(keys), np.arange(len(main))
    is_narrow = np.isin(np.abs(distances) % 12, _NARROW_INTERVALS)
    kept = main + distances
    other = kept + np.sign(distances) * np.where(is_narrow, 1, -1)
    return np.where(in_key[rows, before % 12] & ~in_key[rows, kept % 12] & in_key[rows, other % 12], other, kept)
