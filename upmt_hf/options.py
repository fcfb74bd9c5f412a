"""The options of a transfer, checked once for Python, the command line and the app."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Self, TypedDict

from upmt_hf.editing.tempo import Tempo, parse_tempo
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
PATTERN_LENGTH = 8  # events in the paper's signature pattern, as in its example
LONGEST_PATTERN = 32

Spans = tuple[tuple[int, int], ...]
Times = tuple[tuple[float, float], ...]  # in seconds

_DASH = r"\s*[-\u2013]\s*"
_BARS = re.compile(rf"([0-9]{{1,6}})(?:{_DASH}([0-9]{{1,6}}))?")
_TIME = r"([0-9]{1,3}):([0-5][0-9](?:\.[0-9]{1,3})?)"
_TIMES = re.compile(_TIME + _DASH + _TIME)


class Controls(TypedDict, total=False):
    """The keywords of `Options.parse` but `takes`, for the type checker."""

    method: str | None
    instant: bool | None
    strength: float | None
    key: str | None
    transpose: int | None
    events: str | Sequence[str] | None
    keep_backing: bool | None
    track: int | str | None
    song_key: str | None
    metre: str | None
    bars: str | None
    hook: str | None
    quotes: Sequence[tuple[int, int]] | None
    range: str | None
    tempo: str | float | None
    calm: bool | None
    pattern_length: int | None
    seed: int | None


@dataclass(frozen=True)
class Options:
    """How to transfer. `parse` documents each field."""

    method: str = "default"
    instant: bool = False
    strength: float = DEFAULT_STRENGTH
    key: str | None = None
    transpose: int = 0
    events: tuple[str, ...] = EVENTS
    keep_backing: bool = False
    track: Track = None
    song_key: int | None = None
    metre: tuple[int, int] | None = None
    bars: Spans = ()
    hook: Spans = ()
    hook_times: Times = ()
    quotes: Spans = ()
    range: tuple[int, int] | None = None
    tempo: Tempo | None = None
    calm: bool = False
    pattern_length: int = PATTERN_LENGTH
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
        keep_backing: bool = False,
        track: int | str | None = None,
        song_key: str | None = None,
        metre: str | None = None,
        bars: str | None = None,
        hook: str | None = None,
        quotes: Sequence[tuple[int, int]] = (),
        range: str | None = None,
        tempo: str | float | None = None,
        calm: bool = False,
        pattern_length: int = PATTERN_LENGTH,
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
                All three by default, and pitch for the paper's method.
            keep_backing: Let no chord give way under a quote.
            track: The melody's part number, as `upmt inspect` shows it, or "busiest".
            song_key: The input's key, such as "F# minor", where the guess is wrong.
            metre: The input's metre, such as "6/8", where the file's is wrong.
            bars: Rewrite only these bars, such as "1-8,17-24".
            hook: The part of the favorite to quote: bars such as "5-6", or times such as "1:02-1:10".
            quotes: The hooks to quote, among those that were found: each a (favorite, rank), both from 0.
            range: A singer's range, such as "C4-E5".
            tempo: Beats a minute, such as 72, or a share of the song's own, such as "80%".
            calm: Make a version for relaxing: slow, soft, even and without drums.
            pattern_length: Events in the signature pattern of the paper's method.
            takes: How many different results to make.
            seed: The same seed gives the same result.

        Raises:
            OptionError: With what is allowed.
        """
        in_times = isinstance(hook, str) and ":" in hook
        return cls(
            method=method or "default",
            instant=instant,
            strength=strength,
            key=key or None,
            transpose=transpose,
            events=parse_events(events, method),
            keep_backing=keep_backing,
            track=parse_track(track),
            song_key=parse_key(_text("song_key", song_key, "F# minor")) if song_key else None,
            metre=parse_metre(_text("metre", metre, "6/8")) if metre else None,
            bars=_parse_bars("bars", bars),
            hook=() if in_times else _parse_bars("hook", hook),
            hook_times=_parse_times(str(hook)) if in_times else (),
            quotes=_parse_quotes(quotes),
            range=_parse_range(_text("range", range, "C4-E5")) if range else None,
            tempo=None if tempo in (None, "") else parse_tempo(tempo),
            calm=calm,
            pattern_length=pattern_length,
            takes=1 if takes is None else takes,
            seed=seed,
        )

    @property
    def moves_backing(self) -> bool:
        """Whether chords may give way under a quote."""
        return not self.keep_backing and {"pitch", "position"} <= set(self.events)

    @property
    def daring(self) -> float:
        """How far the strength is past its default, from 0 to 1."""
        return max(self.strength - DEFAULT_STRENGTH, 0) / (1 - DEFAULT_STRENGTH)

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise OptionError(f"method must be 'default' or 'paper', not {self.method!r}")
        if not isinstance(self.strength, Real) or not 0 <= self.strength <= 1:
            raise OptionError(f"strength must be from 0 to 1, not {self.strength!r}")
        for name in ("instant", "keep_backing", "calm"):
            if getattr(self, name) not in (True, False):
                raise OptionError(f"{name} must be True or False, not {getattr(self, name)!r}")
        if self.key not in (None, "favorite"):
            raise OptionError(f"key can only be 'favorite', not {self.key!r}; transpose moves a song to any other key")
        widest = WIDEST_TRANSPOSITION
        limits = {"transpose": (-widest, widest), "takes": (1, MOST_TAKES), "pattern_length": (2, LONGEST_PATTERN)}
        for name, (least, most) in (limits | {"seed": (0, 2**32 - 1)}).items():
            if not hasattr(value := getattr(self, name), "__index__") or not least <= value <= most:
                raise OptionError(f"{name} must be a whole number from {least} to {most}, not {value!r}")
        self._refuse_contradictions()

    def _refuse_contradictions(self) -> None:
        if self.key and self.transpose:
            raise OptionError("key 'favorite' and transpose both move the whole song: use one of them")
        if self.method == "paper":
            for name in ("instant", "strength", "bars", "hook", "hook_times", "quotes", "range", "key"):
                if getattr(self, name) != getattr(Options, name):
                    raise OptionError(
                        f"{name.partition('_')[0]} needs the default method: the paper's has no such control"
                    )
        elif self.pattern_length != PATTERN_LENGTH:
            raise OptionError("pattern_length needs the paper's method: the default follows many patterns at once")
        if self.quotes and (self.hook or self.hook_times):
            raise OptionError("hook and quotes both say what to quote: use one of them")
        if self.range and ("pitch" not in self.events or not self.strength):
            raise OptionError("range rewrites pitches: it needs 'pitch' among the events and a strength above 0")
        if (self.hook or self.hook_times or self.quotes) and self.events == ("duration",):
            raise OptionError("hook needs 'pitch' or 'position' among the events")
        if self.takes > 1 and not self.strength:
            raise OptionError("takes need a strength above 0: at 0 every take is the input")


