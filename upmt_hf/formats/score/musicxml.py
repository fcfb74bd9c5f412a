"""MusicXML as a Score. music21 reads the music; the repeat signs, which it often cannot unfold, are read here."""

import re
import warnings
from collections.abc import Iterator
from fractions import Fraction
from itertools import groupby, pairwise
from xml.etree.ElementTree import Element, SubElement

from music21 import harmony, instrument, key, meter, note, stream, tempo
from music21.musicxml.xmlToM21 import MusicXMLImporter

from upmt_hf.errors import SongError
from upmt_hf.formats.score.document import read_document
from upmt_hf.formats.score.repeats import passes_in, sign_in
from upmt_hf.formats.score.written import MAX_WRITTEN_NOTES, Bar, Note, Score, Sign, Staff, check_size
from upmt_hf.formats.song import MAX_BARS
from upmt_hf.theory.metre import COMMON_TIME
from upmt_hf.theory.spelling import MOST_SHARPS
from upmt_hf.theory.symbols import KINDS, ChordSymbol, Degree

MAX_STAVES = 64
MAX_BEATS = 128

# What only changes the look of a score. Without it, music21 is quicker and has less to stumble over.
_UNHEARD = {
    *("print", "barline", "figured-bass", "notations", "beam", "stem", "accidental", "frame", "clef", "staff-details"),
    *("measure-style", "credit", "defaults", "identification", "part-group"),
}
_SOUND_SIGNS: dict[str, Sign] = {
    "segno": "segno",
    "coda": "coda",
    "tocoda": "coda",
    "fine": "fine",
    "dacapo": "da capo",
    "dalsegno": "dal segno",
}
# music21's own names for kinds of chord, and the nearest to those that a lead sheet has no symbol for.
_OTHER_KINDS = {
    "dominant-seventh": "dominant",
    "half-diminished-seventh": "half-diminished",
    "minor-major-seventh": "major-minor",
    "augmented-ninth": "augmented-seventh",
}
_VERSE_NUMBER = re.compile(r"^\d\d?\.\s*")
_LONGEST_CAUSE = 120  # characters
_SIDE_STICK = 37  # for a drum that the score does not name


def read_musicxml(data: bytes) -> Score:
    """Read a plain or compressed file.

    Raises:
        SongError: With the cause.
    """
    root = read_document(data)
    parts = [part.findall("measure") for part in root.iterfind("part")]
    staves = [max((_number(count.text, 1) for count in part.iter("staves")), default=1) for part in root.iter("part")]
    check_size(sum(staves), MAX_STAVES, "staves")
    check_size(sum(1 for tag in ("note", "harmony", "measure") for _ in root.iter(tag)), MAX_WRITTEN_NOTES, "notes")
    beats = (_number(count.text, 1) for tag in ("beats", "beat-type") for count in root.iter(tag))
    check_size(max(beats, default=0), MAX_BEATS, "beats in a bar")  # music21 makes an object of every beat
    bars = [Bar() for _ in range(max(map(len, parts), default=0))]
    check_size(len(bars), MAX_BARS, "bars")
    for measures in parts:
        _read_signs(measures, bars)
    score = Score(_title(root), [], bars)
    _strip(root)
    try:
        with warnings.catch_warnings(action="ignore"):
            for staff in _staves(root):
                _read_staff(staff, score)
    except Exception as error:  # music21 lets any kind through
        raise SongError(f"the MusicXML cannot be read: {' '.join(str(error).split())[:_LONGEST_CAUSE]}") from error
    return score


def _number(text: str | None, default: int) -> int:
    """A whole number, or the sum of those in a text such as "3+2"."""
    return sum(map(int, re.findall(r"\d{1,12}", text or ""))) or default


def _title(root: Element) -> str:
    places = ("work/work-title", "movement-title", "credit[credit-type='title']/credit-words")
    return next((" ".join(text.split()) for place in places if (text := root.findtext(place, "").strip())), "")


def _read_signs(measures: list[Element], bars: list[Bar]) -> None:
    """Add one part's repeats, endings and jumps to the bars."""
    for index, measure in enumerate(measures):
        bar = bars[index]
        for line in measure.iterfind("barline"):
            is_left = line.get("location") == "left"
            before, after = (bars[max(index - 1, 0)], bar) if is_left else (bar, bars[min(index + 1, len(bars) - 1)])
            for repeat in line.iterfind("repeat[@direction='backward']"):
                before.times = max(_number(repeat.get("times"), 2), 2)
            if line.find("repeat[@direction='forward']") is not None:
                (after if line.get("location") == "right" else bar).opens_repeat = True
            for ending in line.iterfind("ending"):
                if ending.get("type") == "start":
                    bar.ending = passes_in(ending.get("number", "")) or passes_in(ending.text or "")
                else:
                    bar.ends_strain = True
        for element in measure.iter():
            if element.tag in ("segno", "coda", "words"):
                bar.signs |= sign_in(element.text or "" if element.tag == "words" else element.tag)
            elif element.tag == "sound":
                bar.signs |= {sign for name, sign in _SOUND_SIGNS.items() if element.get(name, "no") != "no"}


