"""Piano rolls of a transfer, with each line in the colour of its role (after the paper's Figure 9)."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import shorten
from typing import Protocol, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.patches import Patch

from upmt_hf.music.analysis import Analysis
from upmt_hf.music.lead import Bars, Lead
from upmt_hf.music.structure.hooks import Quote
from upmt_hf.theory.keys import pitch_name
from upmt_hf.theory.metre import STEPS

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
HOOK_COLOURS = ("#d55e00", "#009e73", "#cc79a7", "#e69f00")
WRITTEN_COLOUR = "#0072b2"
PASSAGE_COLOUR, MELODY_COLOUR, BACKING_COLOUR = "#9c8ad0", "#30343c", "#d3d7de"
_TEXT_COLOUR, _BAR_LINE_COLOUR, _FRAME_COLOUR = "#5c6370", "#e8eaee", "#cfd3da"

_ROW_BARS = 42
_MAX_ROWS = 4  # for each song; a longer song gets denser rows
_WIDTH, _LEFT, _RIGHT = 13.0, 0.65, 0.15  # inches, as are the heights below
_ROW, _NUMBERS, _GAP, _LEGEND_LINE = 1.1, 0.32, 0.06, 0.27
_LEGEND_COLUMNS, _LONGEST_TITLE = 4, 26  # characters
_MARGIN, _TITLE_LEFT = 0.15, -0.042  # inches above the legend, and widths of a row
_ROOM_BELOW, _ROOM_ABOVE = 9, 2  # semitones around the melody
_MOST_NUMBERS = 12  # of bars, in a row
_MELODY_HEIGHT, _BACKING_HEIGHT = 1.25, 0.7  # semitones
_BAND_PITCH, _BAND_HEIGHT, _BAND_OPACITY = 64, 160, 0.13  # a band behind a quote covers every pitch
_NOTE_GAP = 1 / 1500  # of a row


class Line(Protocol):
    """What the picture needs of a result's line."""

    @property
    def role(self) -> str: ...

    @property
    def notes(self) -> range: ...


