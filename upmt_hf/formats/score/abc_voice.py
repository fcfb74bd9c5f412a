"""One voice of an ABC tune: its notes, bar lines and words."""

import re
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Self

from upmt_hf.formats.score.repeats import passes_in, sign_in
from upmt_hf.formats.score.written import Bar, Note, check_size
from upmt_hf.formats.song import MAX_BARS
from upmt_hf.theory.chords import moved_symbol
from upmt_hf.theory.metre import COMMON_TIME, Metre, is_compound
from upmt_hf.theory.spelling import FIFTHS, MOST_SHARPS, moved_signature, place_of, semitones_above_c, signature_alter
from upmt_hf.theory.symbols import ChordSymbol

MAX_VERSES = 99

_LENGTH = r"\d{0,3}/{0,6}\d{0,3}"
_NOTE = re.compile(rf"(\^\^?|__?|=)?([A-Ga-g])([,']{{0,5}})({_LENGTH})(\)?\.?-)?")
_TOKEN = re.compile(
    rf"""  "(?P<text>[^"]*)"
        | !(?P<decoration>[^!|\s]*)! | \+(?P<old_decoration>[^+|\s]*)\+
        | \{{[^{{}}]*\}}  # grace notes take no time
        | (?P<line>(?:\[(?=\|))?(?::*\|[|\]]*:*|::+))(?P<line_ending>\d[\d,-]*)?
        | \[(?P<ending>\d[\d,-]*)
        | \[(?P<chord>[^][|]{{0,120}})\](?P<chord_length>{_LENGTH})
        | (?P<note>{_NOTE.pattern})
        | [zx](?P<rest>{_LENGTH})
        | [ZX](?P<silent_bars>\d{{0,4}})
        | \((?P<tuplet>[2-9](?::\d?){{0,2}})
        | (?P<broken>>{{1,3}}|<{{1,3}})
        | (?P<tie>-)
        | (?P<overlay>&)""",
    re.VERBOSE,
)
_SYLLABLE = re.compile(r"((?:\\-|[^\s_*|-])+)(-?)|[_*|-]")
_KEY = re.compile(r"([A-G])([#b]?)\s*(maj|ion|min|aeo|mix|dor|phr|lyd|loc|m(?![a-z=]))?", re.IGNORECASE)
_MODES = {"lyd": 1, "maj": 0, "ion": 0, "mix": -1, "dor": -2, "m": -3, "min": -3, "aeo": -3, "phr": -4, "loc": -5}
_ACCIDENTALS = {"^^": 2, "^": 1, "=": 0, "_": -1, "__": -2}
_MIDDLE_C = 60


