"""Chord symbols in markers, text events, karaoke lyrics and Yamaha's XF events."""

import re
from collections import defaultdict
from typing import NamedTuple

from upmt_hf.formats.midi import smf

_LETTERS = "CDEFGAB"
_FIFTHS = "FCGDAEB"
_NOTE = r"[A-G](?:##|bb|[#b♯♭])?"
_QUALITY = r"(?:maj|Maj|MAJ|ma|min|mi|dim|aug|sus|add|alt|omit|no|[mMoø°Δ^+#b♯♭(),-]|1[13]|[2-79]|/9)*"
_CHORD = rf"{_NOTE} ?{_QUALITY}(?:/{_NOTE})?|N\.?C\.?"
_SYMBOL = re.compile(rf"(?P<before>[\s%\[]*(?:(?i:chord):? ?)?)(?P<chord>{_CHORD})(?P<after>[\s\]\0]*)")
_REHEARSAL_MARK = re.compile(r"[A-G]\d?")

_XF_CHORD = b"\x43\x7b\x01"  # then the root, the quality, the bass and its quality
_XF_NATURAL, _XF_NONE = 3, 0x7F
_XF_QUALITIES = (
    *("", "6", "maj7", "maj7(#11)", "add9", "maj9", "6/9", "aug", "m", "m6", "m7", "m7b5", "madd9", "m9", "m7(11)"),
    *("mMaj7", "mMaj9", "dim", "dim7", "7", "7sus4", "7b5", "9", "7(#11)", "13", "7(b9)", "7(b13)", "7(#9)"),
    *("maj7#5", "7#5", "(no3)", "5", "sus4", "sus2"),
)
NO_CHORD = "N.C."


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
        style = _SYMBOL.fullmatch(self.event.payload.decode())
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


def transposed(chord: str, fifths: int) -> str:
    """A symbol moved round the circle of fifths, so that it is spelled as its new key spells it."""

    def move(note: re.Match[str]) -> str:
        place = _FIFTHS.index(note[0][0]) + 7 * _alteration(note[0]) + fifths
        if not -6 <= place <= 11:  # beyond Cb and A#
            place = (place + 5) % 12 - 5
        return _FIFTHS[place % 7] + "#" * (place // 7) + "b" * -(place // 7)

    return re.sub(rf"(?:^|(?<=/)){_NOTE}", move, chord)


def _alteration(note: str) -> int:
    return sum(sign in "#♯" for sign in note) - sum(sign in "b♭" for sign in note)


def _chord_in(kind: int, payload: bytes) -> str:
    if kind == smf.SEQUENCER:
        return _from_xf(payload[3:]) if payload.startswith(_XF_CHORD) and len(payload) == 7 else ""
    if kind in (smf.TEXT, smf.MARKER, smf.CUE) or (kind == smf.LYRIC and payload.startswith(b"%")):
        symbol = _SYMBOL.fullmatch(payload[:64].decode(errors="replace"))
        return symbol["chord"].strip() if symbol and len(payload) <= 64 else ""
    return ""


def _is_chart(symbols: list[Symbol], other_events: int) -> bool:
    """Whether these are chords, and not words that look like them or the letters of sections."""
    if symbols[0].event.data[0] in (smf.SEQUENCER, smf.LYRIC):
        return True
    if 2 * len(symbols) < other_events:
        return False
    if not all(_REHEARSAL_MARK.fullmatch(symbol.chord) and "7" not in symbol.chord for symbol in symbols):
        return True
    letters = "".join(dict.fromkeys(symbol.chord[0] for symbol in symbols))
    return not ("ABCDEFG".startswith(letters) or "BCDEFG".startswith(letters))  # sections are lettered as they come


def _from_xf(data: bytes) -> str:
    root, quality, bass, _ = data
    if not _xf_note_name(root) or quality >= len(_XF_QUALITIES):
        return NO_CHORD
    return _xf_note_name(root) + _XF_QUALITIES[quality] + ("/" + _xf_note_name(bass)).rstrip("/")


def _xf_note_name(code: int) -> str:
    alteration, letter = (code >> 4) - _XF_NATURAL, (code & 0x0F) - 1
    return _LETTERS[letter] + "#" * alteration + "b" * -alteration if 0 <= letter < 7 and abs(alteration) < 3 else ""


def _to_xf(chord: str) -> bytes:
    parts = re.fullmatch(rf"({_NOTE})(.*?)(?:/({_NOTE}))?", chord)
    if not parts:
        return bytes([_xf_note("C"), len(_XF_QUALITIES), _XF_NONE, _XF_NONE])
    root, quality, bass = parts.groups()
    closest = max((known for known in _XF_QUALITIES if quality.startswith(known)), key=len)
    return bytes([_xf_note(root), _XF_QUALITIES.index(closest), _xf_note(bass) if bass else _XF_NONE, _XF_NONE])


def _xf_note(name: str) -> int:
    return (_alteration(name) + _XF_NATURAL) << 4 | _LETTERS.index(name[0]) + 1
