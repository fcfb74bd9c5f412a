"""What the commands say of profiles, melodies and scores."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from upmt_hf.cli.console import as_json, say, table
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.structure.hooks import Quote, bar_span, find_hooks
from upmt_hf.theory.keys import key_name

if TYPE_CHECKING:
    from upmt_hf.result import Result

MOST_QUOTE_LINES = 6
MEANINGS = {
    **{f"ps{length}": f"runs of {length + 1} notes that are in the favorite" for length in (2, 3, 4, 5)},
    "quoted": "notes in a passage that the favorite repeats",
    "d_p": "pitch classes shared with the favorite",
    "d_n": "pitches shared with the favorite",
    "d_d": "note lengths shared with the favorite",
    "d_ioi": "onset gaps shared with the favorite",
    "clash": "melody time that rubs against the accompaniment",
    "off_key": "notes outside the local key",
    "form": "repeats that still repeat",
    "contour": "steps in the input's direction",
    "changed": "notes with a new pitch",
}


def span(bars: tuple[int, int]) -> str:
    return str(bars[0]) if bars[0] == bars[1] else "{}-{}".format(*bars)


def bars_named(spans: list[tuple[int, int]]) -> str:
    return ("bar " if len(set(sum(spans, ()))) == 1 else "bars ") + ", ".join(map(span, spans))


def part_name(song: Analysis, index: int) -> str:
    name = song.song.parts[index].name
    return f"part {index + 1}" + (f" ({name})" if name else "")


def _choice(song: Analysis) -> str:
    doubt = "" if song.melody.certain else "; uncertain, so check it with `upmt inspect`"
    return f"melody: {part_name(song, song.melody.part)}, {len(song.lead)} notes, {key_name(song.lead.key)}{doubt}"


def profile(favorites: list[Analysis], folder: Path) -> None:
    """What was learned."""
    for song in favorites:
        hooks = bars_named([bar_span(song.lead, hook.notes) for hook in find_hooks(song.lead)])
        say(f"{song.song.name}: {_choice(song)}; hooks in {hooks}")
    say(f"Wrote {folder}")


def melody(song: Analysis, path: Path) -> list[str]:
    """Which melody was written."""
    return [f"{song.song.name} -> {path}: {_choice(song)}", *(f"  {notice}" for notice in song.song.notices)]


def transfer(result: "Result", written: list[Path], favorites: list[Path]) -> tuple[list[str], dict[str, Any]]:
    """A result as a summary, and as a JSON record."""
    names = [path.name for path in favorites] or [f"favorite {n}" for n in range(1, len(result.favorites) + 1)]
    after, before = result.metrics, result.metrics_before
    lines = [f"{result.source.song.name} -> {', '.join(map(str, written))}", f"  {_choice(result.source)}"]
    for label, name in (("like the favorite", "ps4"), ("clashes with the accompaniment", "clash")):
        lines.append(f"  {label}: {after[name]:.0%} (was {before[name]:.0%})")
    lines += [f"  {line}" for line in [*_quote_lines(result.quotes, names), *result.notices]]
    quotes = [
        {
            "favorite": names[quote.favorite],
            "hook": None if quote.hook is None else quote.hook + 1,
            "source_bars": quote.source_bars,
            "bars": quote.bars,
            "in_rhythm": quote.in_rhythm,
        }
        for quote in result.quotes
    ]
    record = {"input": result.source.song.name, "output": str(written[0]), "track": result.source.melody.part + 1}
    return lines, record | {"metrics": after, "metrics_before": before, "quotes": quotes, "notices": result.notices}


def _quote_lines(quotes: list[Quote], names: list[str]) -> list[str]:
    places: dict[str, list[tuple[int, int]]] = {}
    for quote in sorted(quotes, key=lambda quote: (quote.hook is None, quote.hook, quote.favorite)):
        hook = "" if quote.hook is None else f"hook {quote.hook + 1}, "
        source = f"{hook}{bars_named([quote.source_bars])} of {names[quote.favorite]}"
        places.setdefault(source, []).append(quote.bars)
    lines = [f"{source} -> {bars_named(bars)}" for source, bars in places.items()]
    more = len(lines) - MOST_QUOTE_LINES
    return lines if more < 2 else [*lines[:MOST_QUOTE_LINES], f"and {more} more passages, which --json lists"]


def evaluation(after: dict[str, float], before: dict[str, float], by_bar: dict[str, float], *, json: bool) -> None:
    """Every measure, for the output and for the input as it was."""
    if json:
        as_json(after | {"input": before, "by_bar_against_input": by_bar})
    else:
        rows = [[name, f"{before[name]:.2f}", f"{after[name]:.2f}", MEANINGS[name]] for name in after]
        table(["measure", "input", "output", "share of"], rows)
