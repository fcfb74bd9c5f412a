"""Which lines repeat which, so that they can share a role and their new notes."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from upmt_hf.music.lead import Lead
from upmt_hf.theory.keys import key_shift
from upmt_hf.theory.metre import STEPS

MOST_ALIKE = 0.6  # of a line's notes, for it to be the same line
SHORTEST_OPENING = 4  # notes, for two lines to begin alike
_LEEWAY = STEPS // 2  # a singer may place a line's first or last note this much earlier or later
_RECENT_LEADERS = 8  # compared with each note, which keeps the work linear


@dataclass(frozen=True)
class Kin:
    """How a line repeats an earlier one.

    Attributes:
        leader: That line's index. It is no whole repeat itself.
        delay: Steps from the leader to this line.
        semitones: From the leader to this line: octaves, or a change of key.
        parting: The step at which this line goes its own way, or None if it repeats the leader to its end.
    """

    leader: int
    delay: int
    semitones: int
    parting: int | None


def find_kin(lead: Lead, twins: np.ndarray, lines: list[range]) -> list[Kin | None]:
    """For each line, the earlier one that it repeats, if any.

    Args:
        lead: The melody.
        twins: For each note, the earliest note that it repeats.
        lines: Some of its lines, in time order.
    """
    onsets, pitches, origins = lead.onsets.tolist(), lead.pitches.tolist(), twins.tolist()
    heard: dict[int, list[tuple[int, int]]] = defaultdict(list)  # by twin: the leaders' (index, note)
    found: list[Kin | None] = []
    for index, line in enumerate(lines):
        votes = Counter(
            (leader, onsets[note] - onsets[other], pitches[note] - pitches[other])
            for note in line
            for leader, other in heard[origins[note]][-_RECENT_LEADERS:]
        )
        likely = (_kin(lead, line, lines[vote[0]], *vote) for vote, _ in votes.most_common(3))
        found.append(kin := min(filter(None, likely), key=lambda kin: kin.parting is not None, default=None))
        if kin is None or kin.parting is not None:
            for note in line:
                heard[origins[note]].append((index, note))
    return found


def _kin(lead: Lead, line: range, other: range, leader: int, delay: int, semitones: int) -> Kin | None:
    if semitones % 12 and (key_shift(lead.keys[other[-1]], lead.keys[line[-1]]) - semitones) % 12:
        return None  # a sequence stands over other chords, so it is a line of its own
    own, theirs = _notes(lead, line, 0, 0), _notes(lead, other, delay, semitones)
    shared = [note in theirs for note in own]
    ends_alike = abs(own[-1][0] - theirs[-1][0]) <= _LEEWAY and own[-1][1] == theirs[-1][1]
    covered = theirs[0][0] <= own[0][0] + 2 * STEPS
    if ends_alike and covered and sum(shared) >= MOST_ALIKE * len(own):
        return Kin(leader, delay, semitones, None)
    if own[0] == theirs[0] and sum(shared) >= SHORTEST_OPENING:
        last_shared = max(onset for (onset, _), alike in zip(own, shared, strict=True) if alike)
        return Kin(leader, delay, semitones, last_shared + 1)
    return None


def _notes(lead: Lead, line: range, delay: int, semitones: int) -> list[tuple[int, int]]:
    own = slice(line.start, line.stop)
    return list(zip((lead.onsets[own] + delay).tolist(), (lead.pitches[own] + semitones).tolist(), strict=True))


def families(kin: list[Kin | None]) -> list[list[int]]:
    """The lines in groups that begin alike, each in time order."""
    groups: dict[int, list[int]] = defaultdict(list)
    eldest: list[int] = []
    for index, link in enumerate(kin):
        eldest.append(eldest[link.leader] if link else index)
        groups[eldest[-1]].append(index)
    return list(groups.values())
