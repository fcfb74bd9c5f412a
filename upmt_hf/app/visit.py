"""One visitor's state, and what is worked out from it."""

import io
import re
import threading
import time
from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import PurePath
from typing import Any

from transformers import TemperatureLogitsWarper

from upmt_hf import demo
from upmt_hf.app import limits, profiles
from upmt_hf.app.lanes import Lane
from upmt_hf.app.state import Choices, Entry, Loaded, Revisions, State, check_length, digest
from upmt_hf.errors import OptionError, SongError
from upmt_hf.formats.reading import read_song
from upmt_hf.generation.takes import LOOSENING_TEMPERATURES, is_unlike
from upmt_hf.pipeline import UPMTPipeline
from upmt_hf.profile.profile import Profile
from upmt_hf.render.audio import Audio
from upmt_hf.render.export import encoded
from upmt_hf.result import Result

EXAMPLE_FAVORITE, EXAMPLE_SONG = demo.FAVORITE.stem, demo.SONG.stem

_PROFILES_KEPT = 3
_TAKES_KEPT = limits.TAKES + 3  # with a few steps of undo; any other is made again
_SEEDS = 2**32
_LONGEST_STEM = 30  # characters of a title in a download's name


@dataclass(frozen=True, eq=False)
class Take:
    """A result, with the songs and settings that made it. `index` counts from 0."""

    choices: Choices
    index: int
    result: Result

    @cached_property
    def key(self) -> str:
        """Its name in addresses, which differs for any two that sound different."""
        return digest(self.result.midi)

    @property
    def name(self) -> str:
        """The stem of its downloads, such as "auld-lang-syne-with-ode-to-joy-take-2-3f9a"."""
        favorite = self.choices.loaded or self.choices.favorites[0]
        return f"{stem(self.choices.song.title)}-with-{stem(favorite.title)}-take-{self.index + 1}-{self.key[:4]}"

    @cached_property
    def audio(self) -> Audio:
        """Its sound. Unless it has calm's instruments it plays at the song's levels, which are then measured once."""
        return replace(self.result.audio(), levels_of=None if self.choices.settings.calm else self.choices.song.audio)

    def file(self, suffix: str) -> bytes:
        """It in one of the formats that are saved."""
        if suffix in (".mp3", ".wav") and self.audio.seconds > 60 * limits.SOUND_MINUTES:
            raise SongError(f"this page writes up to {limits.SOUND_MINUTES} minutes of sound")
        return encoded(self.result.piece, suffix)


