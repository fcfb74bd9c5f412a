"""What a visitor has entered, and the songs that it names."""

import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from upmt_hf import demo
from upmt_hf.app import limits
from upmt_hf.errors import OptionError, SongError, UPMTError
from upmt_hf.formats.reading import read_song
from upmt_hf.formats.song import Song
from upmt_hf.music.analysis import Analysis, analyse
from upmt_hf.music.lead import Lead


class Upload(NamedTuple):
    """A file's content, and a name for it that reveals no path of the host's."""

    name: str
    data: bytes

    @classmethod
    def at(cls, path: str) -> "Upload":
        """Read a file that Gradio received."""
        try:
            os.utime(path)  # a file in use does not expire
            return cls(Path(path).name, Path(path).read_bytes())
        except OSError:
            raise UPMTError(f"{Path(path).name}: the upload has expired; please drop the file again") from None

    def song(self) -> Song:
        """The file as music."""
        file = io.BytesIO(self.data)
        file.name = self.name
        return read_song(file)

    def analysis(self, track: int | None) -> Analysis:
        """The song with its melody in part number `track`, or wherever it is found if that is 0."""
        return analyse(self.song(), track=track or None)


@dataclass(frozen=True)
class Form:
    """The value of each control, under its name in the API. An upload wins over an example, and a profile over both."""

    favorites: list[str] | None
    song: str | None
    strength: float
    method: str
    events: list[str]
    key: str
    transpose: float
    range: str | None
    bars: str | None
    hook: str | None
    takes: float
    seed: int | None
    instant: bool
    profile: str | None
    favorite_examples: list[str] | None
    song_example: str | None
    track: int | None
    favorite_tracks: list[int | None]

    def song_file(self) -> Upload:
        """The song to rewrite."""
        if self.song:
            return Upload.at(self.song)
        if not self.song_example:
            raise OptionError("drop a song to rewrite, or pick an example")
        return _example(self.song_example)

    def favorite_files(self) -> list[tuple[Upload, int | None]]:
        """Each favorite and the part chosen as its melody."""
        names = self.favorites or self.favorite_examples
        if not names:
            raise OptionError("drop a favorite, or pick an example")
        if len(names) > limits.FAVORITES:
            raise OptionError(f"this page takes up to {limits.FAVORITES} favorites")
        return list(zip(map(Upload.at if self.favorites else _example, names), self.favorite_tracks, strict=False))

    def event_names(self) -> str:
        """What to transfer, as the pipeline takes it."""
        if not self.events:
            raise OptionError("choose what to transfer: pitch, note lengths, timing, or any mix of them")
        return ",".join(sorted(self.events))

    def options(self) -> dict[str, Any]:
        """The pipeline's arguments for a transfer, with its defaults for what is left empty."""
        spans = {"range": self.range, "bars": self.bars, "hook": self.hook}
        return {name: text.strip() for name, text in spans.items() if text and text.strip()} | {
            "strength": self.strength,
            "method": self.method,
            "events": self.event_names(),
            "key": "favorite" if self.key == "favorite" else None,
            "transpose": int(self.transpose),
            "takes": int(self.takes) if self.strength else 1,
            "seed": self.seed or 0,
            "instant": self.instant,
        }


def check_length(name: str, leads: list[Lead]) -> None:
    """Refuse melodies that would keep other visitors waiting."""
    if sum(map(len, leads)) > limits.MELODY_NOTES:
        raise SongError(
            f"{name}: this page takes up to {limits.MELODY_NOTES:,} melody notes; `upmt transfer` takes more"
        )


def check_size(song: Song) -> None:
    """Refuse a song whose takes would fill the host's memory."""
    if sum(len(track.events) for track in song.file.tracks) > limits.EVENTS:
        raise SongError(f"{song.name}: this page takes up to {limits.EVENTS:,} MIDI events; `upmt transfer` takes more")


def _example(title: str) -> Upload:
    return Upload(title, demo.SONGS[title].read_bytes())