@dataclass
class Voice:
    """Writes one voice into the bars that all voices share. Lengths are quarter notes.

    Attributes:
        unit: The length of a note that gives none, if the tune sets it.
        signature: The key's alteration of each letter.
        accidentals: Those that are in force until the bar line.
        shifts: The semitones that each of clef, octave and transpose adds.
        heads: The notes of the last note or chord, or none after a rest.
        last: The length of the last note, chord or rest.
        held: The pitch of each of those by letter and octave, which a tie carries on.
        stretches: What the next notes' lengths are multiplied by, for tuplets and broken rhythms.
        unsung: The first note of each chord that the next line of words may take, with its bar's number.
    """

    bars: list[Bar]
    staff: int = 0
    name: str = ""
    metre: Metre | None = None
    unit: Fraction | None = None
    key: tuple[int, bool] | None = None
    signature: dict[str, int] = field(default_factory=dict)
    shifts: dict[str, int] = field(default_factory=dict)
    bar_number: int = 0
    time: Fraction = Fraction()
    overlay: int = 0
    accidentals: dict[str, int] = field(default_factory=dict)
    heads: list[Note] = field(default_factory=list)
    held: dict[tuple[str, int], int] = field(default_factory=dict)
    last: Fraction = Fraction()
    stretches: list[Fraction] = field(default_factory=list)
    unsung: list[tuple[int, Note]] = field(default_factory=list)
    verse: int = 0

    @property
    def bar(self) -> Bar:
        """The bar that is being written."""
        check_size(self.bar_number, MAX_BARS, "bars")
        self.bars.extend(Bar() for _ in range(len(self.bars), self.bar_number + 1))
        return self.bars[self.bar_number]

    def branch(self, staff: int) -> Self:
        """A new voice with these settings. A change of metre later on leaves its unit as it is."""
        count, unit = self.metre or COMMON_TIME
        length = self.unit or Fraction(1, 4 if 4 * count < 3 * unit else 2)
        return replace(self, staff=staff, unit=length, accidentals={}, stretches=[], unsung=[])

    def change(self, letter: str, value: str) -> None:
        """Follow a K:, L:, M: or V: field."""
        if letter == "L" and (found := re.match(r"([1-9]\d?)(?:/([1-9]\d{0,2}))?", value)):
            self.unit = Fraction(4 * int(found[1]), int(found[2] or 1))
        elif letter == "M":
            found = re.match(r"\(?(\d\d?(?:\+\d\d?)*)\)?/([1-9]\d?)", value)
            written = found and (sum(map(int, found[1].split("+"))), int(found[2]))
            self.metre = written or {"C": COMMON_TIME, "C|": (2, 2)}.get(value)
        elif letter in ("K", "V"):
            if letter == "K":
                self._set_key(value)
            if name := re.search(r'\b(?:name|nm)="([^"]*)"', value):
                self.name = name[1]
            shifts = {word: int(by) for word, by in re.findall(r"\b(octave|transpose)=([+-]?\d\d?)", value)}
            if clef := re.search(r"(?:treble|bass|tenor|alto)(?:([+-])8)?", value):
                shifts["clef"] = int(f"{clef[1]}1") if clef[1] else 0
            self.shifts = self.shifts | {word: by * (1 if word == "transpose" else 12) for word, by in shifts.items()}

    def _set_key(self, value: str) -> None:
        found = _KEY.match("Amix" if value.startswith(("HP", "Hp")) else value)  # Highland pipes
        if found and not value.startswith(("bass", "alto", "clef")):
            mode = _MODES[(found[3] or "maj").lower()]
            sharps = place_of(found[1] + found[2]) + mode
            self.key = (sharps, mode < _MODES["mix"])
            self.signature = {} if "exp" in value.split() else {each: signature_alter(each, sharps) for each in FIFTHS}
        elif value.startswith("none"):
            self.key, self.signature = None, {}
        extra = re.findall(r"(?<![a-z]{2})(\^\^?|__?|=)([A-Ga-g])(?![a-z])", value)
        self.signature = self.signature | {letter.upper(): _ACCIDENTALS[sign] for sign, letter in extra}

    def play(self, music: str) -> None:
        """Read a stretch of music. Slurs, ornaments and whatever else does not change the notes are passed over."""
        if self.verse:
            self.unsung, self.verse = [], 0
        for token in _TOKEN.finditer(music):
            if token["note"] or token["chord"]:
                self._sound(token["note"] or token["chord"], _multiple(token["chord_length"] or ""))
            elif token["rest"] is not None:
                self.heads, self.held = [], {}
                self._advance(_multiple(token["rest"]))
            elif token["silent_bars"] is not None:
                self._rest_for(int(token["silent_bars"] or 1))
            elif token["line"]:
                self._bar_line(token["line"])
            elif token["tuplet"]:
                self._start_tuplet(token["tuplet"])
            elif token["broken"]:
                self._break_rhythm(token["broken"])
            elif token["tie"]:
                for head in self.heads:
                    head.tied = True
            elif token["overlay"]:
                self.bar.length = max(self.bar.length, self.time)
                self.time, self.overlay = Fraction(), self.overlay + 1
            elif words := token["text"] or token["decoration"] or token["old_decoration"]:
                self._mark(words, may_be_chord=bool(token["text"]))
            if numbers := token["ending"] or token["line_ending"]:
                self.end_bar()
                self.bar.ending = passes_in(numbers)

    def _sound(self, notes: str, multiple: Fraction) -> None:
        """A note or a chord, which lasts as long as its first note."""
        written = _NOTE.findall(notes)
        if not written:
            return
        start, tied = self.time, {head.pitch for head in self.heads if head.tied}
        self._advance(_multiple(written[0][3]) * multiple)
        held, self.held, self.heads = self.held, {}, []
        for sign, letter, marks, _, tie in written:
            name, octave = letter.upper(), letter.islower() + marks.count("'") - marks.count(",")
            if sign:
                self.accidentals[name] = _ACCIDENTALS[sign]
            alter = self.accidentals.get(name, self.signature.get(name, 0))
            pitch = _MIDDLE_C + 12 * octave + semitones_above_c(name) + alter + sum(self.shifts.values())
            if not sign and held.get((name, octave)) in tied:  # a tie carries an accidental over the bar line
                pitch = held[name, octave]
            self.held[name, octave] = pitch
            self.heads.append(Note(self.staff, self.overlay, start, self.last, pitch, bool(tie)))
        self.bar.notes += self.heads
        if not self.overlay:
            self.unsung.append((self.bar_number, self.heads[0]))

    def _advance(self, multiple: Fraction) -> None:
        self.last = (self.unit or 1) * multiple * (self.stretches.pop(0) if self.stretches else 1)
        self.time += self.last

    def _rest_for(self, bars: int) -> None:
        count, unit = self.metre or COMMON_TIME
        for _ in range(bars):
            self.end_bar()
            self.time, self.heads = Fraction(4 * count, unit), []

    def _start_tuplet(self, numbers: str) -> None:
        notes, span, count = (int(number or 0) for number in f"{numbers}::".split(":")[:3])
        usual = 2 if notes in (3, 6) else 3 if notes % 2 == 0 or is_compound(self.metre or COMMON_TIME) else 2
        self.stretches = [Fraction(span or usual, notes)] * (count or notes)

    def _break_rhythm(self, signs: str) -> None:
        """Dot the note before and halve the next, or the other way round."""
        if self.time:
            share = (1 - Fraction(1, 2 ** len(signs))) * (1 if signs[0] == ">" else -1)
            self.time += self.last * share
            for head in self.heads:
                head.length += self.last * share
            self.last = Fraction()
            self.stretches[:1] = [(self.stretches or [Fraction(1)])[0] * (1 - share)]

    def _mark(self, words: str, may_be_chord: bool) -> None:
        """A chord symbol, or a sign such as "D.C.", which belongs to the bar before if it follows the bar line."""
        symbol = re.sub(r"(?<=/)[a-g]", lambda bass: bass[0].upper(), words.split(";")[0].strip())
        if may_be_chord and (ChordSymbol.parse(symbol) or symbol == "N.C."):
            self.bar.chords.setdefault(self.time, moved_symbol(symbol, self.shifts.get("transpose", 0)))
        elif signs := sign_in(words.lstrip("^_<>@")):
            closes = not self.time and self.bar_number and signs <= {"fine", "da capo", "dal segno"}
            (self.bars[self.bar_number - 1] if closes else self.bar).signs |= signs

    def _bar_line(self, line: str) -> None:
        self.end_bar()
        if self.bar_number:
            before = self.bars[self.bar_number - 1]
            before.ends_strain |= line.strip(":") != "|"
            if line.startswith(":"):
                before.times = 2
        self.bar.opens_repeat |= line.endswith(":")

    def end_bar(self) -> None:
        """Go on to the next bar, unless this one is empty."""
        if self.time:
            bar = self.bar
            key = self.key and (_transposed(self.key[0], self.shifts.get("transpose", 0)), self.key[1])
            bar.length, bar.metre, bar.key = max(bar.length, self.time), bar.metre or self.metre, bar.key or key
            self.bar_number += 1
        self.time, self.overlay, self.accidentals = Fraction(), 0, {}

    def sing(self, words: str) -> None:
        """Set a w: line to the notes since the last words. A further line is the next verse."""
        self.verse += 1
        check_size(self.verse, MAX_VERSES, "verses")
        place = 0
        for token in _SYLLABLE.finditer(words):
            if token[0] == "|":
                bar = self.unsung[place - 1][0] if 0 < place <= len(self.unsung) else -1
                while place < len(self.unsung) and self.unsung[place][0] == bar:
                    place += 1
                continue
            if token[1] and place < len(self.unsung):
                syllable = re.sub(r"^\d\d?\.~?|\\", "", token[1]).replace("~", " ")
                runs_on = token[2] or words.startswith((" -", "_-"), token.end())
                self.unsung[place][1].verses[self.verse] = syllable + " " * (not runs_on)
            place += 1


def _multiple(length: str) -> Fraction:
    """A written length such as "3", "/" or "3/2"."""
    above, slash, below = length.partition("/")
    below = below.lstrip("/")
    return Fraction(int(above[:3] or 1), int(below or 0) or 2 ** length.count("/") if slash else 1)


def _transposed(sharps: int, semitones: int) -> int:
    return sharps if semitones == 0 and abs(sharps) <= MOST_SHARPS else moved_signature(sharps, semitones)
