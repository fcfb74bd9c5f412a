"""What `upmt inspect` prints."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from upmt_hf.cli.console import as_json, say, table
from upmt_hf.cli.report import part_name, span
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.lead import Lead, Section
from upmt_hf.music.structure.hooks import Hook, bar_span, find_hooks
from upmt_hf.music.time.clock import written_clock
from upmt_hf.music.words import joined
from upmt_hf.summary import bars_named
from upmt_hf.theory.keys import key_name, pitch_name
from upmt_hf.theory.metre import STEPS

Record = dict[str, Any]


def inspection(song: Analysis, *, json: bool) -> None:
    """A song's parts, melody, key, metre, form and hooks."""
    found = _record(song)
    if json:
        as_json(found)
        return
    table(list(found["parts"][0]), [list(part.values()) for part in found["parts"]])
    for line in (*_melody_lines(song), _key_line(found), _metre_line(found), f"Form: {', '.join(_form(song))}"):
        say(line)
    for rank, hook in enumerate(found["hooks"], 1):
        times = f"{hook['times']} times" if hook["times"] > 1 else "once"
        say(f"Hook {rank}: {bars_named([hook['bars']])}, heard {times}: {hook['notes']}")
        if hook["words"]:
            say(f'  "{hook["words"]}"')
    for notice in song.song.notices:
        say(notice)


def _record(song: Analysis) -> Record:
    lead, melody = song.lead, song.melody
    metres = lead.bars.metres[np.unique(lead.bars.index(lead.onsets))]
    return {
        "parts": _parts(song),
        "melody": {
            "part": melody.part + 1,
            "reason": melody.reason,
            "runner_up": None if melody.runner_up is None else melody.runner_up + 1,
            "certain": melody.certain,
            "notes": len(lead),
            "bars": bar_span(lead, range(len(lead))),
        },
        "key": key_name(lead.key),
        "key_certain": song.key_certain,
        "key_changes": _key_changes(lead),
        "metres": list(dict.fromkeys(f"{count}/{unit}" for count, unit in metres.tolist())),
        "beat_estimated": song.grid.estimated,
        "sections": [_section(song, section) for section in lead.sections],
        "hooks": [_hook(song, hook) for hook in find_hooks(lead)],
    }


def _parts(song: Analysis) -> list[Record]:
    notes = song.song.notes
    by_part = np.split(notes["pitch"][np.argsort(notes["part"])], np.cumsum(np.bincount(notes["part"]))[:-1])
    return [
        {
            "part": number,
            "name": part.name,
            "track": part.track + 1,
            "channel": part.channel + 1,
            "program": part.program + 1,
            "notes": len(pitches),
            "range": "drums" if part.is_drum else f"{pitch_name(pitches.min())}-{pitch_name(pitches.max())}",
        }
        for number, (part, pitches) in enumerate(zip(song.song.parts, by_part, strict=True), 1)
    ]


def _key_changes(lead: Lead) -> list[Record]:
    """Each key that differs from the one named before it, the first being the main key."""
    changes = np.flatnonzero(np.diff(lead.keys, prepend=lead.key))
    return [{"bar": int(lead.bar_numbers[note]), "key": key_name(lead.keys[note])} for note in changes]


def _section(song: Analysis, section: Section) -> Record:
    start, end = _file_quarters(song, song.grid.ticks(np.array([section.start, section.end]) / STEPS))
    return {"start": start, "end": end, "label": section.label, "chorus": section.chorus}


def _hook(song: Analysis, hook: Hook) -> Record:
    notes = slice(hook.notes.start, hook.notes.stop)
    return {
        "bars": bar_span(song.lead, hook.notes),
        "start": _file_quarters(song, song.melody.starts[notes])[0],
        "times": len(hook.places),
        "notes": " ".join(map(pitch_name, song.lead.pitches[notes].tolist(), song.lead.keys[notes].tolist())),
        "words": joined(song.words, hook.notes),
    }


def _file_quarters(song: Analysis, ticks: np.ndarray) -> list[float]:
    return written_clock(song.song).quarters(ticks).round(3).tolist()


def _melody_lines(song: Analysis) -> Iterator[str]:
    lead, melody = song.lead, song.melody
    doubt = "" if melody.certain else " (uncertain: --track overrides it)"
    bars = span(bar_span(lead, range(len(lead))))
    yield f"Melody: {part_name(song, melody.part)}, {len(lead)} notes in bars {bars}{doubt}"
    yield f"  why: {melody.reason}"
    if melody.runner_up is not None:
        yield f"  runner-up: {part_name(song, melody.runner_up)}"


def _key_line(found: Record) -> str:
    doubt = "" if found["key_certain"] else " (uncertain: --song-key overrides it)"
    changes = "".join(f"; {change['key']} from bar {change['bar']}" for change in found["key_changes"])
    return f"Key: {found['key']}{' for the most part' if changes else ''}{doubt}{changes}"


def _metre_line(found: Record) -> str:
    doubt = " (uncertain: the beat is estimated from the notes; --metre overrides it)"
    return f"Metre: {', '.join(found['metres'])}{doubt if found['beat_estimated'] else ''}"


def _form(song: Analysis) -> Iterator[str]:
    """Each section, and each stretch without the melody, with its bars."""
    bars, sections = song.lead.bars, song.lead.sections
    starts = song.grid.steps(song.song.notes["start"][[0, -1]])
    following, last_bar = bars.number(starts).tolist()
    following = max(following, 1)  # a pickup is no introduction
    for section in sections:
        first, stop = bars.number(np.array([section.start, section.end])).tolist()
        if following < first and (section is not sections[0] or starts[0] < song.lead.onsets[0]):
            yield f"{'intro' if section is sections[0] else 'interlude'} {span((following, first - 1))}"
        following = max(stop, first + 1)
        yield f"{section.label}{' (chorus)' if section.chorus else ''} {span((first, following - 1))}"
    if following <= last_bar:
        yield f"ending {span((following, last_bar))}"
