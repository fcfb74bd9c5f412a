"""Sharing torch's process-wide settings between threads, and the CPU with other programs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_generator = threading.RLock()
_counting = threading.Lock()
_inside = threading.local()
_thread_counts: list[int] = []  # the caller's setting, once for each open `one_thread`


@contextmanager
def one_thread() -> Iterator[None]:
    """Run torch on one thread. On a model this small, several wait for each other whenever a core is busy."""
    with _counting:
        own = torch.get_num_threads()
        # A thread that starts during another's block inherits 1, which is not the caller's setting.
        _thread_counts.append(_thread_counts[0] if _thread_counts else own)
        nested, _inside.block = getattr(_inside, "block", False), True
        torch.set_num_threads(1)
    try:
        yield
    finally:
        with _counting:
            before, _inside.block = _thread_counts.pop(), nested
            torch.set_num_threads(1 if nested else before)


@contextmanager
def borrowed_generator() -> Iterator[None]:
    """Lend torch's global random generator to one thread at a time, and put it back as it was.

    peft draws an adapter's first weights from it, with no way to pass another.
    """
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    with _generator, torch.random.fork_rng(gpus, device_type="cuda"):
        yield
