"""A chart written as MusicXML 4."""

import io
import zipfile
from collections.abc import Iterator
from itertools import groupby
from xml.etree.ElementTree import Element, indent, tostring

from upmt_hf.render.sheet.chart import Chart
from upmt_hf.render.sheet.measures import PLAIN_VALUES, Figure, Measure, written_beat
from upmt_hf.render.sheet.spelling import Accidentals
from upmt_hf.render.sheet.timing import QUARTER
from upmt_hf.theory.metre import Metre
from upmt_hf.theory.spelling import split_name
from upmt_hf.theory.symbols import KINDS, ChordSymbol

BRACKET_COLOUR = "#B34700"

_PROLOGUE = """<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE score-partwise PUBLIC "-//Recordare//DTD MusicXML 4.0 Partwise//EN" "http://www.musicxml.org/dtds/partwise.dtd">
"""
_PAGE_WIDTH, _PAGE_HEIGHT = 1200, 1697  # A4, in tenths of a staff space
_TITLE, _SUBTITLE = (22, 60), (13, 120)  # size in points, and tenths from the top
# Each clef's sign, line and octave change, after the lowest middle pitch that it serves.
_CLEFS = ((83, ("G", 2, 1)), (61, ("G", 2, 0)), (52, ("G", 2, -1)), (0, ("F", 4, 0)))


def to_musicxml(chart: Chart, title: str, subtitle: str, *, for_verovio: bool = False) -> bytes:
    """The document, in UTF-8.

    `for_verovio` starts each section on a new system, which Verovio takes as a wish and editors obey at any cost. It
    also gives each line of the heading a credit of its own, which MuseScore 3 would print on top of each other.
    """
    measures = list(_measures(chart))
    for index in chart.sections if for_verovio else ():
        measures[index][:0] = [_tag("print", new_system="yes")] * (chart.measures[index].number > 1)
    page = _tag("page-layout", _tag("page-height", _PAGE_HEIGHT), _tag("page-width", _PAGE_WIDTH))
    part = _tag(
        "score-part",
        _tag("part-name", "Melody", print_object="no"),
        _tag("score-instrument", _tag("instrument-name", "Melody"), id="P1-I1"),
        id="P1",
    )
    score = _tag(
        "score-partwise",
        _tag("work", _tag("work-title", title)) if title else None,
        _tag("identification", _tag("encoding", _tag("software", "upmt-hf"))),
        _tag("defaults", _tag("scaling", _tag("millimeters", 7), _tag("tenths", 40)), page),
        *_credits(title, subtitle, apart=for_verovio),
        _tag("part-list", part),
        _tag("part", *measures, id="P1"),
        version="4.0",
    )
    indent(score, " ")
    return (_PROLOGUE + tostring(score, encoding="unicode") + "\n").encode()


