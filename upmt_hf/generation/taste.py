"""What the default method needs to know about a listener's favorites."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from upmt_hf.errors import OptionError
from upmt_hf.generation.constraints.patterns import Patterns
from upmt_hf.generation.passage import Passage
from upmt_hf.model.line_tokens import distinct_lines, encode_line, in_a_row, model_shift
from upmt_hf.music.lead import Lead
from upmt_hf.music.structure.hooks import LONGEST_COPY, Hook, find_hooks, hook_in_notes
from upmt_hf.options import Options, Spans, Times

SHORTEST_NAMED_HOOK = 4  # notes
HOOKS_TRIED = 2  # of each favorite: its chorus and its first line, as a rule
REMINDER_TOKENS = 360  # leaves the base's memory room for the line that it writes


@dataclass(frozen=True, eq=False)
class Wanted:
    """A hook to quote.

    Attributes:
        favorite: Which favorite it is from.
        rank: Its place among that favorite's hooks, from 0.
        lead: That favorite's melody.
        hook: The hook.
        essential: Whether it must come even where it fits poorly.
    """

    favorite: int
    rank: int
    lead: Lead
    hook: Hook
    essential: bool

    def is_in(self, passage: Passage) -> bool:
        """Whether a passage quotes this hook."""
        return passage.source is not None and (passage.source.favorite, passage.source.rank) == (
            self.favorite,
            self.rank,
        )


class Taste:
    """Favorites with their hooks and patterns, each worked out when it is first needed."""

    def __init__(self, favorites: list[Lead], tunes: list[Lead] | None = None) -> None:
        self.favorites = favorites
        self.tunes = tunes or favorites  # all in one key, as the paper's adapter has learned them

    @cached_property
    def hooks(self) -> list[list[Hook]]:
        """Each favorite's hooks, best first."""
        return [find_hooks(lead) for lead in self.favorites]

    @cached_property
    def in_model_key(self) -> list[Lead]:
        """The favorites as the model reads them."""
        return [lead.transposed(model_shift(lead)) for lead in self.favorites]

    @cached_property
    def height(self) -> float:
        """The middle of their register in the model's key."""
        return float(np.median(np.concatenate([lead.pitches for lead in self.in_model_key])))

    @cached_property
    def steps(self) -> Patterns:
        """Their patterns of intervals."""
        return Patterns([lead.pitches for lead in self.favorites])

    @cached_property
    def reminder(self) -> np.ndarray:
        """The tokens that a model without an adapter is shown first: lines from all over the favorites."""
        lines = [encode_line(lead, notes) for lead in self.in_model_key for notes in distinct_lines(lead)]
        count = max(round(len(lines) * REMINDER_TOKENS / sum(map(len, lines))), 1)
        spread = np.unique(np.linspace(0, len(lines) - 1, count).astype(int))
        return in_a_row([lines[index] for index in spread])[-REMINDER_TOKENS:]

    def wanted(self, options: Options) -> tuple[list[Wanted], list[str]]:
        """The hooks to quote, most important first, and notices about them.

        Raises:
            OptionError: If the options name a hook that is not there.
        """
        if options.hook or options.hook_times:
            return self._named(options)
        if options.quotes:
            return [self._picked(favorite, rank) for favorite, rank in options.quotes], []
        found = [
            Wanted(favorite, rank, self.favorites[favorite], hooks[rank], essential=rank == 0)
            for rank in range(HOOKS_TRIED)
            for favorite, hooks in enumerate(self.hooks)
            if rank < len(hooks)
        ]
        return found, []

    def _picked(self, favorite: int, rank: int) -> Wanted:
        if favorite not in range(len(self.hooks)) or rank not in range(len(self.hooks[favorite])):
            raise OptionError(f"quotes: favorite {favorite} has no hook {rank}; both count from 0")
        return Wanted(favorite, rank, self.favorites[favorite], self.hooks[favorite][rank], essential=True)

    def _named(self, options: Options) -> tuple[list[Wanted], list[str]]:
        if len(self.favorites) > 1:
            raise OptionError("hook names bars of one favorite, and this profile has several")
        (lead,) = self.favorites
        wanted, notices = [], []
        for rank, (name, notes) in enumerate([*_in_bars(lead, options.hook), *_in_times(lead, options.hook_times)]):
            hook = hook_in_notes(lead, notes)
            wanted.append(Wanted(0, rank, lead, hook, essential=True))
            if len(hook.notes) < len(notes):
                limit = f"no more than {LONGEST_COPY} are copied in a row"
                notices.append(f"The hook in {name} is cut to its first {len(hook.notes)} notes: {limit}.")
        return wanted, notices


def _in_bars(lead: Lead, spans: Spans) -> list[tuple[str, range]]:
    bars = lead.bar_numbers
    extent = f"from bar {bars[0]} to {bars[-1]}"
    return [_notes(f"bars {first}-{last}", (bars >= first) & (bars <= last), extent) for first, last in spans]


def _in_times(lead: Lead, spans: Times) -> list[tuple[str, range]]:
    seconds = lead.seconds(lead.onsets)
    extent = f"from {_clock(seconds[0])} to {_clock(seconds[-1])}"
    return [
        _notes(f"{_clock(start)}-{_clock(end)}", (seconds >= start) & (seconds < end), extent) for start, end in spans
    ]


def _notes(name: str, inside: np.ndarray, extent: str) -> tuple[str, range]:
    notes = np.flatnonzero(inside)
    if len(notes) < SHORTEST_NAMED_HOOK:
        raise OptionError(
            f"hook: the favorite has under {SHORTEST_NAMED_HOOK} notes in {name}; its melody runs {extent}"
        )
    return name, range(notes[0], notes[-1] + 1)


def _clock(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(int(seconds), 60))
