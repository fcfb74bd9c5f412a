"""The page's longer texts. Whatever comes from a visitor or their files is escaped here before it becomes HTML."""

from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

from upmt_hf.app import limits
from upmt_hf.formats.song import Song
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.lead import Lead
from upmt_hf.music.structure.hooks import bar_span, find_hooks
from upmt_hf.render.audio import MAX_SECONDS
from upmt_hf.result import Result
from upmt_hf.theory.keys import key_name

HEADER = """
<h1>Make any song echo your favorite</h1>
<p>Give it a song you love and another song, as MIDI files. The second keeps its accompaniment and gets a new melody
that quotes the first. No files at hand? Two examples are ready: just press <b>Rewrite the melody</b>.</p>
"""
PROFILE = (
    "A profile is what was learned from your favorites, and it contains their tunes. "
    "Keep it to use later, here or with `upmt transfer --profile`."
)
TOKEN = "For private profiles and for pushing. It is used for that one request and is not kept."
FOOTER = (
    f"<p class='aside'>Files and profiles are deleted after {limits.IDLE_SECONDS // 60} idle minutes. "
    "Other visitors never see them.</p>"
)
CUT_SHORT = f"The player stops after {MAX_SECONDS // 60} minutes. The MIDI file is whole."

# Title, meaning, metric, and whether less of the metric is more of the score.
_SCORES = (
    ("Like the favorite", "five-note figures are also in the favorite", "ps4", False),
    ("Fits the accompaniment", "time, the melody is free of clashes", "clash", True),
    ("Original shape kept", "steps rise and fall as they did", "contour", False),
    ("Original notes kept", "melody notes are unchanged", "changed", True),
)
_PAPER_METRICS = {f"ps{p}": f"PS, p = {p}: runs of {p} intervals found in the favorite" for p in range(2, 6)} | {
    "d_p": "D<sub>P</sub>: overlap of pitch classes with the favorite",
    "d_n": "D<sub>N</sub>: overlap of notes",
    "d_d": "D<sub>D</sub>: overlap of note lengths",
    "d_ioi": "D<sub>IOI</sub>: overlap of gaps between notes",
}


def lines(texts: Iterable[str], kind: str = "aside") -> str:
    """Plain texts as paragraphs of a style sheet class."""
    return "".join(f"<p class='{kind}'>{escape(text)}</p>" for text in texts)


def part_choices(song: Song, found: int | None) -> list[tuple[str, int]]:
    """Labels and numbers of the parts that could be the melody, after 0 for the one that was `found`."""
    counts = np.bincount(song.notes["part"])
    names = [f"Part {i + 1}" + (f": {part.name[:40]}" if part.name else "") for i, part in enumerate(song.parts)]
    pitched = [i for i, part in enumerate(song.parts[: limits.PARTS]) if not part.is_drum]
    automatic = "Automatic" if found is None else f"{names[found]} (automatic)"
    return [(automatic, 0), *((f"{names[i]} ({counts[i]:,} notes)", i + 1) for i in pitched)]


def about_song(analysis: Analysis) -> str:
    """Plain text: a song's key and length, and any doubt about its melody."""
    doubt = "" if analysis.melody.certain else " The melody was a close call: listen to it, or choose another part."
    return f"{analysis.song.name}: {_about_tune(analysis.lead)}{doubt}"


def about_hooks(lead: Lead) -> str:
    """Plain text: where the hooks are, best first."""
    return f"Hooks in bars {', '.join(_span(bar_span(lead, hook.notes)) for hook in find_hooks(lead))}."


def about_profile(name: str, favorites: list[Lead]) -> list[str]:
    """Plain texts: what a loaded profile holds."""
    tunes = [f"Favorite {i + 1}: {_about_tune(lead)} {about_hooks(lead)}" for i, lead in enumerate(favorites)]
    return [f"The profile {name} is in use. Remove it, or choose a favorite, to go back.", *tunes]


def scores(result: Result) -> str:
    """The plain-word scores, before and after."""
    cards = []
    for title, meaning, metric, inverted in _SCORES:
        before, after = (1 - m[metric] if inverted else m[metric] for m in (result.metrics_before, result.metrics))
        cards.append(
            f"<div class='score'><h3>{title}</h3><p><span>{before:.0%} &rarr;</span> <b>{after:.0%}</b></p>"
            f"<div class='meter'><i style='width: {after:.0%}'></i></div><small>of the {meaning}</small></div>"
        )
    return f"<div class='scores'>{''.join(cards)}</div>"


def paper_metrics(result: Result) -> str:
    """The paper's metrics as a table."""
    before, after = result.metrics_before, result.metrics
    rows = [(label, f"{before[name]:.2f}", f"{after[name]:.2f}") for name, label in _PAPER_METRICS.items()]
    return _table(("Metric", "Before", "After"), rows)


def quotes(result: Result, names: Sequence[str]) -> str:
    """Each quotation and its source as a table. `names` are the favorites'."""
    rows = [
        (
            _span(quote.bars),
            f"{escape(names[quote.favorite])}, bars {_span(quote.source_bars)}",
            ("a passage" if quote.hook is None else f"hook {quote.hook + 1}") + ", in its own rhythm" * quote.in_rhythm,
        )
        for quote in result.quotes
    ]
    return _table(("Bars", "From", "What"), rows) if rows else lines(["No passage is quoted whole in this take."])


def pushed(url: str) -> str:
    """Where a profile now is."""
    return lines([f"Pushed to {url}"])


def _about_tune(lead: Lead) -> str:
    return f"{key_name(lead.key)}, with {len(lead):,} melody notes in bars {_span(bar_span(lead, range(len(lead))))}."


def _span(bars: tuple[int, int]) -> str:
    return "-".join(map(str, dict.fromkeys(bars)))


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    body = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    return f"<table class='facts'><tr>{''.join(f'<th>{head}</th>' for head in heads)}</tr>{body}</table>"
