"""What `transfer` and `melody` do with each song. torch loads only once a song has been read."""

import gc
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from upmt_hf.cli import console, report
from upmt_hf.cli.batch import Job
from upmt_hf.cli.workers import Outcome
from upmt_hf.errors import UPMTError
from upmt_hf.formats.reading import read_song
from upmt_hf.music.analysis import Analysis, analyse
from upmt_hf.options import Options
from upmt_hf.render.export import Piece

if TYPE_CHECKING:
    from upmt_hf.pipeline import UPMTPipeline
    from upmt_hf.profile.profile import Profile

_PERSONALIZING = ("method", "events", "instant", "seed")  # the options that tuning takes


@dataclass(frozen=True)
class Reader:
    """Reads songs with the user's corrections to the guesses, given as they were typed."""

    track: str | None = None
    key: str | None = None
    metre: str | None = None

    def __call__(self, path: Path) -> Analysis:
        options = Options.parse(track=self.track, song_key=self.key, metre=self.metre)
        with console.progress(f"Listening to {path.name}") as advance:
            song = read_song(path, progress=lambda share: advance(share, 1))
        return analyse(song, track=options.track, key=options.song_key, metre=options.metre)


@dataclass(frozen=True)
class Melody:
    """Writes a song's melody alone."""

    read: Reader

    def __call__(self, job: Job) -> Outcome:
        try:
            song = self.read(job.source)
            (written,) = job.save([Piece(song, melody_only=True)])
        except UPMTError as error:
            return Outcome(error=str(error))
        return Outcome(report.melody(song, written[0]))


@dataclass(frozen=True)
class Transfer:
    """Rewrites a song.

    Attributes:
        read: Reads it.
        settings: The pipeline's options, as they were typed.
        favorites: What to learn, unless there is a profile.
        profile: A folder or a Hub id.
        model: Another base.
        device: Where it runs.
    """

    read: Reader
    settings: dict[str, Any]
    favorites: list[Analysis]
    profile: str | None
    model: str | None
    device: str | None

    def __call__(self, job: Job) -> Outcome:
        try:
            song = self.read(job.source)
        except UPMTError as error:
            return Outcome(error=str(error))
        pipe, profile = self._listener  # a failure here is no fault of this song, and ends the run
        try:
            results = pipe(song, profile=profile, **self.settings)
            written = job.save([result.piece for result in results])
        except UPMTError as error:
            return Outcome(error=str(error))
        takes = list(zip(results, written, strict=True))
        lines = [line for take in takes for line in report.transfer(*take)]
        return Outcome(lines, [report.transfer_record(*take) for take in takes])

    @cached_property
    def _listener(self) -> tuple["UPMTPipeline", "Profile"]:
        pipe = load_pipeline(self.model, self.device)
        if not self.profile:
            return pipe, personalized(pipe, self.favorites, self.settings)
        from upmt_hf.profile.profile import Profile

        return pipe, Profile.from_pretrained(self.profile)


def load_pipeline(model: str | None, device: str | None) -> "UPMTPipeline":
    """The pipeline on a base, which is the packaged one by default."""
    gc.disable()  # the libraries make a million lasting objects, and sweeping them takes a fifth of the start
    from upmt_hf.pipeline import BASE_MODEL, UPMTPipeline

    gc.freeze()
    gc.enable()
    return UPMTPipeline.from_pretrained(model or BASE_MODEL, device=device)


def personalized(pipe: "UPMTPipeline", favorites: list[Analysis], settings: dict[str, Any]) -> "Profile":
    """A profile of the favorites, tuned under a progress bar."""
    chosen = {name: settings[name] for name in _PERSONALIZING if settings[name] is not None}
    with console.progress("Learning the favorite") as advance:
        return pipe.personalize(favorites, progress=advance, **chosen)
