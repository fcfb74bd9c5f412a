"""All that a visitor has chosen, as values that never change. The page, its sound and its files follow from them."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from upmt_hf.app import limits
from upmt_hf.errors import OptionError, SongError
from upmt_hf.formats.song import Song
from upmt_hf.music.analysis import Analysis, analyse
from upmt_hf.music.lead import Lead
from upmt_hf.music.structure.hooks import Hook, find_hooks
from upmt_hf.options import DEFAULT_STRENGTH, parse_events
from upmt_hf.profile.profile import Profile
from upmt_hf.profile.recipe import first_problem
from upmt_hf.render.audio import Audio, render_audio

# These change how a melody is played, and not what is written, so a visitor's work on its lines outlives them.
_PLAYING = {"tempo", "calm", "transpose"}
_PAPER_CONTROLS = {"method", "events", "seed", *_PLAYING}


def digest(data: bytes) -> str:
    """A name for some content."""
    return hashlib.sha256(data).hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class Tune:
    """A favorite's melody, whether it came in a song or in a profile. Its `key` names it in forms and addresses."""

    key: str
    title: str
    lead: Lead

    @cached_property
    def hooks(self) -> list[Hook]:
        """Best first."""
        return find_hooks(self.lead)


@dataclass(frozen=True)
class Entry:
    """A song on the page.

    Attributes:
        title: What the page calls it.
        content: The digest of its file.
        song: The file as music.
        track: The number of the part that the visitor chose as its melody.
        is_example: Whether it was there when the page opened, and so gives way to the visitor's first song.
    """

    title: str
    content: str
    song: Song = field(compare=False)
    track: int | None = None
    is_example: bool = field(default=False, compare=False)

    @property
    def key(self) -> str:
        """Its name in forms and addresses."""
        return f"{self.content}.{self.track or 0}"

    @cached_property
    def analysis(self) -> Analysis:
        """What is heard in it. Raises `SongError` if the part holds no tune, or one that is too long."""
        analysis = analyse(self.song, track=self.track)
        check_length(self.song.name, [analysis.lead])
        return analysis

    @cached_property
    def tune(self) -> Tune:
        """It as a favorite."""
        return Tune(self.key, self.title, self.analysis.lead)

    @cached_property
    def audio(self) -> Audio:
        """Its sound."""
        return render_audio(self.analysis)


@dataclass(frozen=True)
class Loaded:
    """A profile that stands in for the favorites. `content` tells it from any other."""

    title: str
    content: str
    profile: Profile = field(compare=False)

    @cached_property
    def tunes(self) -> list[Tune]:
        """Its favorites."""
        leads = enumerate(self.profile.favorites, 1)
        return [Tune(f"{self.content}.{number}", f"Favorite {number}", lead) for number, lead in leads]

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that it was saved with."""
        recipe = self.profile.recipe
        instant = self.profile.adapter is None and recipe.method == "default"
        return {"method": recipe.method, "events": recipe.events, "instant": instant}


class Settings(BaseModel):
    """The controls, named as the pipeline's options. Each of `quotes` is a tune's key, a colon and a hook's rank."""

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, str_max_length=200)

    strength: float = DEFAULT_STRENGTH
    tempo: str = ""
    calm: bool = False
    transpose: int = 0
    key: Literal["song", "favorite"] = "song"
    range: str = ""
    bars: str = ""
    hook: str = ""
    quotes: frozenset[str] = frozenset()
    keep_backing: bool = False
    events: frozenset[str] | None = None  # the method's own
    method: str = "default"
    instant: bool = False
    seed: int = 0

    @classmethod
    def parse(cls, values: dict[str, Any]) -> Self:
        """Read the controls' values. One that is None is left at its default."""
        try:
            settings = cls.model_validate({name: value for name, value in values.items() if value is not None})
        except ValidationError as error:
            raise OptionError(first_problem(error)) from None
        if settings.events is not None and not settings.events:
            raise OptionError("choose what to transfer: pitch, note lengths, timing, or any mix of them")
        return settings

    def changed(self, changes: dict[str, Any]) -> Self:
        """These with some changes. Controls that the changes rule out go back to their defaults."""
        values = dict(self) | changes
        if values["method"] == "paper":
            values = {name: values[name] for name in _PAPER_CONTROLS}
        return self.parse(values | ({"transpose": 0} if values.get("key") == "favorite" else {}))

    @property
    def chosen_events(self) -> tuple[str, ...]:
        """What to transfer."""
        return parse_events(None if self.events is None else sorted(self.events), self.method)


@dataclass(frozen=True)
class Choices:
    """The songs and settings from which takes are made. There are `favorites` or a `loaded` profile, never both."""

    favorites: tuple[Entry, ...]
    song: Entry
    settings: Settings = field(default_factory=Settings)
    loaded: Loaded | None = None

    @property
    def tunes(self) -> list[Tune]:
        """The favorites' melodies."""
        return self.loaded.tunes if self.loaded else [entry.tune for entry in self.favorites]

    def options(self) -> dict[str, Any]:
        """The pipeline's arguments for a transfer."""
        settings = self.settings
        quotes = [
            (favorite, rank)
            for favorite, tune in enumerate(self.tunes if settings.quotes else [])
            for rank in range(len(tune.hooks))
            if f"{tune.key}:{rank}" in settings.quotes
        ]
        given = {name: value for name, value in settings if value != ""}
        key = "favorite" if settings.key == "favorite" else None
        return given | {"events": settings.chosen_events, "key": key, "quotes": quotes}


class Revision(NamedTuple):
    """One line of a take, given back to the song or written again."""

    line: int
    role: Literal["keep", "write"]
    seed: int


Revisions = tuple[Revision, ...]


@dataclass(frozen=True)
class State:
    """One moment of a visit.

    Attributes:
        choices: The songs and settings.
        takes: The revisions of each take; none until a rewrite of these songs is asked for. Take `i` has seed + `i`.
        current: Which take is shown, from 0.
    """

    choices: Choices
    takes: tuple[Revisions, ...] = ()
    current: int = 0

    def with_songs(self, **changes: Any) -> "State":
        """The state with other songs, and without the takes of the old ones."""
        choices = replace(self.choices, **changes)
        return replace(self, choices=choices) if choices == self.choices else State(choices)

    def with_settings(self, settings: Settings) -> "State":
        """The state with other settings, in which the same takes are made anew."""
        same_melody = settings.model_dump(exclude=_PLAYING) == self.choices.settings.model_dump(exclude=_PLAYING)
        takes = self.takes if same_melody else ((),) * len(self.takes)
        return State(replace(self.choices, settings=settings), takes, self.current)

    def with_take(self, index: int) -> "State":
        """The state that shows a take, which may be the next new one."""
        if not 0 <= index <= min(len(self.takes), limits.TAKES - 1):
            raise OptionError(f"this page keeps up to {limits.TAKES} takes; another seed gives others")
        return State(self.choices, (*self.takes, ())[: max(len(self.takes), index + 1)], index)

    def with_revision(self, revision: Revision) -> "State":
        """The state in which the take that is shown has one more revision."""
        takes = list(self.takes)
        takes[self.current] += (revision,)
        if len(takes[self.current]) > limits.REVISIONS:
            raise OptionError(f"a take holds up to {limits.REVISIONS} changes; download it, and rewrite that file")
        return replace(self, takes=tuple(takes))


def check_length(name: str, leads: list[Lead]) -> None:
    """Refuse melodies that would keep other visitors waiting."""
    if sum(map(len, leads)) > limits.MELODY_NOTES:
        raise SongError(f"{name}: this page takes up to {limits.MELODY_NOTES:,} melody notes")
