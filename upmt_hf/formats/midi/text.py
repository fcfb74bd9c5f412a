"""The names and lyrics of a MIDI file, which states no encoding, as text that is safe to show."""

import re
import unicodedata
from typing import NamedTuple

from upmt_hf.formats.midi import smf

_LONGEST_NAME = 80
_OLDER_ENCODINGS = ["cp1252", "cp932", "gb18030"]  # a name is too short to choose among more
_FEWEST_LYRICS = 12  # with fewer lyric events, a karaoke file keeps its words as text
_UNSUNG = (b"@", b"%", b"{@", b"{#")  # how karaoke headers, chord symbols and song information start
_LINE_BREAKS = "/\\\r\n"


class Lyric(NamedTuple):
    """An event of the lyrics, and its syllable, which is empty if the event only breaks a line or is a header."""

    event: smf.Event
    syllable: str


def readable(name: bytes) -> str:
    """A short single line without control characters, in the likeliest encoding."""
    text = name.decode(_encoding(name), errors="replace")[:_LONGEST_NAME]
    return _printable(" ".join(text.split())).strip()


def plain_words(text: str) -> str:
    """Lower-case words without accents: "LeadVox_2" becomes "lead vox 2"."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return " ".join(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", letters))).casefold()


def track_name(track: smf.Track) -> str:
    """A track's name, or else its instrument's."""
    return readable(track.first(smf.NAME)) or readable(track.first(smf.INSTRUMENT))


def find_title(file: smf.MidiFile) -> str:
    """A karaoke file's first title line, or else the name of a first track that is not named for its notes."""
    for event in file.metas(smf.TEXT):
        if event.payload.startswith(b"@T"):
            return readable(event.payload[2:])
    first = file.tracks[0]
    plays = smf.NOTE_ON in first.messages["kind"]
    return "" if plays and file.format else readable(first.first(smf.NAME))


def find_lyrics(file: smf.MidiFile) -> list[Lyric]:
    """The lyrics in time order. A syllable keeps the space or hyphen that tells where its word ends."""
    events, texts = file.metas(smf.LYRIC), file.metas(smf.TEXT)
    if len(events) < _FEWEST_LYRICS and any(event.payload.startswith(b"@") for event in texts):
        events = texts
    encoding = _encoding(b"".join(event.payload for event in events))
    return [Lyric(event, _syllable(event.payload, encoding)) for event in events]


def _syllable(payload: bytes, encoding: str) -> str:
    text = payload.decode(encoding, errors="replace")
    if payload.startswith(_UNSUNG) or not text.strip(_LINE_BREAKS + " \0"):
        return ""
    return _printable(text.translate(dict.fromkeys(map(ord, _LINE_BREAKS), " ")))


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))


def _encoding(data: bytes) -> str:
    if "\ufffd" not in data.decode(errors="replace"):
        return "utf-8-sig"
    import chardet  # it is slow to load, and few files need it

    return chardet.detect(data, include_encodings=_OLDER_ENCODINGS)["encoding"] or _OLDER_ENCODINGS[0]
