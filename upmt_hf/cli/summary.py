"""What `upmt transfer` says of a result: what one will hear, or a JSON record."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from upmt_hf.cli.report import choice

if TYPE_CHECKING:
    from upmt_hf.result import Result


def lines(result: "Result", written: list[Path]) -> list[str]:
    """The files, what one will hear in them, which melody was taken, and any notices."""
    said = [*result.summary, f"Rewrote the {choice(result.source)}.", *result.notices]
    return [f"{result.source.song.name} -> {', '.join(map(str, written))}", *(f"  {line}" for line in said)]


def record(result: "Result", written: list[Path]) -> dict[str, Any]:
    """The same and the scores. Parts and hooks count from 1, as `upmt inspect` shows them."""
    paths = dict(enumerate(result.profile.paths))
    names = [path.name if (path := paths.get(n)) else f"favorite {n + 1}" for n in range(len(result.favorites))]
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
    return {
        "input": result.source.song.name,
        "output": str(written[0]),
        "track": result.source.melody.part + 1,
        "summary": result.summary,
        "lines": [{"bars": line.bars, "role": line.role, "source": line.source} for line in result.lines],
        "changes": [asdict(change) | {"part": change.part + 1} for change in result.changes],
        "metrics": result.metrics,
        "metrics_before": result.metrics_before,
        "quotes": quotes,
        "notices": result.notices,
    }
