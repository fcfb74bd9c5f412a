"""A command's many inputs: where each one's output goes, and carrying on past a bad one."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from upmt_hf.cli import report
from upmt_hf.errors import OptionError, UPMTError
from upmt_hf.files import MIDI_SUFFIXES, midi_files
from upmt_hf.music.analysis import Analysis


class Batch:
    """Inputs with their output paths, which are all different and none of them an input.

    Under `accelerate launch` every process names all the outputs alike, and then takes its share of the inputs.

    Args:
        inputs: Files, or folders of MIDI files.
        output: A MIDI file, or a folder.
        takes: Outputs for each input.
        protected: Other files that must not be overwritten.
        suffixes: Of the files that are written beside each output.
    """

    def __init__(
        self,
        inputs: list[Path],
        output: Path,
        takes: int = 1,
        protected: Sequence[Path] = (),
        suffixes: Sequence[str] = (),
    ) -> None:
        files = [file for path in inputs for file in (midi_files(path) if os.path.isdir(path) else [path]) or [path]]  # noqa: PTH112
        files = list(dict.fromkeys(files))
        if output.suffix.lower() not in MIDI_SUFFIXES or output.is_dir():
            folder, stems, suffix = output, [file.stem for file in files], ".mid"
        elif len(files) == 1:
            folder, stems, suffix = output.parent, [output.stem], output.suffix
        else:
            raise OptionError(f"{output}: {len(files)} inputs need a folder for -o, not one file")
        names = _distinct_names(stems, takes)
        jobs = [(file, [folder / (name + suffix) for name in own]) for file, own in zip(files, names, strict=True)]
        read = {_identity(path) for path in (*files, *protected)} - {None}
        for path in (path.with_suffix(each) for _, paths in jobs for path in paths for each in (suffix, *suffixes)):
            if _identity(path) in read:
                raise OptionError(f"{path}: the output would overwrite an input; choose another -o")
        launched = "LOCAL_RANK" in os.environ
        rank, processes = (
            int(os.environ.get(name, usual)) if launched else usual for name, usual in (("RANK", 0), ("WORLD_SIZE", 1))
        )
        self.jobs = jobs[rank::processes]
        self.failed = False

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Turn one song's error into a line on stderr, and remember it for the exit status."""
        try:
            yield
        except UPMTError as error:
            report.complain(str(error))
            self.failed = True

    def songs(self, read: Callable[[Path], Analysis]) -> Iterator[tuple[Analysis, list[Path]]]:
        """Each input that can be read, with its output paths."""
        for file, paths in report.counted(self.jobs, "Songs"):
            song = None
            with self.reporting():
                song = read(file)
            if song:
                yield song, paths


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


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name of one file, links included."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
