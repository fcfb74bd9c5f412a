"""Finding files, and writing them so that nothing of the user's is lost."""

import hashlib
import os
import secrets
import shutil
import stat
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from platformdirs import user_state_path

from upmt_hf.errors import OptionError, UPMTError, cause_of

_ANY_WRITER = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH

AnyPath = str | os.PathLike[str]


def files_below(path: Path, suffixes: Collection[str]) -> list[Path]:
    """The files with one of the suffixes below a folder, in order, or the file itself. Hidden ones are left out."""
    below = [file for file in path.rglob("*") if not any(part[0] == "." for part in file.relative_to(path).parts)]
    return [file for file in (path, *sorted(below)) if file.suffix.lower() in suffixes and file.is_file()]


def write_atomically(path: AnyPath, data: bytes) -> None:
    """Replace a file in one step; see `replacing`."""
    with replacing(path) as file:
        file.write(data)


@contextmanager
def replacing(path: AnyPath) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` once it is whole. Missing folders are made.

    Raises:
        UPMTError: With the path and the cause, such as write protection.
    """
    with _writing(path):
        status = _replaceable(path)
        if status and not stat.S_ISREG(status.st_mode):
            with Path(path).open("wb") as file:  # a pipe or device must not be replaced
                yield file
            return
        target = _real(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".upmt-{secrets.token_hex(8)}.tmp")
        try:
            with draft.open("xb") as file:
                if status:
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def check_outputs(paths: Iterable[Path], *, named: AnyPath | None, inputs: Iterable[AnyPath | None]) -> None:
    """Refuse outputs that would cost the user a file.

    Args:
        paths: The files that are about to be written.
        named: The one that the user asked for by name. Any other is replaced only if it `is_ours`.
        inputs: Files that are never replaced, however a path spells them.

    Raises:
        UPMTError: With the first such path and the cause.
    """
    read = {_identity(path) for path in inputs if path} - {None}
    for path in paths:
        if _identity(path) in read:
            raise OptionError(f"{path}: the output would overwrite an input; choose another name or folder")
        with _writing(path):
            status = _replaceable(path)
        if status and (named is None or path != Path(named)) and not is_ours(path):
            raise OptionError(f"{path}: exists, and is not as upmt wrote it; move it, or choose another name or folder")


def remember(path: AnyPath) -> None:
    """Note that we wrote this file. A mark inside it would not do, since editors keep such marks."""
    with suppress(OSError):  # without a note the file counts as the user's, which loses nothing
        if _real(path).is_file():
            note = _note_of(path)
            note.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            note.write_bytes(_digest(path))


def is_ours(path: AnyPath) -> bool:
    """Whether a file is byte for byte the one that `remember` last saw at this place."""
    try:
        return _real(path).is_file() and _note_of(path).read_bytes() == _digest(path)
    except OSError:
        return False


def _note_of(path: AnyPath) -> Path:
    """Where a file's digest is kept. The name is a digest too, as a path can name a person."""
    return user_state_path("upmt", appauthor=False) / "written" / hashlib.sha256(bytes(_real(path))).hexdigest()


def _digest(path: AnyPath) -> bytes:
    with _real(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _real(path: AnyPath) -> Path:
    """The place that a path leads to, through links and through folders that do not exist yet."""
    return Path(os.path.realpath(path))


def _status(path: AnyPath) -> os.stat_result | None:
    for spelling in (Path(path), _real(path)):  # only the system can follow /dev/stdout to its pipe
        with suppress(FileNotFoundError):
            return spelling.stat()
    return None


def _identity(path: AnyPath) -> tuple[int, int] | None:
    """The same for every name of one file, hard links included."""
    try:
        status = _status(path)
    except (OSError, ValueError):
        return None
    return status and (status.st_dev, status.st_ino)


def _replaceable(path: AnyPath) -> os.stat_result | None:
    """What lies at a path that may be written, if anything does."""
    status = _status(path)
    if status and stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError("it is a folder")
    if status and stat.S_ISREG(status.st_mode):
        # Renaming over a file needs no permission on the file itself, and root passes `access`.
        writable = status.st_mode & _ANY_WRITER and os.access(_real(path), os.W_OK)
        if not writable:
            raise PermissionError("it is write-protected")
    return status


@contextmanager
def _writing(path: AnyPath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UPMTError(f"{path}: cannot be written: {cause_of(error)}") from error
