"""Public-domain songs whose names work in place of a file. `scripts/build_demo.py` arranges them from `tunes.toml`."""

import re
import tomllib
from pathlib import Path
from typing import NamedTuple

TUNES = Path(__file__).with_name("tunes.toml")


class Entry(NamedTuple):
    """A packaged song.

    Attributes:
        name: What to write in place of a file, such as "amazing-grace".
        origin: Who made its tune and words, and when.
        calm: Whether it is a lullaby, an air or a hymn.
        path: Its MIDI file, which has the melody, words, chord symbols and an accompaniment.
    """

    name: str
    title: str
    origin: str
    calm: bool
    path: Path


CATALOGUE = {
    name: Entry(name, tune["title"], tune["origin"], tune["calm"], TUNES.with_name("midi") / f"{name}.mid")
    for name, tune in tomllib.loads(TUNES.read_text(encoding="utf-8")).items()
}


def find(name: str) -> Path | None:
    """The file of the song with this name or title, whatever its capitals and punctuation, but for a path's."""
    wanted = _letters(name)
    return next((each.path for each in CATALOGUE.values() if wanted in map(_letters, (each.name, each.title))), None)


def _letters(name: str) -> str:
    return re.sub(r"[-_ ,!']", "", name.casefold())
