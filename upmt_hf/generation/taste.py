"""What the default method needs to know about a listener's favorites."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from upmt_hf.errors import OptionError
from upmt_hf.generation.patterns import Patterns
from upmt_hf.music.lead import Lead
from upmt_hf.music.structure.form import pauses
from upmt_hf.music.structure.hooks import LONGEST_COPY, Hook, find_hooks, hook_in_bars
from upmt_hf.options import Spans
from upmt_hf.theory.keys import key_shift

HOOKS_PER_FAVORITE = 8


@dataclass(frozen=True, eq=False)
class Passage:
    """A hook, ready to be placed.

    Attributes:
        lead: Its notes.
        pauses: How clearly the favorite pauses after each.
        favorite: Which favorite it is from.
        rank: Its place among that favorite's hooks, from 0.
        returns: Whether the favorite repeats it.
        essential: Whether it should come twice even where it fits poorly.
    """

    lead: Lead
    pauses: np.ndarray
    favorite: int
    rank: int
    returns: bool
    essential: bool

    @property
    def shape(self) -> np.ndarray:
        """Semitones from the first note."""
        return self.lead.pitches - self.lead.pitches[0]

    def on_own_degrees(self, keys: np.ndarray) -> np.ndarray:
        """Which pitch classes, as its first note, keep its scale degrees in each key: (keys, 12)."""
        return (np.arange(12) + key_shift(keys, self.lead.keys[0])[:, None] - self.lead.pitches[0]) % 12 == 0


class Taste:
    """Favorites with their hooks and patterns.

    Args:
        favorites: In one key and register, as `Profile.tunes` gives them.
        hook_bars: Bars of the first favorite to quote in place of the hooks that would be found.
    """

    def __init__(self, favorites: list[Lead], hook_bars: Spans = ()) -> None:
        if hook_bars and len(favorites) > 1:
            raise OptionError("hook names bars of one favorite, but there are several: use it with a single favorite")
        self.favorites, self.chosen = favorites, bool(hook_bars)
        named = [_named_hook(favorites[0], *span) for span in hook_bars]
        self.hooks = [named or find_hooks(favorite, HOOKS_PER_FAVORITE) for favorite in favorites]
        self.notices = [
            f"Bars {first}-{last} of the favorite pass the copy limit of {LONGEST_COPY} notes, so the hook is their "
            f"first {len(hook.notes)}."
            for hook, (first, last) in zip(named, hook_bars, strict=True)
            if np.isin(favorites[0].bar_numbers, range(first, last + 1)).sum() > len(hook.notes)
        ]

    @cached_property
    def patterns(self) -> Patterns:
        """The interval patterns of all the favorites."""
        return Patterns(self.favorites, self.hooks)

    @cached_property
    def passages(self) -> list[Passage]:
        """Every favorite's best hook, then every second best, and so on."""
        found = []
        for index, (favorite, hooks) in enumerate(zip(self.favorites, self.hooks, strict=True)):
            paused = pauses(favorite)
            for rank, hook in enumerate(hooks):
                notes, essential = np.array(hook.notes), self.chosen or rank == 0
                found.append(Passage(favorite[notes], paused[notes], index, rank, len(hook.places) > 1, essential))
        return sorted(found, key=lambda passage: passage.rank)

    @cached_property
    def reminder(self) -> Lead:
        """The first favorite's best hooks in their own order, to show a model that has no adapter."""
        return self.favorites[0][np.unique(np.concatenate([hook.notes for hook in self.hooks[0][:3]]))]


def _named_hook(favorite: Lead, first: int, last: int) -> Hook:
    if hook := hook_in_bars(favorite, first, last):
        return hook
    sung = "{} to {}".format(*favorite.bar_numbers[[0, -1]])
    raise OptionError(f"hook {first}-{last} holds fewer than 4 notes: the favorite's melody runs from bar {sung}")
