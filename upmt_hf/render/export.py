"""Saving a song in the format that a path's suffix names, without costing the user a file."""

import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from upmt_hf.errors import OptionError
from upmt_hf.files import AnyPath, check_outputs, remember, replacing
from upmt_hf.formats.midi.edit import keep
from upmt_hf.music.analysis import Analysis
from upmt_hf.render.audio import render_audio

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from upmt_hf.render.sheet import LeadSheet

MIDI = ".mid"
FORMATS = (MIDI, ".musicxml", ".mxl", ".pdf", ".mp3", ".wav", ".png")

_OTHER_SPELLINGS = {".midi": MIDI, ".kar": MIDI, ".rmi": MIDI, ".xml": ".musicxml"}
# Two to four characters, two of them letters: .flac, .m4a and .ly, but not the end of take.2, mix.v2 or my.songs.
_LIKE_A_FORMAT = re.compile(r"\.(?=.*[a-z].*[a-z])[a-z0-9]{2,4}")


@dataclass(frozen=True, eq=False)
class Piece:
    """A song with all that any format shows of it.

    Attributes:
        song: The music.
        subtitle: For the lead sheet.
        brackets: The (notes of `song.lead`, label) of each passage that the lead sheet names.
        picture: Draws the picture; by default it is the song's own roll.
        melody_only: Leave the other parts out of the MIDI and the sound.
        inputs: Other files that it was made from. Saving replaces neither them nor the song's own.
    """

    song: Analysis
    subtitle: str = ""
    brackets: Sequence[tuple[range, str]] = ()
    picture: Callable[[], "Figure"] | None = None
    melody_only: bool = False
    inputs: Sequence[Path | None] = ()

    @property
    def title(self) -> str:
        """What the file calls the song, or else the file's name."""
        return self.song.song.title or Path(self.song.song.name).stem

    @cached_property
    def sheet(self) -> "LeadSheet":
        """The lead sheet."""
        from upmt_hf.render.sheet import Bracket, LeadSheet

        brackets = [Bracket(notes, label) for notes, label in self.brackets]
        return LeadSheet(self.song, title=self.title, subtitle=self.subtitle, brackets=brackets)


def format_of(path: AnyPath) -> str | None:
    """Which of `FORMATS` a path's suffix names, or None if it names no format.

    Raises:
        OptionError: The suffix looks like that of a format which we do not write.
    """
    suffix = Path(path).suffix.lower()
    suffix = _OTHER_SPELLINGS.get(suffix, suffix)
    if suffix in FORMATS:
        return suffix
    if _LIKE_A_FORMAT.fullmatch(suffix):
        raise OptionError(f"{path}: {suffix} files cannot be written; the formats are {', '.join(FORMATS)}")
    return None


def companions(*, audio: bool = False, plot: bool = False, sheet: bool = False, mp3: bool = False) -> list[str]:
    """The formats that these switches put beside an output."""
    return [suffix for suffix, asked in {".png": plot, ".wav": audio, ".mp3": mp3, ".pdf": sheet}.items() if asked]


def outputs(path: Path, beside: Sequence[str]) -> dict[Path, str]:
    """The files that `save` writes, with their formats."""
    own = format_of(path)
    stem = path.stem if own else path.name
    return {path: own or MIDI} | {path.parent / (stem + suffix): suffix for suffix in beside if suffix != own}


def save(piece: Piece, path: AnyPath, beside: Sequence[str] = (), *, named: bool = True) -> list[Path]:
    """Write a piece, or refuse before anything is written.

    Args:
        piece: What to write.
        path: Its suffix chooses the format, which is MIDI if it has none.
        beside: Further formats, for files of the same stem. They replace only what we wrote ourselves.
        named: False if the user did not choose `path` either.

    Returns:
        The paths, with `path` first.

    Raises:
        UPMTError: A file is an input, write-protected or the user's own, or cannot be written.
    """
    files = outputs(Path(path), beside)
    check_outputs(files, named=path if named else None, inputs=[piece.song.song.path, *piece.inputs])
    for target, suffix in files.items():
        with replacing(target) as file:
            _write(piece, suffix, file)
        remember(target)
    return list(files)


def encoded(piece: Piece, suffix: str) -> bytes:
    """The bytes of a piece in one of `FORMATS`."""
    file = io.BytesIO()
    _write(piece, suffix, file)
    return file.getvalue()


def _write(piece: Piece, suffix: str, file: BinaryIO) -> None:
    song = piece.song
    match suffix:
        case ".mid":
            file.write(keep(song.song, song.melody.notes) if piece.melody_only else song.song.file.raw)
        case ".mp3" | ".wav":
            render_audio(song, melody_only=piece.melody_only).write(file, suffix, title=piece.title)
        case ".musicxml":
            file.write(piece.sheet.musicxml())
        case ".mxl":
            file.write(piece.sheet.mxl())
        case ".pdf":
            file.write(piece.sheet.pdf())
        case ".png":
            from upmt_hf.render.roll import plot_song, png  # matplotlib is slow to import

            file.write(png(piece.picture() if piece.picture else plot_song(song)))
        case _:
            raise OptionError(f"the formats are {', '.join(FORMATS)}, not {suffix!r}")
