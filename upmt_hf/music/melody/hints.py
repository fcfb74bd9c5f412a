"""What a file says about its melody besides the notes: names, instruments and lyrics. Weights are log odds."""

import re

import numpy as np

from upmt_hf.formats.midi.text import plain_words
from upmt_hf.formats.song import Song
from upmt_hf.music.time.grid import Grid
from upmt_hf.theory.indexing import nearest

DECISIVE = 8.0
_MIN_SYLLABLES = 12
_SUNG_WITHIN = 0.13  # quarter notes
_LYRICS = 1.5 * DECISIVE
_SUNG_SHARES, _USED_SHARES = (0.6, 0.95), (0.3, 0.9)  # of syllables and of notes, between which their weight rises
_SUPPORTING = -3.0


def _words(whole: str, anywhere: str = "") -> re.Pattern[str]:
    """Match any of the `whole` words, or the words of scripts without spaces `anywhere`."""
    return re.compile("|".join([rf"\b({whole.replace(' ', '|')})\b", *plain_words(anywhere).split()]))


_MELODY = _words(r"melod(y|ie|ia|i|ies|ija) mel melo tune \w+melodie", "旋律 メロ 멜로디 мелоди")
# The first match counts, so that "backing vocals" and "soprano sax" are not taken for the singer.
_NAMES = [
    (
        _words(
            r"back\w* bg bgv bv bvox harm(ony|onie|onia|onies)? counter\w* contre\w* support\w* sub\w* echo delay "
            r"accomp\w* acomp\w* begleit\w* chords? akkorde? pads? rhythm\w* arp(egg\w*)?s? bass[eo]?s? bajo baixo "
            r"drums? perc\w* toms? s?fx left lh lower descant",
            "伴奏 和声 副旋律 ベース コーラス ハモ サブ 반주 аккомп",
        ),
        _SUPPORTING,
    ),
    (_words(r"chorus choir chor choeurs? coro oohs? aahs? (voice|voix|voz|voce)\s([2-9]|i[iv]+)"), 0.0),
    (_MELODY, DECISIVE),
    (_words(r"sax\w* synth\w* recorder guitar\w* gtr square saw\w* solo\svox lead\s\d\s\w+"), 0.0),
    (
        _words(
            r"vocals? vocale voc vox voice voix voz voce gesang singstimme zang sang singer canto cantus chant "
            r"sopran\w* sop",
            "主唱 人声 人聲 歌 ボーカル ヴォーカル 보컬 вокал голос",
        ),
        DECISIVE,
    ),
    (re.compile(r"^(lead|main|theme|thema|tema)( line| \d)?$"), DECISIVE / 2),
]
_FOREGROUND = _words("lead solo right rh upper")

# By General MIDI program: winds and synth leads up; basses, pads, drums and effects down.
_PROGRAMS = np.zeros(128)
_PROGRAMS[[22, 40, *range(56, 58), *range(59, 70), *range(71, 86)]] = 1.0
_PROGRAMS[[45, 46, *range(48, 53), *range(88, 104)]] = -1.0
_PROGRAMS[[*range(32, 40), 43, 55, 58]] = -3.0
_PROGRAMS[[47, *range(115, 128)]] = -6.0


def name_weight(name: str) -> float:
    """How strongly a track's name says that it is the melody."""
    plain = plain_words(name)
    weight = next((weight for words, weight in _NAMES if words.search(plain)), 0.0)
    return weight or float(bool(_FOREGROUND.search(plain)))


def says_melody(name: str) -> bool:
    """Whether a name is "Melody 2", "Verse melody" or the like, and not "Counter melody"."""
    return name_weight(name) == DECISIVE and bool(_MELODY.search(plain_words(name)))


def program_weight(program: int) -> float:
    """How strongly an instrument suggests the melody."""
    return float(_PROGRAMS[program])


def syllable_times(song: Song, grid: Grid) -> np.ndarray:
    """When lyrics are sung, in quarter notes."""
    return grid.quarters(np.unique([tick for tick, _ in song.syllables]))


def lyrics_weight(syllables: np.ndarray, onsets: np.ndarray) -> float:
    """How strongly the syllables pair off with a part's onsets."""
    if len(syllables) < _MIN_SYLLABLES:
        return 0.0
    notes = nearest(onsets, syllables)
    paired = len(np.unique(notes[np.abs(onsets[notes] - syllables) <= _SUNG_WITHIN]))
    sung, used = paired / len(syllables), paired / len(onsets)
    # A singer has a note for every syllable, but may have more notes than syllables.
    return float(_LYRICS * np.interp(sung, _SUNG_SHARES, [0, 1]) * np.interp(used, _USED_SHARES, [0, 1]))
