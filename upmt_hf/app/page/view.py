"""From a visit to HTML. The templates escape every value, so a visitor's text stays text."""

from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np

from upmt_hf import demo
from upmt_hf.app import limits
from upmt_hf.app.page import wording
from upmt_hf.app.state import Entry
from upmt_hf.app.visit import Take, Visit
from upmt_hf.errors import UPMTError
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.lead import Lead
from upmt_hf.music.structure.hooks import bar_span
from upmt_hf.render.audio import Audio
from upmt_hf.summary import bars_named
from upmt_hf.theory.metre import STEPS

_NARROWEST_DRAWING = 10  # semitones
_SHORTEST_DASH = STEPS // 2  # staccato would vanish


@dataclass(frozen=True)
class Drawing:
    """Some notes as a small piano roll: an SVG view box, and paths for them and for the notes that they replace."""

    box: str
    notes: str
    replaced: str = ""


@dataclass(frozen=True)
class Card:
    """One line of a take. `start` and `end` are quarter notes, and `section` names one that begins here."""

    role: str
    label: str
    bars: str
    start: float
    end: float
    section: str
    words: str
    drawing: Drawing


def shell() -> str:
    """The page before it has a visit."""
    return _TEMPLATES.get_template("shell.html").render()


def desk(visit: Visit, name: str) -> str:
    """All that depends on a visit, which has that name."""
    choices = visit.state.choices
    values = {"visit": visit, "base": f"visits/{name}", "choices": choices, "settings": choices.settings}
    return _TEMPLATES.get_template("desk.html").render(values, take=visit.take)


def metrics(take: Take) -> str:
    """The paper's metrics of a take, as a table."""
    return _TEMPLATES.get_template("metrics.html").render(result=take.result)


def heard(entry: Entry) -> tuple[Analysis | None, str]:
    """What was found in a song, or why nothing was."""
    try:
        return entry.analysis, ""
    except UPMTError as error:
        return None, wording.plain(str(error))


def cards(take: Take) -> list[Card]:
    """The lines of a take."""
    result = take.result
    lead, original, words = result.output.lead, result.source.lead.transposed(result.shift), result.output.words
    sections = {notes.start: section for section, notes in zip(lead.sections, lead.section_notes, strict=True)}
    found = []
    for line in result.lines:
        notes = lead[line.notes.start : line.notes.stop]
        start, end = notes.onsets[0], notes.onsets[-1] + notes.durations[-1]
        replaced = original[(original.onsets >= start) & (original.onsets < end) & (line.role != "keep")]
        card = Card(
            role=line.role,
            label=wording.role(line, result.titles),
            bars=bars_named([line.bars]),
            start=round(float(start) / STEPS, 3),
            end=round(float(end) / STEPS, 3),
            section=wording.section(sections.get(line.notes.start)),
            words=wording.sung(words[line.notes.start : line.notes.stop]),
            drawing=drawing(notes, replaced),
        )
        found.append(card)
    return found


def drawing(notes: Lead, replaced: Lead | None = None) -> Drawing:
    """A few notes, over those that they replace."""
    layers = [notes, replaced] if replaced else [notes]
    pitches = np.concatenate([layer.pitches for layer in layers])
    height = max(np.ptp(pitches), _NARROWEST_DRAWING)
    top = (pitches.max() + pitches.min() + height) / 2
    width = notes.onsets[-1] + max(notes.durations[-1], _SHORTEST_DASH) - notes.onsets[0]

    def path(layer: Lead) -> str:
        lengths = np.maximum(layer.durations, np.minimum(layer.gaps, _SHORTEST_DASH)) - 0.8  # parts repeated notes
        dashes = np.column_stack([layer.onsets - notes.onsets[0], top - layer.pitches, lengths])
        return "".join(f"M{x:g} {y:g}h{length:g}" for x, y, length in dashes.tolist())

    return Drawing(f"0 -1 {width} {height + 2}", *map(path, layers))


def clock(analysis: Analysis, audio: Audio) -> dict[str, list[float]]:
    """Moments of a song in quarter notes and in its sound's seconds, by which a position carries over to another."""
    quarters = analysis.lead.onsets / STEPS
    last = analysis.grid.quarters(analysis.song.notes["end"].max(keepdims=True))
    quarters = np.unique([0, *quarters, *last])
    seconds = audio.moment(analysis.song.seconds(analysis.grid.ticks(quarters)))
    return {"quarters": quarters.round(3).tolist(), "seconds": seconds.round(3).tolist()}


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_HELPERS: list[Any] = [bar_span, bars_named, cards, clock, drawing, heard]
_TEMPLATES.globals |= {helper.__name__: helper for helper in _HELPERS}
_TEMPLATES.globals |= {"limits": limits, "wording": wording, "catalogue": demo.CATALOGUE.values()}
