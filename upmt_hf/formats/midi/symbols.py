"""Chord symbols in markers, text events, karaoke lyrics and Yamaha's XF events."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from upmt_hf.formats.midi import smf
from upmt_hf.theory.chords import NO_CHORD, chord_symbol, chord_tones, moved_symbol, parse_chord
from upmt_hf.theory.keys import key_sharps, scale
from upmt_hf.theory.spelling import split_name

_LONGEST = 32  # bytes
_DRESSED = re.compile(r"(?P<before>[\s%\[]*(?:(?i:chord):? ?)?)(?P<chord>.*?)(?P<after>[\s\]\0]*)", re.DOTALL)
_SECTION_LETTER = re.compile(r"[A-G] ?[1-4]?")
_UNMISTAKABLE = re.compile(r"[#7/]|sus|dim|aug|^[B-G]b?m$")
_FEWEST_UNMISTAKABLE = 4

_LETTERS = "CDEFGAB"
_XF_CHORD = b"\x43\x7b\x01"  # then the root, the quality, the bass and its quality
_XF_NATURAL, _XF_NONE = 3, 0x7F
_XF_QUALITIES = (
    *("", "6", "maj7", "maj7(#11)", "add9", "maj9", "6/9", "aug", "m", "m6", "m7", "m7b5", "madd9", "m9", "m7(11)"),
    *("mMaj7", "mMaj9", "dim", "dim7", "7", "7sus4", "7b5", "9", "7(#11)", "13", "7(b9)", "7(b13)", "7(#9)"),
    *("maj7#5", "7#5", "(no3)", "5", "sus4", "sus2"),
)

Chords = Sequence[tuple[int, int, str]]  # (start tick, end tick, symbol)


class Symbol(NamedTuple):
    """A chord symbol such as "F#m7/A", and the event of a track that holds it."""

    track: int
    event: smf.Event
    chord: str

    def message(self, chord: str) -> bytes:
        """An event of the same kind and style for another chord."""
        kind = self.event.data[0]
        if kind == smf.SEQUENCER:
            return smf.meta(kind, _XF_CHORD + _to_xf(chord))
        style = _DRESSED.fullmatch(self.event.payload.decode())
        assert style is not None
        return smf.meta(kind, f"{style['before']}{chord}{style['after']}".encode())


def find_symbols(file: smf.MidiFile) -> list[list[Symbol]]:
    """Each chord chart of the file, longest first. A chart is one kind of event in one track, in time order."""
    found: dict[tuple[int, int], list[Symbol]] = defaultdict(list)
    others: dict[tuple[int, int], int] = defaultdict(int)
    for number, track in enumerate(file.tracks):
        for event in track.metas:
            kind = event.data[0]
            if chord := _chord_in(kind, event.payload):
                found[number, kind].append(Symbol(number, event, chord))
            else:
                others[number, kind] += 1
    return sorted((chart for key, chart in found.items() if _is_chart(chart, others[key])), key=len, reverse=True)


def revised(chart: list[Symbol], chords: Chords, semitones: int) -> tuple[list[str | None], list[tuple[int, str]]]:
    """A chart with other chords over some spans, then transposed and spelled for its new key.

    Returns:
        What each symbol becomes, which is None under a new chord, and the (tick, chord) of each symbol to add.
    """
    ticks = np.array([symbol.event.tick for symbol in chart])
    kept: list[str | None] = [symbol.chord for symbol in chart]
    added: dict[int, str] = {}
    for start, end, chord in sorted(chords):
        first, last = np.searchsorted(ticks, [start, end]).tolist()
        kept[first:last] = [None] * (last - first)
        added[start] = chord
        if end not in ticks[last : last + 1]:
            added[end] = chart[last - 1].chord if last else chord_symbol(NO_CHORD)
    sharps = _likeliest_sharps(chart, semitones)
    return (
        [chord and moved_symbol(chord, semitones, sharps) for chord in kept],
        [(tick, moved_symbol(chord, semitones, sharps)) for tick, chord in added.items()],
    )


def _likeliest_sharps(chart: list[Symbol], semitones: int) -> int:
    """The signature that holds most of the moved chords' notes. The file's own is often left at C."""
    codes = np.array([parse_chord(symbol.chord) for symbol in chart])
    return key_sharps(int(np.argmax(scale(np.arange(12)) @ np.roll(chord_tones(codes).sum(axis=0), semitones))))


def _chord_in(kind: int, payload: bytes) -> str:
    if kind == smf.SEQUENCER:
        return _from_xf(payload[3:]) if payload.startswith(_XF_CHORD) and len(payload) == 7 else ""
    if kind not in (smf.TEXT, smf.MARKER, smf.CUE, smf.LYRIC) or len(payload) > _LONGEST:
        return ""
    if kind == smf.LYRIC and not payload.startswith(b"%"):  # how karaoke files tell chords from words
        return ""
    style = _DRESSED.fullmatch(payload.decode(errors="replace"))
    return style["chord"] if style and parse_chord(style["chord"]) is not None else ""


def _is_chart(symbols: list[Symbol], other_events: int) -> bool:
    """Whether these are chords, and not words that look like them or the letters of sections."""
    chords = [symbol.chord for symbol in symbols]
    if symbols[0].event.data[0] in (smf.SEQUENCER, smf.LYRIC):
        return True
    if sum(bool(_UNMISTAKABLE.search(chord)) for chord in chords) >= min(_FEWEST_UNMISTAKABLE, len(chords)):
        return True
    if len(chords) < max(other_events / 2, 2):
        return False
    letters = "".join(dict.fromkeys(chord[0] for chord in chords))
    is_alphabetical = "ABCDEFG".startswith(letters) or "BCDEFG".startswith(letters)  # as sections are lettered
    return not (is_alphabetical and all(map(_SECTION_LETTER.fullmatch, chords)))


def _from_xf(data: bytes) -> str:
    root, quality, bass, _ = data
    if not _xf_note_name(root) or quality >= len(_XF_QUALITIES):
        return chord_symbol(NO_CHORD)
    return _xf_note_name(root) + _XF_QUALITIES[quality] + ("/" + _xf_note_name(bass)).rstrip("/")


def _xf_note_name(code: int) -> str:
    alteration, letter = (code >> 4) - _XF_NATURAL, (code & 0x0F) - 1
    return _LETTERS[letter] + "#" * alteration + "b" * -alteration if 0 <= letter < 7 and abs(alteration) < 3 else ""


def _to_xf(chord: str) -> bytes:
    parts = re.fullmatch(r"([A-G][#b]*)(.*?)(?:/([A-G][#b]*))?", chord)
    if not parts:
        return bytes([_xf_note("C"), len(_XF_QUALITIES), _XF_NONE, _XF_NONE])
    root, quality, bass = parts.groups()
    closest = max((known for known in _XF_QUALITIES if quality.startswith(known)), key=len)
    return bytes([_xf_note(root), _XF_QUALITIES.index(closest), _xf_note(bass) if bass else _XF_NONE, _XF_NONE])


def _xf_note(name: str) -> int:
    letter, alter = split_name(name)
    return (alter + _XF_NATURAL) << 4 | _LETTERS.index(letter) + 1
