"""What the commands say of profiles, melodies, results and scores."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from upmt_hf.cli.console import as_json, say, table
from upmt_hf.formats.packaged import Entry
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.metrics import PATTERN_LENGTHS
from upmt_hf.music.structure.hooks import bar_span, find_hooks
from upmt_hf.summary import bars_named
from upmt_hf.theory.keys import key_name

if TYPE_CHECKING:
    from upmt_hf.result import Result

MEANINGS = {
    **{f"ps{length}": f"runs of {length + 1} notes that are in the favorite" for length in PATTERN_LENGTHS},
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
    """Such as "3" or "9-12"."""
    return str(bars[0]) if bars[0] == bars[1] else "{}-{}".format(*bars)


def part_name(song: Analysis, index: int) -> str:
    """A part as `upmt inspect` numbers it, with its name."""
    name = song.song.parts[index].name
    return f"part {index + 1}" + (f" ({name})" if name else "")


def _choice(song: Analysis) -> str:
    """Which melody was taken."""
    doubt = "" if song.melody.certain else "; uncertain, so check it with `upmt inspect`"
    return f"melody: {part_name(song, song.melody.part)}, {len(song.lead)} notes, {key_name(song.lead.key)}{doubt}"


def profile(favorites: list[Analysis], folder: Path) -> None:
    """What was learned."""
    for song in favorites:
        hooks = bars_named([bar_span(song.lead, hook.notes) for hook in find_hooks(song.lead)])
        say(f"{song.song.name}: {_choice(song)}; hooks in {hooks}")
    notices(favorites)
    say(f"Wrote {folder}")


def notices(favorites: list[Analysis]) -> None:
    """What the user should know about how the favorites were read."""
    for song in favorites:
        for notice in song.song.notices:
            say(f"{song.song.name}: {notice}")


def catalogue(songs: Iterable[Entry], *, json: bool) -> None:
    """The packaged songs."""
    if json:
        as_json([song._asdict() | {"path": str(song.path)} for song in songs])
    else:
        table(["name", "calm", "origin"], [[song.name, "calm" * song.calm, song.origin] for song in songs])


def melody(song: Analysis, path: Path) -> list[str]:
    """Which melody was written."""
    return [f"{song.song.name} -> {path}: {_choice(song)}", *(f"  {notice}" for notice in song.song.notices)]


def transfer(result: "Result", written: list[Path]) -> list[str]:
    """The files, what one will hear in them, which melody was taken, and any notices."""
    said = [*result.summary, f"Rewrote the {_choice(result.source)}.", *result.notices]
    return [f"{result.source.song.name} -> {', '.join(map(str, written))}", *(f"  {line}" for line in said)]


def transfer_record(result: "Result", written: list[Path]) -> dict[str, Any]:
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


def evaluation(after: dict[str, float], before: dict[str, float], by_bar: dict[str, float], *, json: bool) -> None:
    """Every measure, for the output and for the input as it was."""
    if json:
        as_json(after | {"input": before, "by_bar_against_input": by_bar})
    else:
        rows = [[name, f"{before[name]:.2f}", f"{after[name]:.2f}", MEANINGS[name]] for name in after]
        table(["measure", "input", "output", "share of"], rows)
