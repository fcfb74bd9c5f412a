"""What one will hear in a result, in plain words."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from upmt_hf.editing.changes import Change
from upmt_hf.generation.passage import Role

MOST_SPANS = 6  # named in one sentence

BarSpan = tuple[int, int]


@dataclass(frozen=True)
class Line:
    """A line of a result: what is sung in one breath.

    Attributes:
        bars: Its first and last bar.
        role: "quote" is a hook of a favorite, "keep" is the input's own line, and "write" is the model's.
        source: For a quote, what it is, such as "Ode to Joy's first line".
        notes: Its notes in the output's melody.
        favorite: For a quote, which of the profile's favorites, from 0.
        hook: For a quote, its rank among that favorite's hooks, from 0.
    """

    bars: BarSpan
    role: Role
    source: str | None
    notes: range
    favorite: int | None = None
    hook: int | None = None


def what_one_hears(lines: Sequence[Line], changes: Sequence[Change], events: Sequence[str]) -> list[str]:
    """A sentence for each hook, for the kept and the written lines, and for each other part that changed."""
    quoted: dict[str | None, list[BarSpan]] = defaultdict(list)
    for line in sorted((line for line in lines if line.role == "quote"), key=lambda line: line.hook or 0):
        quoted[line.source].append(line.bars)
    sentences = [f"{source} comes at {bars_named(spans)}." for source, spans in quoted.items()]
    kept, written = (_runs(lines, role) for role in ("keep", "write"))
    if kept:
        sentences.append(f"The song keeps its own tune in {bars_named(kept)}.")
    if written:
        news = "lines" if {"pitch", "position"} <= set(events) else listed([_NEW[event] for event in events])
        sentences.append(f"New {news} in the favorite's manner fill {bars_named(written)}.")
    for change in changes:
        if change.kind != "melody":
            does = "follows the new melody" if change.kind == "doubling" else "makes way for the new melody"
            sentences.append(f"{change.name or f'Part {change.part + 1}'} {does} in {bars_named(change.bars)}.")
    return sentences


_NEW = {"pitch": "pitches", "duration": "note lengths", "position": "rhythms"}


def _runs(lines: Sequence[Line], role: Role) -> list[BarSpan]:
    """The bars of neighbouring lines that have one role."""
    runs: list[BarSpan] = []
    for before, line in zip([None, *lines], lines, strict=False):
        if line.role == role:
            goes_on = before is not None and before.role == role
            runs.append((runs.pop()[0] if goes_on else line.bars[0], line.bars[1]))
    return runs


def bars_named(spans: Sequence[BarSpan]) -> str:
    """Such as "bar 3" or "bars 1-4 and 9-12"."""
    names = [str(first) if first == last else f"{first}-{last}" for first, last in spans]
    if len(names) > MOST_SPANS + 1:
        names[MOST_SPANS:] = [f"{len(names) - MOST_SPANS} more places"]
    return f"{'bar' if len(names) == 1 and names[0].isdigit() else 'bars'} {listed(names)}"


def listed(words: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
