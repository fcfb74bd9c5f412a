"""Running a task on each job: on several cores where there are many, and carrying on past a bad song."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field
from typing import Any

from upmt_hf.cli import console
from upmt_hf.cli.batch import Job, launch_share
from upmt_hf.errors import UPMTError

MOST_WORKERS = 4  # by default, as each holds a model and its libraries
_JOBS_A_WORKER = 4  # the fewest that are worth another process


@dataclass(frozen=True)
class Outcome:
    """What came of one job.

    Attributes:
        lines: The summary.
        records: The same as JSON, one for each take.
        error: Why it failed, if it did.
    """

    lines: list[str] = field(default_factory=list)
    records: list[dict[str, Any]] = field(default_factory=list)
    error: str | None = None


Task = Callable[[Job], Outcome]  # it is pickled for each worker; an error that it raises ends the whole run


def run(task: Task, jobs: Sequence[Job], *, workers: int | None, json: bool = False) -> bool:
    """Do the jobs and report them in order. Returns whether any failed."""
    workers = min(workers or _usual_workers(len(jobs)), len(jobs))
    outcomes = _in_processes(task, jobs, workers) if workers > 1 else map(task, jobs)
    records, failed = [], False
    with console.progress("Songs", shown=len(jobs) > 1) as advance:
        for done, outcome in enumerate(outcomes, 1):
            for line in [] if json else outcome.lines:
                console.say(line)
            if outcome.error:
                console.complain(outcome.error)
                failed = True
            records += outcome.records
            advance(done, len(jobs))
    if json:
        console.as_json(records[0] if len(records) == len(jobs) == 1 else records)
    return failed


def _usual_workers(jobs: int) -> int:
    if launch_share() != (0, 1):
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(min(cores, jobs // _JOBS_A_WORKER, MOST_WORKERS), 1)


def _in_processes(task: Task, jobs: Sequence[Job], workers: int) -> Iterator[Outcome]:
    """The workers start afresh and side by side. A fork would be no quicker, and can hang in a library's threads."""
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, (task,))
    try:
        yield from pool.map(_do, jobs)
    except BrokenProcessPool as error:
        raise UPMTError("a worker process was killed, perhaps for lack of memory; try --jobs 1") from error
    finally:
        pool.shutdown(cancel_futures=True)


_task: Task  # in a worker, so that what it loads for one job serves the next


def _start_worker(task: Task) -> None:
    global _task
    _task = task
    console.prepare(bars=False)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C, and lets the songs in hand finish
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _do(job: Job) -> Outcome:
    return _task(job)
