"""Bounds on how much of one kind of work runs at once, so that a slow kind holds up no other."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from upmt_hf.errors import UPMTError


class Lane:
    """Lets `running` threads in, lets `waiting` more wait, and turns any other away with `refusal`."""

    def __init__(self, running: int, waiting: int, refusal: str) -> None:
        self._running, self._admitted = threading.Semaphore(running), threading.Semaphore(running + waiting)
        self._refusal = refusal

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Hold a place while the context lasts."""
        if not self._admitted.acquire(blocking=False):
            raise UPMTError(self._refusal)
        try:
            with self._running:
                yield
        finally:
            self._admitted.release()