class Visit:
    """What is remembered of one visitor. Whoever changes it holds its `lock`.

    Attributes:
        state: What they have chosen.
        earlier: The states to which undo returns.
        take: What `state` asks for, once `settle` has made it.
        ranked: The takes of the API's latest transfer, best first.
        notes: What to tell them, by the place on the page.
        progress: What is being done for them, and the share of it that is done.
        last_command: Its id, so that a command which is sent twice is carried out once.
        playing: Stands for the one stream of sound that they get.
        seen: When they were last heard from, on the monotonic clock.
    """

    def __init__(self, pipe: UPMTPipeline, workers: Lane) -> None:
        self._pipe, self._workers = pipe, workers
        self._learned = lru_cache(_PROFILES_KEPT)(self._learn)
        self._made = lru_cache(_TAKES_KEPT)(self._make)
        self.lock = threading.Lock()
        self.state = State(Choices((replace(packaged(EXAMPLE_FAVORITE), is_example=True),), packaged(EXAMPLE_SONG)))
        self.earlier: deque[State] = deque(maxlen=limits.UNDO_STEPS)
        self.take: Take | None = None
        self.ranked: list[Take] = []
        self.notes: dict[str, list[tuple[str, str]]] = {}
        self.progress = "", 0.0
        self.last_command = ""
        self.playing = object()
        self.seen = time.monotonic()

    def change(self, state: State) -> None:
        """Move to a state, from which undo comes back. Looking at another take is no step of its own."""
        if replace(state, current=self.state.current) != self.state:
            self.earlier.append(self.state)
        self.state, self.take = state, None

    def undo(self) -> None:
        """Go back one step."""
        if self.earlier:
            self.state, self.take = self.earlier.pop(), None

    def settle(self) -> None:
        """Make the take that the state asks for. If that fails there is none."""
        self.take = self.take_of(self.state) if self.state.takes else None

    def take_of(self, state: State) -> Take:
        """The take that a state shows."""
        return self._made(state.choices, state.current, state.takes[state.current])

    def read(self, name: str, data: bytes) -> Entry:
        """An uploaded song. Its bytes are not kept."""
        file = io.BytesIO(data)
        file.name = name

        def report(share: float) -> None:
            self.progress = f"Listening to {name}", share

        with self._workers.entered():
            song = read_song(file, report)
        if sum(track.size for track in song.file.tracks) > limits.EVENTS:
            raise SongError(f"{song.name}: this page takes up to {limits.EVENTS:,} MIDI events")
        return Entry(PurePath(song.name).stem, digest(data), song)

    def profile(self, choices: Choices) -> Profile:
        """The profile of some choices, tuned only when the favorites or the way of learning them have changed."""
        if choices.loaded:
            return choices.loaded.profile
        if not choices.favorites:
            raise OptionError("add a song that you love first")
        settings = choices.settings
        return self._learned(choices.favorites, settings.method, settings.chosen_events, settings.instant)

    def transfer(self, choices: Choices, **options: Any) -> Any:
        """What the pipeline gives for some choices, and for `options` in place of theirs."""
        source, options = choices.song.analysis, choices.options() | options
        profile = self.profile(choices)
        with self._workers.entered():
            self.progress = "Writing the melody", 0.0
            return self._pipe(source, profile=profile, **options)

    def _learn(self, favorites: tuple[Entry, ...], method: str, events: tuple[str, ...], instant: bool) -> Profile:
        analyses = [entry.analysis for entry in favorites]
        check_length("the favorites", [analysis.lead for analysis in analyses])

        def report(done: int, total: int) -> None:
            self.progress = "Learning your favorite", done / total

        with self._workers.entered():
            profile = self._pipe.personalize(analyses, method=method, events=events, instant=instant, progress=report)
        return replace(profile, titles=tuple(entry.title for entry in favorites))

    def _make(self, choices: Choices, index: int, revisions: Revisions) -> Take:
        if not revisions:
            return Take(choices, index, self._unlike_earlier_takes(choices, index))
        before, (line, role, seed) = self._made(choices, index, revisions[:-1]), revisions[-1]
        with self._workers.entered():
            return Take(choices, index, self._pipe.revise(before.result, line, role, seed=seed))

    def _unlike_earlier_takes(self, choices: Choices, index: int) -> Result:
        """Another seed alone often gives a short song the same lines."""
        seed = (choices.settings.seed + index) % _SEEDS
        result = self.transfer(choices, seed=seed)
        if choices.settings.method == "paper" or not any(line.role == "write" for line in result.lines):
            return result
        earlier = [self._made(choices, other, ()).result.take for other in range(index)]
        for temperature in LOOSENING_TEMPERATURES[1:]:
            if is_unlike(result.take, earlier):
                break
            result = self.transfer(choices, seed=seed, logits_processor=[TemperatureLogitsWarper(temperature)])
        return result


@lru_cache
def packaged(name: str) -> Entry:
    """One of the package's songs, by its title or its name."""
    for title, path in demo.SONGS.items():
        if name in (title, path.stem):
            return Entry(title, digest(path.read_bytes()), replace(read_song(path), name=title))
    raise OptionError(f"{name} is not one of the packaged songs")


def unzipped(name: str, data: bytes) -> Loaded:
    """An uploaded profile."""
    profile = profiles.from_zip(name, data)
    check_length(name, profile.favorites)
    return Loaded(name, digest(data), profile)


def stem(title: str) -> str:
    """The letters and digits of a title, for naming a download."""
    return "-".join(re.findall(r"\w+", title.lower().removesuffix(".zip")))[:_LONGEST_STEM].strip("-") or "song"