def parse_events(events: str | Sequence[str] | None, method: str | None = None) -> tuple[str, ...]:
    """Some of `EVENTS`, in that order. By default all of them, but for the paper's method pitch alone."""
    if events is None:
        return ("pitch",) if method == "paper" else EVENTS
    words = events if isinstance(events, list | tuple | set) else str(events).split(",")
    chosen = {str(word).strip().lower() for word in words}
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


def _text(name: str, value: object, example: str) -> str:
    if not isinstance(value, str):
        raise OptionError(f"{name} must be text, like {example!r}, not {value!r}")
    return value


def _parse_bars(name: str, text: str | None) -> Spans:
    spans = []
    for part in () if text is None or text == "" else _text(name, text, "1-8").split(","):
        found = _BARS.fullmatch(part.strip())
        if not found or int(found[1]) > int(found[2] or found[1]):
            raise OptionError(f"{name} must be bar numbers from first to last, like 9-16 or 1-8,17-24, not {text!r}")
        spans.append((int(found[1]), int(found[2] or found[1])))
    return tuple(spans)


def _parse_times(text: str) -> Times:
    spans = []
    for part in text.split(","):
        found = _TIMES.fullmatch(part.strip())
        start, end = (60 * int(found[at]) + float(found[at + 1]) if found else 0 for at in (1, 3))
        if start >= end:
            raise OptionError(f"hook must be bars like 5-6, or times from start to end like 1:02-1:10, not {text!r}")
        spans.append((start, end))
    return tuple(spans)


def _parse_quotes(quotes: Sequence[tuple[int, int]]) -> Spans:
    try:
        return tuple(dict.fromkeys((operator.index(favorite), operator.index(rank)) for favorite, rank in quotes))
    except (TypeError, ValueError):
        raise OptionError(f"quotes must be pairs of a favorite and a rank, like [(0, 1)], not {quotes!r}") from None


def _parse_range(text: str) -> tuple[int, int]:
    ends = [parse_pitch(end) for end in re.split("[-\u2013]", text)]
    if len(ends) != 2 or ends[1] - ends[0] < NARROWEST_RANGE:
        raise OptionError(f"range must go from a low note to one at least a fifth higher, like C4-E5, not {text!r}")
    return ends[0], ends[1]
