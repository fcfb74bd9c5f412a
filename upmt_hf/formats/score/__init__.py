"""Sheet music as a Song: MusicXML, plain or compressed, and ABC."""

import codecs
import re

from upmt_hf.formats.midi.reader import read_midi
from upmt_hf.formats.score.abc import read_abc
from upmt_hf.formats.score.repeats import unfold
from upmt_hf.formats.score.to_midi import play
from upmt_hf.formats.song import Song

SUFFIXES = frozenset({".musicxml", ".xml", ".mxl", ".abc"})

_XML_OR_ZIP = re.compile(
    rb"PK\x03\x04|(?:\xef\xbb\xbf)?\s*<|" + codecs.BOM_UTF16_LE + b"<\0|" + codecs.BOM_UTF16_BE + b"\0<"
)
_ABC = re.compile(rb"(?:^|[\r\n]|\A\xef\xbb\xbf)(?:%abc|X:[ \d]*[\r\n%]|K: *[A-G][\w #=^-]*[\r\n])")
_NOT_UNFOLDED = "its repeat signs do not add up, so the score is read straight through"


def is_score(head: bytes) -> bool:
    """Whether a file that starts with these bytes is for `read_score`, to read or to explain."""
    return bool(_XML_OR_ZIP.match(head) or (b"\0" not in head and _ABC.search(head)))


def read_score(data: bytes, name: str, tune: str | None = None) -> Song:
    """The song that a score plays, with its repeats unfolded and an accompaniment if it is a lead sheet.

    Args:
        data: The file's content.
        name: What to call the song in messages.
        tune: The number or title of a tune in an ABC book, instead of the first.

    Raises:
        SongError: With the cause, which does not name the file.
    """
    if _XML_OR_ZIP.match(data):
        from upmt_hf.formats.score.musicxml import read_musicxml  # music21 is slow to import

        score = read_musicxml(data)
    else:
        score = read_abc(data.decode("utf-8-sig", errors="replace"), tune)
    order = unfold(score.bars)
    notices = [*score.notices, *([_NOT_UNFOLDED] if order is None else [])]
    midi = play(score, order or range(len(score.bars)))
    return read_midi(midi, name, origin="score", notices=tuple(notices))
