"""Figure 4, Table X and recognition from the listening test: ratings.py RATINGS.csv... -o DIR."""

import math
import sys
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
from matplotlib.figure import Figure
from report.table import Table
from scipy.stats import binomtest, kendalltau
from sheets import read_sheet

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
RECOGNITION = ["heard", "correct"]  # filled in place of the questions
CHOICES = 4  # songs among which a version is recognised
PUBLISHED = {2: (0.64, 0.0005), 3: (0.80, 0.0), 4: (0.72, 0.0001), 5: (0.22, 0.2199)}  # tau and its p-value

Item = tuple[str, str, str, bool]


def listener_key(name: str) -> str:
    """The same however the name was typed, and after a spreadsheet has dropped an apostrophe or leading zeros."""
    key = " ".join(name.removeprefix("'").casefold().split())
    return key.lstrip("0") if key.isdigit() else key


def item_of(rater: str, pair: str, row: str, *, is_recognition: bool) -> Item:
    """What counts once: one listener's answer to one question about one version."""
    return listener_key(rater), pair.removeprefix("'"), row, is_recognition


def read_answers(path: Path) -> list[dict[str, Any]]:
    """The lines of one file, as the page wrote it or as a spreadsheet saved it, each with its `item`."""
    answers = []
    for line, row in read_sheet(path, COLUMNS, optional=RECOGNITION):
        numbers = {column: _number(row[column]) for column in (*COLUMNS[3:], "correct")}
        asked = {"correct": range(2)} if row["correct"] else dict.fromkeys(QUESTIONS, SCALE)
        for column in (*asked, *(f"ps{length}" for length in LENGTHS)):
            scale = asked.get(column)
            if not (numbers[column] in scale if scale else 0 <= numbers[column] <= 1):
                allowed = f"a whole number from {scale[0]} to {scale[-1]}" if scale else "a number from 0 to 1"
                raise UPMTError(f"{path}, line {line}: {column} must be {allowed}, not {row[column]!r}")
        if not (row["pair"] and row["row"]):
            raise UPMTError(f"{path}, line {line}: needs both a pair and a row")
        item = item_of(row["rater"], row["pair"], row["row"], is_recognition=bool(row["correct"]))
        answers.append(row | numbers | {"item": item, "rater": item[0], "pair": item[1]})
    return answers


def read_ratings(*paths: Path) -> pd.DataFrame:
    """The answers in some files. Of a listener's answers to one item, the first counts."""
    answers = [answer for path in paths for answer in read_answers(path)]
    if not answers:
        raise UPMTError(f"{paths[0]}: has no ratings")
    return pd.DataFrame(answers).drop_duplicates("item")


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


def recognition(answers: pd.DataFrame) -> Table:
    """How often the right song was heard, with its 95% interval and a one-sided test against guessing."""
    rows = []
    for name, own in answers.groupby("row"):
        right = int(own["correct"].sum())
        low, high = binomtest(right, len(own)).proportion_ci()
        p_value = binomtest(right, len(own), 1 / CHOICES, "greater").pvalue
        figures = {"correct": right / len(own), "from": low, "to": high, "p-value": p_value}
        rows.append({"row": name, "answers": len(own)} | {column: float(value) for column, value in figures.items()})
    listeners = answers["rater"].nunique()
    return Table("recognition", f"The favorite heard among {CHOICES} songs, by {listeners} listeners.", rows, 3)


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
        answers = read_ratings(*files)
        rated, recognised = answers[answers["correct"].isna()], answers[answers["correct"].notna()]
        tables = [recognition(recognised)] if len(recognised) else []
        if len(rated):
            tables += [means(rated), correlations(rated)]
            write_atomically(output / "figures" / "figure-4.png", png(bars(means(rated))))
        for table in tables:
            table.save(output / "tables")
            print(table.markdown())
    except UPMTError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    typer.run(main)
