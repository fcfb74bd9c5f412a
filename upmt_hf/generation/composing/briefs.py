"""What the model is asked for each line to write. A line and its repeats are asked for once."""

from dataclasses import dataclass, field

import numpy as np

from upmt_hf.generation.passage import Passage
from upmt_hf.generation.planning.kinship import Kin, find_kin
from upmt_hf.generation.scope import Scope
from upmt_hf.model.line_tokens import Cues, model_shift

_SAME_HEIGHT = 2  # semitones, within which a line's own last note still suits it
_FREE_ENDINGS = 0.5  # the daring from which a line no longer has to end where the input's does


@dataclass(frozen=True)
class Appearance:
    """One place where a written line sounds.

    Attributes:
        passage: Its index in the plan.
        start: The step at which the line's first note falls there.
        shift: Semitones from the song's pitches there to the model's.
    """

    passage: int
    start: int
    shift: int


@dataclass(frozen=True, eq=False)
class Brief:
    """A line to write. It begins and ends when the input's line does.

    Attributes:
        own: The input's line.
        cues: What the model is told.
        ending: The last pitch in the model's key, if it is settled.
        appearances: The first is `own`.
        opens_like: Another brief's index, and the steps from the start for which the two are one line.
    """

    own: Passage
    cues: Cues
    ending: int | None
    appearances: list[Appearance] = field(default_factory=list)
    opens_like: tuple[int, int] | None = None

    @property
    def span(self) -> int:
        """Steps from the first onset to the last."""
        return int(self.own.onsets[-1] - self.own.onsets[0])


def make_briefs(scope: Scope, passages: list[Passage], to_write: list[int], height: float) -> list[Brief]:
    """Briefs for some of the passages, for a model that is at home around the pitch `height`."""
    shifts = model_shift(scope.lead, height - np.median(scope.heights) + np.median(scope.lead.pitches))
    briefs: list[Brief] = []
    rows: dict[int, int] = {}  # by place in `to_write`
    relations = find_kin(scope.lead, scope.twins, [passages[index].replaces for index in to_write])
    for place, (index, kin) in enumerate(zip(to_write, relations, strict=True)):
        onsets = passages[index].onsets
        if kin and _can_share(scope, kin, passages[index], leader := briefs[rows[kin.leader]]):
            first = leader.appearances[0]
            here = Appearance(index, first.start + kin.delay, first.shift - kin.semitones)
            if kin.parting is None:
                leader.appearances.append(here)
                continue
            opens_like = rows[kin.leader], kin.parting - here.start
        else:
            here, opens_like = Appearance(index, int(onsets[0]), int(shifts.at(onsets[len(onsets) // 2]))), None
        rows[place] = len(briefs)
        briefs.append(_brief(scope, passages, here, opens_like))
    return briefs


def _can_share(scope: Scope, kin: Kin, passage: Passage, leader: Brief) -> bool:
    """Not if a singer's range is too narrow for the line at both heights, or if only the repeat ends the song."""
    ends_elsewhere = passage.replaces.stop == len(scope.lead) and leader.ending is None
    return not ends_elsewhere and not (scope.options.range and abs(kin.semitones) > len(scope.compass) / 3)


def _brief(scope: Scope, passages: list[Passage], here: Appearance, opens_like: tuple[int, int] | None) -> Brief:
    own = passages[here.passage]
    height = float(scope.heights[own.replaces].mean())
    ending = _ending(scope, own, height)
    before = None
    if here.passage:
        earlier = passages[here.passage - 1]
        settled = earlier.role != "write"
        before = earlier.pitches[-1] if settled else _ending(scope, earlier, scope.heights[earlier.replaces].mean())
    cues = Cues.of(scope.lead, own.replaces, here.shift, height=height, before=before, ending=ending)
    return Brief(own, cues, None if ending is None else ending + here.shift, [here], opens_like)


def _ending(scope: Scope, own: Passage, height: float) -> int | None:
    """The input's own last note, which keeps its cadences and held notes, unless the line is to lie elsewhere."""
    rise = height - own.pitches.mean()
    pitches = own.pitches[-1] + 12 * (round(rise / 12) + np.array([0, -1, 1]))
    reachable = [int(pitch) for pitch in pitches if pitch in scope.compass]
    if own.replaces.stop == len(scope.lead):
        return next(iter(reachable), None)
    suits = abs(rise - 12 * round(rise / 12)) <= _SAME_HEIGHT and pitches[0] in reachable
    return int(pitches[0]) if suits and scope.options.daring < _FREE_ENDINGS else None
