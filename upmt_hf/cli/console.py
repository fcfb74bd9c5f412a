"""The terminal. File and track names are shown as plain text, never as markup or control codes."""

import io
import json
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress
from rich.table import Table

_out, _err = (Console(stderr=stderr, markup=False, emoji=False, highlight=False) for stderr in (False, True))
_bars = Progress(console=_err, transient=True, redirect_stdout=_out.is_terminal)


def prepare(*, bars: bool = True) -> None:
    """Make every name printable whatever the terminal's encoding, and every warning one line."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    warnings.showwarning = lambda message, *_: complain(str(message))
    _bars.disable = not (bars and _err.is_terminal)


def say(line: str) -> None:
    """One line on stdout."""
    _out.print(_printable(line), soft_wrap=True)


def complain(line: str) -> None:
    """One line on stderr."""
    _err.print(f"upmt: {_printable(line)}", soft_wrap=True)


def as_json(value: Any) -> None:
    """JSON on stdout."""
    print(json.dumps(value, indent=1))


def table(header: list[str], rows: list[list]) -> None:
    """Columns on stdout."""
    shown = Table(*header, box=None, pad_edge=False)
    for row in rows:
        shown.add_row(*(_printable(str(cell)) for cell in row))
    _out.print(shown)


@contextmanager
def progress(label: str, *, shown: bool = True) -> Iterator[Callable[[float, float], None]]:
    """A function that takes the steps done and their number. From its first call, a terminal shows a bar."""
    task = _bars.add_task(escape(_printable(label)), visible=False)

    def advance(done: float, total: float) -> None:
        if shown:
            _bars.update(task, completed=done, total=total, visible=True)
            _bars.start()

    try:
        yield advance
    finally:
        _bars.remove_task(task)
        if _bars.live.is_started and not any(other.visible for other in _bars.tasks):
            _bars.stop()


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else "\ufffd" for each in text)
