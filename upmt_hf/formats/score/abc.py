"""An ABC book's tunes as Scores, after the ABC 2.1 standard: the fields here, and the music in `abc_voice`."""

import re
import unicodedata
from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise

from upmt_hf.errors import SongError
from upmt_hf.formats.score.abc_voice import Voice
from upmt_hf.formats.score.written import MAX_WRITTEN_NOTES, Bar, Score, Staff, check_size
from upmt_hf.formats.song import MAX_BARS

MAX_TUNE_CHARACTERS = 200_000
MAX_VOICES = 64

_FIELD = re.compile(r"([A-Za-z+]):(?![|:])\s*(.*)")
_INLINE_FIELD = re.compile(r"(\[[A-Za-z]:[^][]*\])")
_COMMENT = re.compile(r"(?<!\\)%.*")
_TEMPO = re.compile(r"((?:\d{1,3}/[1-9]\d{0,2} *){1,4})= *(\d{1,3})")
_ACCENTS = dict(zip("`'^~\"c", "\u0300\u0301\u0302\u0303\u0308\u0327", strict=True))


def read_abc(text: str, tune: str | None = None) -> Score:
    """A book's first tune, or the one with that X: number or with those words in its title.

    Raises:
        SongError: With the cause.
    """
    preamble, *tunes = re.split(r"^(?=X:)", re.sub(r"\r\n?", "\n", text), flags=re.MULTILINE)
    if not tunes:
        preamble, tunes = "", [preamble]
    chosen = tunes[0] if tune is None else _find(tunes, tune.strip())
    defaults = re.findall(r"^[LM]:.*", preamble, re.MULTILINE)
    check_size(len(chosen) + len(defaults), MAX_TUNE_CHARACTERS, "characters in a tune")
    score = _Tune([*defaults, *chosen.split("\n")]).score()
    if tune is None and len(tunes) > 1:
        example = "".join(_values(tunes[1], "X")[:1])[:10]
        score.notices.append(f"the first of {len(tunes)} tunes is used; for another, add #{example} to the file's name")
    return score


def _values(tune: str, field: str) -> list[str]:
    return [_plain(value) for value in re.findall(rf"^{field}:([^%\n]*)", tune, re.MULTILINE)]


def _find(tunes: list[str], wanted: str) -> str:
    numbered = (tune for tune in tunes if wanted.lstrip("0") in (number.lstrip("0") for number in _values(tune, "X")))
    titled = (tune for tune in tunes if any(wanted.casefold() in title.casefold() for title in _values(tune, "T")))
    found = next(numbered, None) or (None if wanted.isdigit() else next(titled, None))
    if found is None:
        raise SongError(f"the book has no tune with the number or title {wanted!r}")
    return found


def _plain(text: str) -> str:
    r"""Text with ABC's mnemonics, such as \'e, as their letters."""
    accented = re.sub(r"\\([`'^~\"c])([A-Za-z])", lambda found: found[2] + _ACCENTS[found[1]], text.strip())
    return unicodedata.normalize("NFC", accented)


class _Tune:
    """Reads a tune's lines in turn. The header sets up one voice, of which the body's voices are copies."""

    def __init__(self, lines: list[str]) -> None:
        self.title = self.order = ""
        self.bars: list[Bar] = []
        self.parts: dict[str, int] = {}  # the first bar of each
        self.voice = self.header = Voice(self.bars)
        self.voices: dict[str, Voice] = {}
        self.declared: dict[str, str] = {}  # what the header says of each voice
        self.in_body = False
        for field, value in _fields(lines):
            if not field and not value and self.voice.heads:
                break  # a blank line ends a tune
            self._read(field, value)

    def score(self) -> Score:
        """The tune, with its parts in the order that the header gives."""
        if not self.in_body:
            raise SongError("the ABC tune has no K: line, which must come before its notes")
        for voice in self.voices.values():
            voice.end_bar()
        check_size(sum(len(bar.notes) for bar in self.bars), MAX_WRITTEN_NOTES, "notes")
        staves = [Staff(voice.name or f"Voice {name}") for name, voice in self.voices.items()]
        return Score(self.title, staves, [bar for bar in self._in_order() if bar.length])

    def _in_order(self) -> list[Bar]:
        starts = sorted({*self.parts.values(), len(self.bars)})
        for start in starts:
            self.bars[start - 1].ends_strain = self.bars[start - 1].ends_strain or start > 0
        order, stops = _expanded(self.order), dict(pairwise(starts))
        if not order or not all(self.parts.get(part) in stops for part in order):
            return self.bars
        spans = [range(starts[0]), *(range(self.parts[part], stops[self.parts[part]]) for part in order)]
        check_size(sum(map(len, spans)), MAX_BARS, "bars")
        return [self.bars[index] for span in spans for index in span]

    def _read(self, field: str, value: str) -> None:
        if field == "T":
            self.title = self.title or _plain(value)
        elif field == "V" and value:
            name, _, settings = value.partition(" ")
            if self.in_body:
                self._turn_to(name, settings)
            else:
                self.declared[name] = settings
        elif field == "P" and self.in_body:
            self.parts.setdefault(value, self.voice.bar_number + bool(self.voice.time))
        elif field == "P":
            self.order = value
        elif field == "Q":
            self._set_tempo(value)
        elif field == "w":
            self.voice.sing(_plain(value))
        elif field:
            self.voice.change(field, value)
            self.in_body |= field == "K"
        elif self.in_body and value:
            if not self.voices:
                self._turn_to(next(iter(self.declared), "1"), "")
            self.voice.play(value)

    def _turn_to(self, name: str, settings: str) -> None:
        if name not in self.voices:
            check_size(len(self.voices) + 1, MAX_VOICES, "voices")
            self.voices[name] = self.header.branch(staff=len(self.voices))
            self.voices[name].change("V", self.declared.get(name, ""))
        self.voice = self.voices[name]
        self.voice.change("V", settings)

    def _set_tempo(self, value: str) -> None:
        if found := _TEMPO.search(value):
            beat, count = sum(map(Fraction, found[1].split())) * 4, found[2]
        elif found := re.fullmatch(r"\d{1,3}", value):
            beat, count = Fraction(1), found[0]  # the old standard counts unit notes, but people mean beats
        else:
            return
        self.voice.bar.tempos[self.voice.time] = float(beat * int(count))


def _fields(lines: list[str]) -> Iterator[tuple[str, str]]:
    """Each (letter, value) in turn. Music has no letter, and a blank line has neither."""
    for line in lines:
        content = _COMMENT.sub("", line).strip()
        if field := _FIELD.match(content):
            yield field[1], field[2]
        elif not line.strip():
            yield "", ""
        elif content:
            for piece in filter(None, _INLINE_FIELD.split(content)):
                yield (piece[1], piece[3:-1].strip()) if _INLINE_FIELD.fullmatch(piece) else ("", piece)


def _expanded(order: str) -> str:
    """A playing order such as "A2(BC)2" in full, or nothing if it is other text."""
    order = re.sub(r"[. ]", "", order)
    repeated = re.compile(r"\(([A-Z]*)\)(\d?)|([A-Z])(\d)")
    while len(order) < MAX_BARS and repeated.search(order):
        order = repeated.sub(lambda found: (found[1] or found[3] or "") * int(found[2] or found[4] or 1), order)
    return order if re.fullmatch("[A-Z]*", order) else ""
