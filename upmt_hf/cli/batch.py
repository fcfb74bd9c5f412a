"""A command's many inputs, and where each one's output goes."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from upmt_hf.errors import OptionError
from upmt_hf.files import check_outputs, files_below, is_ours
from upmt_hf.formats.reading import SUFFIXES, locate
from upmt_hf.render import export


@dataclass(frozen=True)
class Job:
    """One input and its outputs.

    Attributes:
        source: The song.
        paths: Where each take goes.
        beside: The formats that go beside each take.
        named: Whether `-o` itself is the path, which may then replace a file of the user's.
    """

    source: Path
    paths: list[Path]
    beside: Sequence[str]
    named: bool

    def save(self, pieces: Sequence[export.Piece]) -> list[list[Path]]:
        """Write each take, and give its files."""
        takes = zip(pieces, self.paths, strict=True)
        return [export.save(piece, path, self.beside, named=self.named) for piece, path in takes]


def plan_jobs(
    inputs: Sequence[Path], output: str, *, takes: int = 1, beside: Sequence[str] = (), protected: Sequence[Path] = ()
) -> list[Job]:
    """A job for each song, with paths that are all different.

    Under `accelerate launch` every process names all the outputs alike, and then takes its share of the jobs.

    Args:
        inputs: Files, or folders of songs.
        output: A file or a folder, as it was typed.
        takes: Outputs for each input.
        beside: The formats that go beside each output.
        protected: Other files that must not be overwritten.

    Raises:
        UPMTError: An output would cost the user a file. Nothing has been written.
    """
    target = Path(output)
    sources = songs_among(inputs, target)
    if _is_folder(output):
        folder, stems, suffix = target, list(map(_stem, sources)), export.MIDI
    elif len(sources) == 1:
        folder, stems, suffix = target.parent, [target.stem], target.suffix
    else:
        raise OptionError(f"{output}: {len(sources)} inputs need a folder for -o, not one file")
    jobs = []
    for source, names in zip(sources, _distinct_names(stems, takes), strict=True):
        paths = [folder / (name + suffix) for name in names]
        jobs.append(Job(source, paths, beside, named=paths == [target]))
    rank, processes = launch_share()
    jobs = jobs[rank::processes]
    files = [file for job in jobs for path in job.paths for file in export.outputs(path, beside)]
    check_outputs(files, named=target, inputs=[locate(name)[0] for name in (*sources, *protected)])
    return jobs


def songs_among(paths: Sequence[Path], output: Path) -> list[Path]:
    """Each song once, a folder standing for those in it."""
    return list(dict.fromkeys(song for path in paths for song in _songs_in(path, output)))


def launch_share() -> tuple[int, int]:
    """This process's rank among those of `accelerate launch`, and their number."""
    if "LOCAL_RANK" not in os.environ:
        return 0, 1
    return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


def _is_folder(output: str) -> bool:
    if output.endswith(("/", os.sep)) or os.path.isdir(output):  # noqa: PTH112 - Path.is_dir raises on a long name
        return True
    try:
        return export.format_of(output) is None
    except OptionError as error:
        raise OptionError(f"{error}. For a folder, end the name with /") from None


def _songs_in(path: Path, output: Path) -> list[Path]:
    """A folder's songs, less the results of an earlier run into a folder within it. Any other path is one song."""
    if not os.path.isdir(path):  # noqa: PTH112
        return [path]
    songs = files_below(path, SUFFIXES)
    results = Path(os.path.realpath(output))
    if path.resolve() in results.parents:
        songs = [song for song in songs if not (song.resolve().is_relative_to(results) and is_ours(song))]
    return songs or [path]  # which is refused as it is read, and the other inputs go on


def _stem(source: Path) -> str:
    """What to call a song's outputs. A tune from a book adds its number or title to the book's name."""
    path, tune = locate(source)
    return "-".join([path.stem, *re.findall(r"\w+", tune or "")])


def _distinct_names(stems: list[str], takes: int) -> list[list[str]]:
    """A name for each take of each stem. A stem that is taken, in any letter case, gets (2), (3) and so on."""
    taken: set[str] = set()
    names = []
    for stem in stems:
        for copy in count(1):
            base = stem if copy == 1 else f"{stem} ({copy})"
            own = [f"{base}-{take}" for take in range(1, takes + 1)] if takes > 1 else [base]
            if taken.isdisjoint(map(str.casefold, own)):
                break
        taken.update(map(str.casefold, own))
        names.append(own)
    return names
