"""Finding MIDI files, and writing a file so that an interrupted run leaves the previous one intact."""

import os
import secrets
import shutil
from pathlib import Path

from upmt_hf.errors import UPMTError

MIDI_SUFFIXES = {".mid", ".midi", ".kar", ".rmi"}


def midi_files(path: Path) -> list[Path]:
    """The MIDI files below a folder, or the file itself."""
    return [
        file for file in (path, *sorted(path.rglob("*"))) if file.suffix.lower() in MIDI_SUFFIXES and file.is_file()
    ]


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace a file in one step, making its folders.

    Raises:
        UPMTError: With the path and the cause.
    """
    target = Path(path)
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(data)  # a pipe or device must not be replaced, and a folder fails by itself
        else:
            _replace(Path(os.path.realpath(target)), data)
    except OSError as error:
        raise UPMTError(f"{target}: cannot be written: {(error.strerror or str(error)).lower()}") from error


def _replace(target: Path, data: bytes) -> None:
    if not target.parent.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".upmt-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