def _strip(root: Element) -> None:
    """Leave only what sounds."""
    for head in root.iter("note"):
        if head.find("notations/tied[@type='start']") is not None and head.find("tie") is None:
            SubElement(head, "tie", type="start")  # some programs only draw their ties
        if head.find("staff") is None:
            SubElement(head, "staff").text = "1"  # or music21 puts it on both staves of a piano
        if head.find("cue") is not None:
            SubElement(head, "notehead").text = "slash"  # neither is played
    for parent in list(root.iter()):
        if parent.tag == "direction-type":
            parent[:] = parent.findall("metronome[per-minute]")
        elif len(parent):
            parent[:] = [child for child in parent if child.tag not in _UNHEARD]


def _staves(root: Element) -> Iterator[stream.Part]:
    importer = MusicXMLImporter()
    importer.xmlRootToScore(root, importer.stream)  # it puts a piano's staves there, whatever it is given
    for part in importer.stream.parts:
        yield part.toSoundingPitch() if part.atSoundingPitch is False else part


def _read_staff(part: stream.Part, score: Score) -> None:
    """Add a staff and its music to the score. The first staff gives the signatures."""
    player = part.getInstrument(returnDefault=False)
    is_drum = part.recurse().getElementsByClass(note.Unpitched).first() is not None
    number = len(score.staves)
    score.staves.append(Staff(part.partName or "", player.midiProgram if player else None, is_drum))
    metre, signature = None, None
    for bar, measure in zip(score.bars, part.getElementsByClass(stream.Measure), strict=False):
        for mark in measure.recurse().getElementsNotOfClass((note.Note, note.Rest, stream.Stream)):
            time = Fraction(mark.getOffsetInHierarchy(measure))
            if isinstance(mark, meter.TimeSignature):
                metre = (mark.numerator, mark.denominator)
            elif isinstance(mark, key.KeySignature) and mark.sharps is not None and abs(mark.sharps) <= MOST_SHARPS:
                signature = (mark.sharps, getattr(mark, "mode", "") == "minor")
            elif isinstance(mark, tempo.MetronomeMark) and (pace := mark.getQuarterBPM()):
                bar.tempos[time] = pace
        bar.metre, bar.key = bar.metre or metre, bar.key or signature
        voices = [voice for voice in (measure, *measure.voices) if any(map(_is_played, voice.notes))]
        for place, voice in enumerate(voices):
            bar.notes += [head for event in filter(_is_played, voice.notes) for head in _heads(event, number, place)]
        count, unit = metre or COMMON_TIME
        bar.length = max(bar.length, _length(measure) or Fraction(4 * count, unit))
        bar.chords = bar.chords or dict(_chords(measure, bar.length))


def _chords(measure: stream.Measure, length: Fraction) -> Iterator[tuple[Fraction, str]]:
    """The time and text of each chord symbol. Several over one note share its length."""
    events = list(measure.flatten().notesAndRests)
    times = sorted({Fraction(event.offset) for event in events} | {length})
    symbols = [event for event in events if isinstance(event, harmony.ChordSymbol)]
    following = dict(pairwise(times))
    for time, together in groupby(symbols, key=lambda symbol: Fraction(symbol.offset)):
        texts = list(map(_symbol, together))
        share = (following.get(time, time) - time) / len(texts)
        yield from ((time + place * share, text) for place, text in enumerate(texts))


def _length(measure: stream.Measure) -> Fraction:
    """To the end of its last note or rest; a chord symbol may lie beyond."""
    events = measure.recurse().notesAndRests.getElementsNotOfClass(harmony.Harmony)
    return max((Fraction(event.offset) + Fraction(event.quarterLength) for event in events), default=Fraction())


def _is_played(event: note.NotRest) -> bool:
    """Grace notes take no time, and slashes only show a rhythm."""
    return bool(event.quarterLength) and not isinstance(event, harmony.Harmony) and event.notehead != "slash"


def _heads(event: note.NotRest, staff: int, voice: int) -> Iterator[Note]:
    """The notes of a note or a chord."""
    verses = {
        lyric.number: _VERSE_NUMBER.sub("", lyric.text.strip()) + " " * (lyric.syllabic not in ("begin", "middle"))
        for lyric in event.lyrics
        if lyric.text and lyric.text.strip(" _-")
    }
    for head in getattr(event, "notes", [event]):
        if isinstance(head, note.Unpitched):
            drum = head.storedInstrument
            pitch = (drum.percMapPitch if isinstance(drum, instrument.UnpitchedPercussion) else None) or _SIDE_STICK
        else:
            pitch = round(head.pitch.ps)
        tied = head.tie is not None and head.tie.type in ("start", "continue")
        yield Note(staff, voice, Fraction(event.offset), Fraction(event.quarterLength), pitch, tied, verses)


def _symbol(chord: harmony.ChordSymbol) -> str:
    if isinstance(chord, harmony.NoChord) or not chord.pitches:
        return "N.C."
    if chord.chordKind == "suspended-fourth-seventh":
        chord.chordKind, chord.chordStepModifications = "suspended-fourth", [harmony.ChordStepModification("add", 7, 0)]
    root, bass = (pitch.name.replace("-", "b") for pitch in (chord.root(), chord.bass()))
    kind = _OTHER_KINDS.get(chord.chordKind, chord.chordKind)
    degrees = tuple(
        Degree(step.degree, step.interval.semitones)
        for step in chord.chordStepModifications
        if step.modType != "subtract"
    )
    return str(ChordSymbol(root, kind if kind in KINDS else "major", degrees, bass if bass != root else ""))
