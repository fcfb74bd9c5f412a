"""Notes whose keys are not pitches although no message says so: drums on any channel, and keyswitches."""

import re
from itertools import pairwise

import numpy as np

from upmt_hf.formats.midi.text import plain_words
from upmt_hf.formats.song import Part

_DRUM_WORDS = re.compile(
    r"\b(drums?|drum(kit|set|line)|drs|drms|kit|perc|percs|percus+(ions?|ioni|ao)|kick|snare|(hi ?)?hats?|hh|cymbals?"
    r"|crash|ride|toms?|(hand ?)?claps?|rim(shot)?|shakers?|tambourine|cowbell|congas?|bongos?|cajon|claves?|maracas"
    r"|bat+eri[ae]|schlagzeug|trommel|trummor|perkusja|барабаны|ударные)\b|"
    + plain_words("ドラム パーカッション 架子鼓 鼓组 打击乐 드럼").replace(" ", "|")
)
_FILLERS = re.compile(
    r"\b(\d+|[a-z]|track|midi|gm|ch|channel|set|loop|fills?|main|standard|acoustic|electronic|room|rock|pop|jazz|brush"
    r"|power|studio|latin|aux|bass(?= drum)|open|closed|high|hi|mid|low|floor|and|ez|superior|addictive)\b"
)
_TUNED = re.compile(r"steel|melod|tuned|pitched|mallet|chromatic|organ|timpan|tongue|hang|bass(?! drum)")
_SWITCH_TRACK = re.compile(r"(.* )?(key ?switch(es)?|articulations?)( \d+)?")

# General MIDI's keys for the pieces of a kit.
_KICKS, _SNARES, _TIMEKEEPERS, _CRASHES = (35, 36), (37, 38, 39, 40), (42, 44, 46, 51, 54), (49, 57)
_KIT = np.isin(np.arange(128), _KICKS + _SNARES + _TIMEKEEPERS + _CRASHES)
_FEWEST_HITS = 24
_STEADY, _MOSTLY, _NEARLY_ALL = 0.6, 0.7, 0.9  # shares
_MOST_PIECES = 4  # keys of a named drum that is not on the usual ones
_HIT, _BLIP, _TOGETHER = 1 / 4, 1 / 8, 1 / 24  # quarter notes
_BAR = 4  # quarter notes, near enough

_PIANO, _PLAYED = range(21, 109), range(36, 97)  # the keys of any instrument, and of nearly any tune or chord
_BELOW_TUNES, _ABOVE_TUNES = 48, 84
_GAPS = (5, 12, 24)  # semitones between the switches and the music; each is a sign
_WIDEST_SWITCHES = 14  # semitones
_HIGH_PROGRAMS = (40, 41, 56, 59, 64, 65, 68, 69, *range(71, 80))  # instruments that have no notes below 48
_HIGH_NAMES = re.compile(r"viol[ia]|vln|fiddle|flute|oboe|trumpet|piccolo|recorder|whistle")
_SIGNS_NEEDED = 3
_WHISPER = 10  # a velocity


def sounds_like_drums(part: Part, notes: np.ndarray, quarter: int) -> bool:
    """Whether a part's name or its `NOTE`s, which are in time order, show that it is drums."""
    name = plain_words(part.name)
    is_named = bool(_DRUM_WORDS.search(name)) and not _TUNED.search(name)
    if is_named and not _DRUM_WORDS.sub("", _FILLERS.sub("", name)).strip():
        return True
    on_kit = float(_KIT[notes["key"]].mean())
    if on_kit < _MOSTLY or len(notes) < _FEWEST_HITS:
        return is_named and len(np.unique(notes["key"])) <= _MOST_PIECES  # a title such as "Ticket to Ride" has a tune
    if is_named or _has_groove(notes, quarter):
        return True
    is_unclaimed = part.program == 0 and not _TUNED.search(name)
    return is_unclaimed and on_kit >= _NEARLY_ALL and _is_pattern_of_hits(notes, quarter)