def to_mxl(musicxml: bytes) -> bytes:
    """The document in MusicXML's compressed container."""
    name = "score.musicxml"
    container = _tag("container", _tag("rootfiles", _tag("rootfile", full_path=name)))
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("mimetype"), "application/vnd.recordare.musicxml")
        for path, content in (("META-INF/container.xml", tostring(container, "UTF-8", "xml")), (name, musicxml)):
            archive.writestr(zipfile.ZipInfo(path), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _tag(name: str, /, *content: Element | str | int | None, **attributes: str | int) -> Element:
    """An element with text or children. None is left out, and an underscore in an attribute's name is a hyphen."""
    element = Element(name, {key.replace("_", "-"): str(value) for key, value in attributes.items()})
    for item in content:
        if isinstance(item, Element):
            element.append(item)
        elif item is not None:
            element.text = "".join(filter(str.isprintable, str(item)))  # XML cannot hold control characters
    return element


def _credits(title: str, subtitle: str, apart: bool) -> list[Element]:
    centred = {"default_x": str(_PAGE_WIDTH // 2), "justify": "center", "valign": "top"}
    lines = [
        _tag("credit-words", text, font_size=size, default_y=_PAGE_HEIGHT - down, **centred)
        for text, (size, down) in ((title, _TITLE), (subtitle, _SUBTITLE))
        if text
    ]
    if apart or len(lines) < 2:
        return [_tag("credit", line, page=1) for line in lines]
    lines[0].text = f"{lines[0].text}\n"
    return [_tag("credit", *lines, page=1)]


def _measures(chart: Chart) -> Iterator[Element]:
    long_rests = _long_rests(chart)
    opening = {bracket.notes[0]: bracket.label for bracket in chart.brackets}
    closing = {bracket.notes[-1] for bracket in chart.brackets}
    accidentals = Accidentals()
    for index, measure in enumerate(chart.measures):
        accidentals.start_measure(chart.keys[index][0] if index in chart.keys else None)
        element = _tag("measure", *_heading(chart, index, long_rests.get(index)), number=measure.number)
        if measure.figures[0].start:
            element.set("implicit", "yes")
        length = measure.figures[-1].end
        for figure in [Figure(0, length, None)] if measure.is_silent else measure.figures:
            for time, chord in chart.chords[index].items():
                if figure.start <= time < figure.end:
                    element.append(_harmony(chord, time - figure.start))
            if figure.note in opening and not figure.tied_from:
                label = _tag("words", opening[figure.note], font_style="italic", color=BRACKET_COLOUR)
                element.extend([_direction(label), _bracket("start")])
            if figure.note in closing and not figure.tied_on:
                element.append(_bracket("stop", offset=(figure.end - figure.start) // 2))
            accidental = (
                None if figure.note is None else accidentals.sign(chart.spellings[figure.note], figure.tied_from)
            )
            element.append(_note(chart, figure, accidental, measure.is_silent))
        if index + 1 == len(chart.measures) or (index + 1 in chart.sections and measure.number):
            style = "light-light" if index + 1 in chart.sections else "light-heavy"
            element.append(_tag("barline", _tag("bar-style", style), location="right"))
        yield element


def _long_rests(chart: Chart) -> dict[int, int]:
    """The length of each run of measures in which nothing at all happens, by its first measure."""
    marked = {*chart.keys, *chart.tempos, *chart.sections} - {0}

    def idle_metre(index: int) -> Metre | None:
        measure = chart.measures[index]
        return measure.metre if measure.is_silent and not chart.chords[index] and index not in marked else None

    runs = [list(run) for metre, run in groupby(range(len(chart.measures)), key=idle_metre) if metre]
    return {run[0]: len(run) for run in runs if len(run) > 1}


def _heading(chart: Chart, index: int, long_rest: int | None) -> Iterator[Element]:
    """What stands before a measure's notes."""
    measure = chart.measures[index]
    attributes = _tag("attributes", _tag("divisions", QUARTER) if index == 0 else None)
    if index in chart.keys:
        sharps, minor = chart.keys[index]
        attributes.append(_tag("key", _tag("fifths", sharps), _tag("mode", "minor" if minor else "major")))
    if index == 0 or measure.metre != chart.measures[index - 1].metre:
        attributes.append(_tag("time", _tag("beats", measure.metre[0]), _tag("beat-type", measure.metre[1])))
    if index == 0:
        sign, line, octaves = next(clef for lowest, clef in _CLEFS if chart.height >= lowest)
        change = _tag("clef-octave-change", octaves) if octaves else None
        attributes.append(_tag("clef", _tag("sign", sign), _tag("line", line), change))
    if long_rest:
        attributes.append(_tag("measure-style", _tag("multiple-rest", long_rest)))
    if len(attributes):
        yield attributes
    if index in chart.tempos:
        yield _tempo(chart.tempos[index], measure)
    if index in chart.sections:
        yield _direction(_tag("rehearsal", chart.sections[index], enclosure="rectangle"))


def _direction(mark: Element, more: Element | None = None) -> Element:
    return _tag("direction", _tag("direction-type", mark), more, placement="above")


def _tempo(quarters: int, measure: Measure) -> Element:
    beat = Figure(0, written_beat(measure.metre), None)
    beat = beat if beat.undotted == QUARTER else Figure(0, QUARTER, None)
    dot = _tag("beat-unit-dot") if beat.value != beat.undotted else None
    pace = _tag("per-minute", round(quarters * QUARTER / beat.value))
    mark = _tag("metronome", _tag("beat-unit", PLAIN_VALUES[beat.undotted]), dot, pace)
    return _direction(mark, _tag("sound", tempo=quarters))


def _bracket(end: str, offset: int = 0) -> Element:
    line = _tag("bracket", type=end, number=1, line_end="down", line_type="solid", color=BRACKET_COLOUR)
    return _direction(line, _tag("offset", offset) if offset else None)


def _harmony(chord: ChordSymbol | None, offset: int) -> Element:
    later = _tag("offset", offset) if offset else None
    if chord is None:
        root = _tag("root", _tag("root-step", "C", text=""))
        return _tag("harmony", root, _tag("kind", "none", text="N.C."), later)
    degrees = [
        _tag(
            "degree",
            _tag("degree-value", number),
            _tag("degree-alter", alter),
            _tag("degree-type", "alter" if number == 5 else "add"),
        )
        for number, alter in chord.degrees
    ]
    kind = _tag("kind", chord.kind, text=KINDS[chord.kind][0].replace("b", "♭"))
    bass = _chord_note("bass", chord.bass) if chord.bass else None
    return _tag("harmony", _chord_note("root", chord.root), kind, bass, *degrees, later)


def _chord_note(role: str, name: str) -> Element:
    letter, alter = split_name(name)
    return _tag(role, _tag(f"{role}-step", letter), _tag(f"{role}-alter", alter) if alter else None)


def _note(chart: Chart, figure: Figure, accidental: str | None, fills_measure: bool) -> Element:
    duration = _tag("duration", figure.end - figure.start)
    if fills_measure:
        return _tag("note", _tag("rest", measure="yes"), duration, _tag("voice", 1))
    sound, syllable = _tag("rest"), None
    if figure.note is not None:
        letter, alter, octave = chart.spellings[figure.note]
        sound = _tag(
            "pitch", _tag("step", letter), _tag("alter", alter) if alter else None, _tag("octave", max(octave, 0))
        )
        syllable = None if figure.tied_from else chart.syllables[figure.note]
    ties = ["stop"] * figure.tied_from + ["start"] * figure.tied_on
    notations = [_tag("tied", type=end) for end in ties]
    if figure.triplet and figure.start == figure.triplet.start:
        notations.append(_tag("tuplet", type="start", bracket="no" if len(figure.beams) else "yes"))
    if figure.triplet and figure.end == figure.triplet.stop:
        notations.append(_tag("tuplet", type="stop"))
    return _tag(
        "note",
        sound,
        duration,
        *(_tag("tie", type=end) for end in ties),
        _tag("voice", 1),
        _tag("type", PLAIN_VALUES[figure.undotted]),
        _tag("dot") if figure.value != figure.undotted else None,
        _tag("accidental", accidental) if accidental else None,
        _tag("time-modification", _tag("actual-notes", 3), _tag("normal-notes", 2)) if figure.triplet else None,
        *(_tag("beam", beam, number=level) for level, beam in enumerate(figure.beams, 1)),
        _tag("notations", *notations) if notations else None,
        _tag("lyric", _tag("syllabic", syllable.place), _tag("text", syllable.text), number=1) if syllable else None,
    )
