"""The paper's tables and figures from one command: run.py PAIRS.csv -o DIR [--quick]."""

import multiprocessing
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import torch
import typer
from pairs import read_pairs, song, subset
from report.figures import all_figures
from report.results import all_tables
from report.scores import Scores
from rows import PARTS, ROWS, Row
from study import Scale, Study
from typer import Argument, Option
from work import Task, pending

from upmt_hf import BASE_MODEL
from upmt_hf.errors import OptionError, UPMTError
from upmt_hf.files import write_atomically
from upmt_hf.render.roll import png

QUICK = Scale(few=1, tokens=61_440, epochs=10, effort=0.03, songs=100)
QUICK_FAVORITES, QUICK_INPUTS = 4, 1  # the listening test needs four favorites

_worker_study: Study


def _start_worker(study: Study) -> None:
    global _worker_study
    _worker_study = study
    torch.set_num_threads(1)


def _do(task: Task) -> None:
    task(_worker_study)


@contextmanager
def _workers(study: Study, jobs: int) -> Iterator[Callable[[Iterable[Task]], Iterator[None]]]:
    """Gives a function that runs tasks and yields as each ends."""
    _start_worker(study)
    if jobs == 1:
        yield partial(map, _do)
    else:
        with multiprocessing.get_context("spawn").Pool(jobs, _start_worker, [replace(study)]) as pool:
            yield partial(pool.imap_unordered, _do)


def select(only: str | None) -> dict[str, list[Row]]:
    """The rows of each part or row that is named, in that order."""
    names = [name.strip() for name in only.split(",")] if only else list(PARTS)
    if unknown := [name for name in names if name not in PARTS | ROWS]:
        raise OptionError(f"--only: {unknown[0]!r} is not one of {', '.join(PARTS)}, nor a row of a table")
    return {name: PARTS.get(name) or [ROWS[name]] for name in names}


def report(scores: Scores) -> None:
    """Write the tables and figures of all finished rows."""
    study, tables = scores.study, list(all_tables(scores))
    for table in tables:
        table.save(study.folder / "tables")
    for name, figure in all_figures(scores):
        write_atomically(study.folder / "figures" / f"{name}.png", png(figure))
    about = (
        f"Base {study.pipe.base.identity.checksum[:12]}, seed {study.seed}, {study.scale.tokens:,} tokens a backbone. "
        f"Tables IV to VIII use {', '.join(f'`{pair.name}`' for pair in study.few)}.\n"
    )
    write_atomically(study.folder / "results.md", "\n".join([about, *(table.markdown() for table in tables)]).encode())


def run(study: Study, parts: dict[str, list[Row]], jobs: int = 1, redo: bool = False) -> None:
    """Run what is missing of each part, and report after each."""
    for path in study.favorites + study.inputs:
        song(path)  # a bad file stops the run before it has begun
    scores, done = Scores(study), set[str]()
    with _workers(study, jobs) as work:
        for name, rows in parts.items():
            start = time.perf_counter()
            training, transfers = pending(study, [row for row in rows if row.name not in done], redo)
            for tasks in (training, transfers):
                with typer.progressbar(
                    work(tasks), len(tasks), name, hidden=not (tasks and sys.stdout.isatty())
                ) as bar:
                    list(bar)
            done |= {row.name for row in rows}
            scores.forget(row.name for row in rows)
            report(scores)
            print(f"{name}: {len(training) + len(transfers)} tasks, {time.perf_counter() - start:.0f} s", flush=True)


def main(
    pairs: Annotated[Path, Argument(help="A CSV file with the columns favorite,input; paths are relative to it.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder for all results.")],
    quick: Annotated[bool, Option("--quick", help="A few pairs and little training, to see that it works.")] = False,
    inputs: Annotated[int | None, Option(min=1, help="Use only so many of each favorite's inputs.")] = None,
    data: Annotated[str | None, Option(help="Training songs for the baselines, backbones and n-gram.")] = None,
    model: Annotated[str, Option(help="Another base: a folder or a Hub id.", show_default=False)] = BASE_MODEL,
    only: Annotated[str | None, Option(help=f"Some of {','.join(PARTS)}, or names of rows.")] = None,
    jobs: Annotated[int, Option(min=1, help="Processes, of one thread each.")] = 1,
    redo: Annotated[bool, Option("--redo", help="Transfer again, as after a change to the code.")] = False,
    seed: Annotated[int, Option(min=0, max=2**32 - 1)] = 0,
) -> None:
    """Reproduce the paper's experiments on a list of pairs. Run the same command again to continue."""
    try:
        listed, parts = read_pairs(pairs), select(only)
        chosen = subset(listed, QUICK_FAVORITES, QUICK_INPUTS) if quick else listed
        chosen = subset(chosen, len(chosen), inputs) if inputs else chosen
        run(Study(chosen, output, model, data, QUICK if quick else Scale(), seed), parts, jobs, redo)
    except UPMTError as error:
        sys.exit(f"error: {error}")
    print(f"The tables are in {output / 'results.md'}")


if __name__ == "__main__":
    typer.run(main)