def _has_groove(notes: np.ndarray, quarter: int) -> bool:
    """Whether one cymbal keeps time over both kick and snare. No bass line strikes those keys together."""
    moments = np.cumsum(np.diff(notes["start"], prepend=0) > _TOGETHER * quarter)
    kicks, snares, cymbals = (moments[np.isin(notes["key"], keys)] for keys in (_KICKS, _SNARES, _TIMEKEEPERS))
    bars = len(np.unique(notes["start"] // (_BAR * quarter)))
    with_cymbal = min(int(np.isin(drum, cymbals).sum()) for drum in (kicks, snares))
    return with_cymbal >= bars / 2 and len(cymbals) >= max(len(kicks), len(snares)) and _keeps_its_keys(notes, quarter)


def _is_pattern_of_hits(notes: np.ndarray, quarter: int) -> bool:
    return bool(np.median(notes["end"] - notes["start"]) <= _HIT * quarter) and _keeps_its_keys(notes, quarter)


def _keeps_its_keys(notes: np.ndarray, quarter: int) -> bool:
    """Whether the same keys sound bar after bar, where a bass would follow the chords."""
    bars, keys = np.divmod(np.unique(notes["start"] // (_BAR * quarter) * 128 + notes["key"]), 128)
    presence = np.bincount(keys) / len(np.unique(bars))
    return bool(np.mean(presence[notes["key"]] >= _STEADY) >= _STEADY)


def find_keyswitches(parts: list[Part], notes: np.ndarray, quarter: int) -> np.ndarray:
    """Which `NOTE`s, in time order, choose articulations: a few keys that lie apart and are not played like music."""
    switches = np.zeros(len(notes), bool)
    for number, part in enumerate(parts):
        if not part.is_drum:
            own = np.flatnonzero(notes["part"] == number)
            switches[own] = _switches_of(part, notes, own, quarter)
    return switches


def _switches_of(part: Part, notes: np.ndarray, own: np.ndarray, quarter: int) -> np.ndarray:
    keys = notes["key"][own]
    used = np.unique(keys).tolist()
    if used[-1] < _BELOW_TUNES and _SWITCH_TRACK.fullmatch(plain_words(part.name)):
        return np.ones(len(own), bool)
    if used[-1] < _PLAYED.start:  # perhaps a track of nothing else, which steers another on its channel
        music = notes[(notes["outlet"] == notes["outlet"][own[0]]) & (notes["key"] >= _PLAYED.start)]
        return np.full(len(own), len(music) > 0 and _are_switches(part, notes[own], music, quarter))
    found = np.zeros(len(own), bool)
    for below, above in pairwise(used):
        could_be_low = below < _BELOW_TUNES and below - used[0] <= _WIDEST_SWITCHES
        could_be_high = above >= _ABOVE_TUNES and used[-1] - above <= _WIDEST_SWITCHES
        if above - below >= _GAPS[0] and (could_be_low or could_be_high):
            apart = keys <= below if could_be_low else keys >= above
            found |= apart & _are_switches(part, notes.take(own[apart]), notes.take(own[~apart]), quarter)
    return found


def _are_switches(part: Part, apart: np.ndarray, music: np.ndarray, quarter: int) -> bool:
    lengths, keys = apart["end"] - apart["start"], apart["key"]
    gap = max(music["key"].min() - keys.max(), keys.min() - music["key"].max())
    waits = np.append(music["start"], np.inf)[np.searchsorted(music["start"], apart["start"])] - apart["start"]
    is_early = ((waits > 0) & (waits < _HIT * quarter)) | (apart["start"] == 0)
    is_blip = (lengths <= _HIT * quarter) & (2 * lengths < np.median(music["end"] - music["start"]))
    is_extreme = keys.max() < _PLAYED.start or keys.min() >= _PLAYED.stop
    is_high = part.program in _HIGH_PROGRAMS or bool(_HIGH_NAMES.search(plain_words(part.name)))
    signs = [
        gap >= _GAPS[0],
        gap >= _GAPS[1],
        gap >= _GAPS[2] and is_extreme,
        keys.min() < _PIANO.start or keys.max() >= _PIANO.stop or (is_high and keys.max() < _BELOW_TUNES),
        2 * (apart["velocity"].max() <= _WHISPER),
        len(apart) > 2 and is_early.mean() >= _MOSTLY,
        is_blip.mean() >= _MOSTLY and (is_extreme or np.median(lengths) <= _BLIP * quarter),
    ]
    is_one_off = len(apart) <= 2 and apart["start"][0] > music["start"][0]  # such as a last deep note
    doublings = np.isin(apart["start"] * 12 + keys % 12, music["start"] * 12 + music["key"] % 12)
    is_music = len(apart) > len(music) or (len(apart) > 2 and doublings.mean() >= _MOSTLY)
    return not is_music and sum(map(int, signs)) >= _SIGNS_NEEDED + is_one_off
