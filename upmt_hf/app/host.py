"""What all visitors share, and the list of them."""

import threading
import time

from upmt_hf.app import limits
from upmt_hf.app.lanes import Lane
from upmt_hf.app.visit import Visit
from upmt_hf.pipeline import UPMTPipeline


class Host:
    """Remembers the latest visitors, each under a name that only they know.

    Attributes:
        workers: For whatever keeps a core busy.
        hub_calls: For whatever waits on the Hub.
    """

    def __init__(self, pipe: UPMTPipeline) -> None:
        self.workers = Lane(limits.WORKERS, limits.QUEUE, "many people are here just now; try again in a moment")
        self.hub_calls = Lane(limits.HUB_CALLS, 0, "other visitors are waiting on the Hub; try again in a minute")
        self._pipe = pipe
        self._visits: dict[str, Visit] = {}
        self._lock = threading.Lock()

    def find(self, name: str) -> Visit | None:
        """A visit, if it is still remembered. It then counts as not idle."""
        if visit := self._visits.get(name):
            visit.seen = time.monotonic()
        return visit

    def admit(self, name: str) -> Visit:
        """The visit of that name, begun if there is none."""
        with self._lock:
            visit = self.find(name) or self._visits.setdefault(name, Visit(self._pipe, self.workers))
        self.forget_idle()
        return visit

    def forget_idle(self) -> None:
        """Drop the visits that have been idle for too long, and the idlest of too many."""
        with self._lock:
            latest = sorted(self._visits.items(), key=lambda item: -item[1].seen)[: limits.VISITORS]
            self._visits = {
                name: visit for name, visit in latest if time.monotonic() - visit.seen < limits.IDLE_SECONDS
            }