@dataclass(frozen=True)
class _Roll:
    """One song, ready to draw. Boxes are rows of (start, end, pitch), with time in bars."""

    title: str
    melody: np.ndarray
    backing: np.ndarray
    marks: list[tuple[range, str]]

    @classmethod
    def of(cls, title: str, song: Analysis | Lead, marks: list[tuple[range, str]]) -> Self:
        lead = song if isinstance(song, Lead) else song.lead
        backing = np.empty((0, 3))
        if not isinstance(song, Lead):
            starts, ends, pitches = song.timed(song.backing)
            backing = _boxes(lead.bars, starts * STEPS, ends * STEPS, pitches)
        ends = lead.onsets + np.maximum(lead.durations, np.minimum(lead.gaps, STEPS // 2))  # staccato would vanish
        return cls(title, _boxes(lead.bars, lead.onsets, ends, lead.pitches), backing, marks)


def plot_transfer(
    source: Analysis,
    output: Analysis,
    favorites: list[Lead],
    quotes: Sequence[Quote],
    lines: Sequence[Line] = (),
    titles: Sequence[str] = (),
) -> Figure:
    """Draw each favorite, then the song before and after, wrapped into rows like a score.

    Args:
        source: The song before.
        output: The song after.
        favorites: Their melodies.
        quotes: A hook has one colour, in its favorite and in the output.
        lines: The output's. Those that the model wrote have another colour, and the kept ones stay dark.
        titles: What the legend calls the favorites.
    """
    hooks = sorted({(quote.hook, quote.favorite) for quote in quotes if quote.hook is not None})
    palette = {hook: HOOK_COLOURS[i % len(HOOK_COLOURS)] for i, hook in enumerate(hooks)}
    # Hooks come last, and the best last of all, so that they paint over passages that share their notes.
    ordered = sorted(quotes, key=lambda quote: -math.inf if quote.hook is None else -quote.hook)
    coloured = [(q, PASSAGE_COLOUR if q.hook is None else palette[q.hook, q.favorite]) for q in ordered]
    names = ["Favorite"] if len(favorites) == 1 else [f"Favorite {i + 1}" for i in range(len(favorites))]

    groups = [
        [_Roll.of(name, lead, [(quote.source_notes, colour) for quote, colour in coloured if quote.favorite == i])]
        for i, (name, lead) in enumerate(zip(names, favorites, strict=True))
    ]
    written = [(line.notes, WRITTEN_COLOUR) for line in lines if line.role == "write"]
    after = _Roll.of("After", output, written + [(quote.notes, colour) for quote, colour in coloured])
    groups.append([_Roll.of("Before", source, []), after])

    called = [_drawable(title) or name for title, name in zip(titles or names, names, strict=True)]
    legend = [(f"{called[favorite]}, hook {rank + 1}", colour) for (rank, favorite), colour in palette.items()]
    if any(quote.hook is None for quote in quotes):
        legend.append(("Other quoted passages", PASSAGE_COLOUR))
    if written:
        legend.append(("Written by the model", WRITTEN_COLOUR))
    melody = "Kept as it was" if any(line.role == "keep" for line in lines) else "Melody"
    return _page(groups, [*legend, (melody, MELODY_COLOUR), ("Accompaniment", BACKING_COLOUR)])


def plot_song(song: Analysis) -> Figure:
    """Draw one song's melody over its accompaniment."""
    return _page([[_Roll.of("Song", song, [])]], [("Melody", MELODY_COLOUR), ("Accompaniment", BACKING_COLOUR)])


def png(figure: Figure) -> bytes:
    """The figure as a PNG file."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", pil_kwargs={"compress_level": 3})
    return buffer.getvalue()


def _drawable(title: str) -> str:
    """A title that fits the legend and is no formula, or nothing if the font lacks one of its letters."""
    letters = get_font(findfont(FontProperties())).get_charmap()
    if not all(ord(letter) in letters for letter in title):
        return ""
    return shorten(title, _LONGEST_TITLE, placeholder="").lstrip("_").replace("$", r"\$")


def _boxes(bars: Bars, starts: np.ndarray, ends: np.ndarray, pitches: np.ndarray) -> np.ndarray:
    count, unit = bars.metres[-1]
    lines = np.append(bars.starts, bars.starts[-1] + 4 * STEPS * count / unit)
    return np.column_stack([*np.interp([starts, ends], lines, np.arange(len(lines)) + bars.first), pitches])


def _rows(rolls: list[_Roll]) -> list[range]:
    """The bars of each row: the stretch that has melody, cut evenly at an even number of bars."""
    melody = np.concatenate([roll.melody for roll in rolls])
    first, stop = int(melody[:, 0].min()), math.ceil(melody[:, 1].max())
    count = max(stop - first, 1)
    rows = min(math.ceil(count / _ROW_BARS), _MAX_ROWS)
    width = count if rows == 1 else 2 * math.ceil(count / rows / 2)
    return [range(start, start + width) for start in range(first, first + count, width)]


def _page(groups: list[list[_Roll]], legend: list[tuple[str, str]]) -> Figure:
    """Stack the rows. The rolls of a group share bars and pitches, one above the other."""
    systems = [(rolls, bars) for rolls in groups for bars in _rows(rolls)]
    top = _MARGIN + _LEGEND_LINE * math.ceil(len(legend) / _LEGEND_COLUMNS)
    height = top + sum(len(rolls) * (_ROW + _GAP) + _NUMBERS for rolls, _ in systems)
    figure = Figure(figsize=(_WIDTH, height), dpi=120, facecolor="white")
    handles = [Patch(color=colour, label=label) for label, colour in legend]
    figure.legend(handles=handles, loc="upper left", ncols=_LEGEND_COLUMNS, frameon=False, fontsize=11)
    for rolls, bars in systems:
        pitches = np.concatenate([roll.melody[:, 2] for roll in rolls])
        low, high = int(pitches.min()) - _ROOM_BELOW, int(pitches.max()) + _ROOM_ABOVE
        for roll in rolls:
            top += _ROW + _GAP
            axes = figure.add_axes((_LEFT / _WIDTH, 1 - top / height, 1 - (_LEFT + _RIGHT) / _WIDTH, _ROW / height))
            _frame(axes, roll.title, bars, low, high, numbered=roll is rolls[-1])
            _draw(axes, roll, bars)
        top += _NUMBERS
    return figure


def _frame(axes: Axes, title: str, bars: range, low: int, high: int, *, numbered: bool) -> None:
    every = 2 ** max(math.ceil(math.log2(len(bars) / _MOST_NUMBERS)), 0)
    lines = [bar for bar in bars if (bar - 1) % every == 0]
    octaves = [pitch for pitch in range(low, high) if pitch % 12 == 0]
    axes.set_xticks(lines if numbered else [], map(str, lines if numbered else []))
    axes.set_yticks(octaves, map(pitch_name, octaves))
    axes.vlines(lines, low, high, colors=_BAR_LINE_COLOUR, linewidths=0.7, zorder=0)
    axes.set(xlim=(bars.start, bars.stop), ylim=(low, high))
    axes.text(_TITLE_LEFT, 0.5, title, transform=axes.transAxes, rotation=90, va="center", fontsize=11, weight="bold")
    axes.tick_params(length=0, labelsize=9, colors=_TEXT_COLOUR)
    axes.spines[:].set_color(_FRAME_COLOUR)


def _draw(axes: Axes, roll: _Roll, bars: range) -> None:
    colours = np.tile(to_rgba(MELODY_COLOUR), (len(roll.melody), 1))
    bands, tints = [], []
    for notes, colour in roll.marks:
        colours[notes.start : notes.stop] = to_rgba(colour)
        if colour != PASSAGE_COLOUR and len(quoted := roll.melody[notes.start : notes.stop]):
            bands.append((quoted[0, 0], quoted[-1, 1], _BAND_PITCH))
            tints.append(colour)
    # One band for each place, however often it is quoted.
    places, first = np.unique(np.reshape(bands, (-1, 3)), axis=0, return_index=True)
    _fill(axes, places, to_rgba_array(tints, alpha=_BAND_OPACITY)[first], bars, _BAND_HEIGHT)
    _fill(axes, roll.backing, np.tile(to_rgba(BACKING_COLOUR), (len(roll.backing), 1)), bars, _BACKING_HEIGHT)
    _fill(axes, roll.melody, colours, bars, _MELODY_HEIGHT, gap=_NOTE_GAP * len(bars))


def _fill(axes: Axes, boxes: np.ndarray, colours: np.ndarray, bars: range, thickness: float, gap: float = 0) -> None:
    """Draw the boxes that show in these bars. `gap`, in bars, parts repeated notes."""
    shown = (boxes[:, 1] > bars.start) & (boxes[:, 0] < bars.stop)
    start, end, pitch = boxes[shown].T
    end = np.maximum(end - gap, start + gap)
    low, high = pitch - thickness / 2, pitch + thickness / 2
    corners = np.array([[start, low], [end, low], [end, high], [start, high]]).transpose(2, 0, 1)
    axes.add_collection(PolyCollection(list(corners), facecolors=colours[shown], linewidths=0), autolim=False)
