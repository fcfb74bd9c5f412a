"""The options of a transfer, checked once for Python, the command line and the app."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from upmt_hf.errors import OptionError
from upmt_hf.music.melody.finder import Track
from upmt_hf.music.time.grid import parse_metre
from upmt_hf.theory.keys import parse_key, parse_pitch

METHODS = ("default", "paper")
EVENTS = ("pitch", "duration", "position")
DEFAULT_STRENGTH = 0.7
MOST_TAKES = 8
WIDEST_TRANSPOSITION = 24
NARROWEST_RANGE = 7  # semitones

Spans = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Options:
    """How to transfer. `parse` documents each field."""

    method: str = "default"
    instant: bool = False
    strength: float = DEFAULT_STRENGTH
    key: str | None = None
    transpose: int = 0
    events: tuple[str, ...] = ("pitch",)
    track: Track = None
    song_key: int | None = None
    metre: tuple[int, int] | None = None
    bars: Spans = ()
    hook: Spans = ()
    range: tuple[int, int] | None = None
    takes: int = 1
    seed: int = 0

    @classmethod
    def parse(
        cls,
        *,
        method: str | None = None,
        instant: bool = False,
        strength: float = DEFAULT_STRENGTH,
        key: str | None = None,
        transpose: int = 0,
        events: str | Sequence[str] | None = None,
        track: int | str | None = None,
        song_key: str | None = None,
        metre: str | None = None,
        bars: str | None = None,
        hook: str | None = None,
        range: str | None = None,
        takes: int | None = None,
        seed: int = 0,
    ) -> Self:
        """Read options as users write them.

        Args:
            method: "default", or "paper" for the paper's method as written.
            instant: Use no adapter, so that nothing is fine-tuned.
            strength: From 0, the input unchanged, to 1.
            key: "favorite" moves the whole song to the favorite's key and the melody to its register.
            transpose: Semitones by which to move the whole song.
            events: What to transfer: any of "pitch", "duration" and "position", in a list or with commas.
            track: The melody's part number, as `upmt inspect` shows it, or "busiest".
            song_key: The input's key, such as "F# minor", where the guess is wrong.
            metre: The input's metre, such as "6/8", where the file's is wrong.
            bars: Rewrite only these bars, such as "1-8,17-24".
            hook: The bars of the favorite to quote.
            range: A singer's range, such as "C4-E5".
            takes: How many different results to make.
            seed: The same seed gives the same result.

        Raises:
            OptionError: With what is allowed.
        """
        return cls(
            method or "default",
            instant,
            strength,
            key or None,
            transpose,
            parse_events(events),
            parse_track(track),
            parse_key(song_key) if song_key else None,
            parse_metre(metre) if metre else None,
            _parse_spans("bars", bars),
            _parse_spans("hook", hook),
            _parse_range(range) if range else None,
            1 if takes is None else takes,
            seed,
        )

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise OptionError(f"method must be 'default' or 'paper', not {self.method!r}")
        if not 0 <= self.strength <= 1:
            raise OptionError(f"strength must be from 0 to 1, not {self.strength}")
        if self.key not in (None, "favorite"):
            raise OptionError(f"key can only be 'favorite', not {self.key!r}; transpose moves a song to any other key")
        widest = WIDEST_TRANSPOSITION
        for name, least, most in (("transpose", -widest, widest), ("takes", 1, MOST_TAKES), ("seed", 0, 2**32 - 1)):
            if not hasattr(value := getattr(self, name), "__index__") or not least <= value <= most:
                raise OptionError(f"{name} must be a whole number from {least} to {most}, not {value}")
        self._refuse_contradictions()

    def _refuse_contradictions(self) -> None:
        if self.key and self.transpose:
            raise OptionError("key 'favorite' and transpose both move the whole song: use one of them")
        if self.method == "paper":
            for name in ("instant", "strength", "bars", "hook", "range", "key"):
                if getattr(self, name) != getattr(Options, name):
                    raise OptionError(f"{name} needs the default method: the paper's method has no such control")
        if self.range and ("pitch" not in self.events or not self.strength):
            raise OptionError("range rewrites pitches: it needs 'pitch' among the events and a strength above 0")
        if self.hook and self.events == ("duration",):
            raise OptionError("hook needs 'pitch' or 'position' among the events")
        if self.takes > 1 and not self.strength:
            raise OptionError("takes need a strength above 0: at 0 every take is the input")


def parse_events(events: str | Sequence[str] | None) -> tuple[str, ...]:
    """Some of `EVENTS`, in that order; pitch alone by default."""
    words = ["pitch"] if events is None else events.split(",") if isinstance(events, str) else events
    chosen = {word.strip().lower() for word in words}
    if not chosen or not chosen <= set(EVENTS):
        raise OptionError(f"events must be one or more of pitch, duration and position, not {events!r}")
    return tuple(event for event in EVENTS if event in chosen)


def parse_track(track: int | str | None) -> Track:
    """A part number, or "busiest"."""
    if not isinstance(track, str):
        return track
    if track == "busiest":
        return "busiest"
    if not re.fullmatch(r"-?[0-9]{1,9}", track):
        raise OptionError(f"track must be a part number from `upmt inspect` or 'busiest', not {track!r}")
    return int(track)


def _parse_spans(name: str, text: str | None) -> Spans:
    spans = []
    for part in text.split(",") if text else []:
        found = re.fullmatch(r"\s*([0-9]{1,6})\s*(?:[-\u2013]\s*([0-9]{1,6})\s*)?", part)
        if not found or int(found[1]) > int(found[2] or found[1]):
            raise OptionError(f"{name} must be bar numbers from first to last, like 9-16 or 1-8,17-24, not {text!r}")
        spans.append((int(found[1]), int(found[2] or found[1])))
    return tuple(spans)


def _parse_range(text: str) -> tuple[int, int]:
    ends = [parse_pitch(end) for end in re.split("[-\u2013]", text)]
    if len(ends) != 2 or ends[1] - ends[0] < NARROWEST_RANGE:
        raise OptionError(f"range must go from a low note to one at least a fifth higher, like C4-E5, not {text!r}")
    return ends[0], ends[1]
