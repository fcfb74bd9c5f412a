"""Replacing the files of a folder together, so that a kill leaves either the old profile or the new one."""

import errno
import hashlib
import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path


def draft_path(folder: Path, checksum: str) -> Path:
    """Where a file with this SHA-256 waits until it gets its name."""
    return folder / f".upmt-{checksum}.draft"


def write_together(folder: Path, files: dict[str, bytes | None]) -> None:
    """Write all files as drafts, then rename them in order, deleting those given as None.

    The first rename is the moment of change, if that file holds the others' checksums: by those, a reader finds what
    is still a draft. The next save clears away the drafts that a kill left.
    """
    for path in (folder / name for name in files):
        if path.exists() and not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
            raise PermissionError(errno.EACCES, "the profile is write-protected")
    drafts = _write_drafts(folder, {name: data for name, data in files.items() if data is not None})
    for name in files:
        if name in drafts:
            drafts[name].replace(folder / name)
        else:
            (folder / name).unlink(missing_ok=True)
    for stray in folder.glob(draft_path(folder, "*").name):
        stray.unlink(missing_ok=True)


def _write_drafts(folder: Path, files: dict[str, bytes]) -> dict[str, Path]:
    """Each file's draft, safely on the disk. After a failure, the folder is as it was."""
    drafts = {name: draft_path(folder, hashlib.sha256(data).hexdigest()) for name, data in files.items()}
    # The profile that is there may rely on a whole draft from an earlier save.
    missing = [name for name, draft in drafts.items() if not draft.is_file() or draft.read_bytes() != files[name]]
    is_new = not folder.is_dir()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        for name in missing:
            with drafts[name].open("wb") as file:
                with suppress(FileNotFoundError):
                    shutil.copymode(folder / name, drafts[name])
                file.write(files[name])
                file.flush()
                os.fsync(file.fileno())
    except BaseException:
        for name in missing:
            drafts[name].unlink(missing_ok=True)
        if is_new:
            folder.rmdir()
        raise
    return drafts
