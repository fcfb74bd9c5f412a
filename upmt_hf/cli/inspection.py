"""What `upmt inspect` prints."""

from typing import Any

import numpy as np

from upmt_hf.cli.console import as_json, say, table
from upmt_hf.cli.report import bars_named, part_name, span
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.lead import Lead
from upmt_hf.music.structure.hooks import Hook, bar_span, find_hooks
from upmt_hf.theory.keys import key_name, pitch_name


def _hook_record(lead: Lead, hook: Hook) -> dict[str, Any]:
    notes = " ".join(map(pitch_name, lead.pitches[hook.notes].tolist()))
    return {"bars": bar_span(lead, hook.notes), "times": len(hook.places), "notes": notes}


def inspection(song: Analysis, *, json: bool) -> None:
    """A song's parts, melody, key, metre and hooks."""
    lead, chosen, notes = song.lead, song.melody, song.song.notes
    by_part = np.split(notes["pitch"][np.argsort(notes["part"])], np.cumsum(np.bincount(notes["part"]))[:-1])
    parts = [
        {"part": number, "name": part.name, "track": part.track + 1, "channel": part.channel + 1}
        | {"program": part.program + 1, "notes": len(pitches)}
        | {"range": "drums" if part.is_drum else f"{pitch_name(pitches.min())}-{pitch_name(pitches.max())}"}
        for number, (part, pitches) in enumerate(zip(song.song.parts, by_part, strict=True), 1)
    ]
    changes = np.flatnonzero(np.diff(lead.keys)) + 1
    key_changes = [{"bar": int(lead.bar_numbers[note]), "key": key_name(lead.keys[note])} for note in changes]
    metres = list(dict.fromkeys("{}/{}".format(*metre) for metre in lead.bars.metres[lead.bars.index(lead.onsets)]))
    hooks = [_hook_record(lead, hook) for hook in find_hooks(lead)]
    bars = bar_span(lead, range(len(lead)))
    if json:
        runner_up = None if chosen.runner_up is None else chosen.runner_up + 1
        choice = {"part": chosen.part + 1, "reason": chosen.reason, "runner_up": runner_up, "certain": chosen.certain}
        return as_json(
            {"parts": parts, "melody": choice | {"notes": len(lead), "bars": bars}, "key": key_name(lead.key)}
            | {"key_certain": song.key_certain, "key_changes": key_changes, "metres": metres}
            | {"beat_estimated": song.grid.estimated, "hooks": hooks}
        )
    table(list(parts[0]), [list(part.values()) for part in parts])
    doubt = "" if chosen.certain else " (uncertain: --track overrides it)"
    say(f"Melody: {part_name(song, chosen.part)}, {len(lead)} notes in bars {span(bars)}{doubt}")
    say(f"  why: {chosen.reason}")
    if chosen.runner_up is not None:
        say(f"  runner-up: {part_name(song, chosen.runner_up)}")
    moves = "".join("; {key} from bar {bar}".format(**change) for change in key_changes)
    say(f"Key: {key_name(lead.key)}{'' if song.key_certain else ' (uncertain: --song-key overrides it)'}{moves}")
    guess = " (uncertain: the beat is estimated from the notes; --metre overrides it)" if song.grid.estimated else ""
    say(f"Metre: {', '.join(metres)}{guess}")
    for rank, hook in enumerate(hooks, 1):
        times = f"{hook['times']} times" if hook["times"] > 1 else "once"
        say(f"Hook {rank}: {bars_named([hook['bars']])}, heard {times}: {hook['notes']}")
    return None
