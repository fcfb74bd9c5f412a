"""A private folder for the API's uploads and results, in which everything expires."""

import os
import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

MAX_BYTES = 4 * 2**30
_GRADIO_FOLDER = "GRADIO_TEMP_DIR"


class Scratch:
    """Gradio's folder while the context lasts.

    Gradio's own `delete_cache` has no size limit, and leaves folders and an empty file for each upload that is read.
    `after_sweep` lets other things expire by the same clock.
    """

    def __init__(
        self, lifetime: float, max_bytes: int = MAX_BYTES, after_sweep: Callable[[], None] = lambda: None
    ) -> None:
        self.lifetime, self.max_bytes, self._after_sweep = lifetime, max_bytes, after_sweep
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        self._parent = os.environ.get(_GRADIO_FOLDER)
        if self._parent:
            Path(self._parent).mkdir(parents=True, exist_ok=True)
        self.folder = Path(tempfile.mkdtemp(prefix="upmt-app-", dir=self._parent)).resolve()
        os.environ[_GRADIO_FOLDER] = str(self.folder)
        threading.Thread(target=self._sweep_until_closed, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        shutil.rmtree(self.folder, ignore_errors=True)
        os.environ.pop(_GRADIO_FOLDER, None)
        if self._parent:
            os.environ[_GRADIO_FOLDER] = self._parent

    def write(self, name: str, data: bytes) -> str:
        """Store a file at a path that nobody can guess. `name` must be the app's own, never a visitor's text."""
        path = self.folder / secrets.token_hex(16) / name
        path.parent.mkdir(parents=True)
        path.write_bytes(data)
        return str(path)

    def sweep(self) -> None:
        """Delete what is too old, and the oldest files beyond the size limit."""
        found = []
        for path in self.folder.rglob("*"):
            with suppress(OSError):
                found.append((path.stat(), path))
        total = 0
        for status, path in sorted(found, key=lambda entry: -entry[0].st_mtime):
            total += status.st_size
            if total > self.max_bytes or time.time() - status.st_mtime > self.lifetime:
                with suppress(OSError):  # a folder that still holds a file stays
                    path.rmdir() if path.is_dir() else path.unlink()

    def _sweep_until_closed(self) -> None:
        while not self._closed.wait(min(self.lifetime / 2, 30)):
            with suppress(OSError):
                self.sweep()
            self._after_sweep()
