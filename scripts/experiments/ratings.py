"""Figure 4 and Table X from the listening test: ratings.py RATINGS.csv... -o DIR."""

import math
import sys
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
from matplotlib.figure import Figure
from scipy.stats import kendalltau
from sheets import read_sheet
from table import Table

from upmt_hf.errors import UPMTError
from upmt_hf.files import write_atomically
from upmt_hf.render.roll import png

QUESTIONS = {
    "musicality": "How musical is it?",
    "similarity": "How similar is it to your favorite?",
    "preference": "How much do you like it?",
}
SCALE = range(1, 6)
LENGTHS = (2, 3, 4, 5)
COLUMNS = ["rater", "pair", "row", *QUESTIONS, *(f"ps{length}" for length in LENGTHS)]
PUBLISHED = {2: (0.64, 0.0005), 3: (0.80, 0.0), 4: (0.72, 0.0001), 5: (0.22, 0.2199)}  # tau and its p-value


def read_ratings(path: Path) -> pd.DataFrame:
    """The ratings of one file, as the page wrote it or as a spreadsheet saved it."""
    ratings: list[dict[str, Any]] = []
    for line, row in read_sheet(path, COLUMNS):
        numbers = {column: _number(row[column]) for column in COLUMNS[3:]}
        for column, number in numbers.items():
            if not (number in SCALE if column in QUESTIONS else 0 <= number <= 1):
                allowed = "a whole number from 1 to 5" if column in QUESTIONS else "a number from 0 to 1"
                raise UPMTError(f"{path}, line {line}: {column} must be {allowed}, not {row[column]!r}")
        if not (row["pair"] and row["row"]):
            raise UPMTError(f"{path}, line {line}: needs both a pair and a row")
        ratings.append(row | numbers)
    if not ratings:
        raise UPMTError(f"{path}: has no ratings")
    return pd.DataFrame(ratings)


def _number(text: str) -> float:
    """No valid value has thousands, so a comma can only be a decimal one."""
    try:
        return float(text.replace(",", ".").removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return math.nan


def means(ratings: pd.DataFrame) -> Table:
    """The numbers of Figure 4."""
    rows = []
    for name, own in ratings.groupby("row"):
        row = {"row": name, "ratings": len(own)}
        for question in QUESTIONS:
            row |= {question: float(own[question].mean()), f"{question}_sd": float(own[question].std(ddof=0))}
        rows.append(row)
    return Table("figure-4", f"Figure 4. Ratings from 1 to 5 by {ratings['rater'].nunique()} listeners.", rows)


def correlations(ratings: pd.DataFrame) -> Table:
    """Table X. A version that was rated several times counts once, with its mean."""
    versions, rows = ratings.groupby(["pair", "row"]).mean(numeric_only=True), []
    for length, published in PUBLISHED.items():
        found = kendalltau(versions[f"ps{length}"], versions["similarity"]) if len(versions) > 2 else (math.nan,) * 2
        columns = ("tau", "p-value", "published tau", "published p-value")
        rows.append({"p": length} | dict(zip(columns, map(float, (*found, *published)), strict=True)))
    return Table("table-10", f"Table X. Kendall's tau of PS and rated similarity ({len(versions)} versions).", rows, 4)


def bars(table: Table) -> Figure:
    """Figure 4."""
    figure, width = Figure((8, 4), layout="constrained"), 0.8 / len(table.rows)
    axes, places = figure.subplots(), np.arange(len(QUESTIONS))
    for index, row in enumerate(table.rows):
        heights, spreads = ([row[question + suffix] for question in QUESTIONS] for suffix in ("", "_sd"))
        label = row["row"].replace("$", r"\$")
        axes.bar(places - 0.4 + (index + 0.5) * width, heights, width, yerr=spreads, label=label)
    axes.set(xticks=places, xticklabels=list(QUESTIONS), ylim=(0, 5.5), ylabel="Mean rating")
    figure.legend(loc="outside right upper")
    return figure


def main(files: list[Path], output: Annotated[Path, typer.Option("--output", "-o", help="A folder.")]) -> None:
    """Analyse the ratings that listening.py collected."""
    try:
        ratings = pd.concat(map(read_ratings, files))
        for table in (rated := means(ratings), correlations(ratings)):
            table.save(output / "tables")
            print(table.markdown())
        write_atomically(output / "figures" / "figure-4.png", png(bars(rated)))
    except UPMTError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    typer.run(main)
