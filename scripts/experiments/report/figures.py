"""The paper's Figures 6 to 8."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure
from pairs import by_favorite, song
from rows import SEGMENT_LENGTHS, Tuning

from report.results import PS
from report.scores import Scores

WIDEST_INTERVAL = 18  # semitones; wider ones are drawn at the edge


def all_figures(scores: Scores) -> Iterator[tuple[str, Figure]]:
    """The name and picture of each figure whose rows are finished."""
    for name, draw, rows in (
        ("figure-6", learning_curves, [f"segments-{length}" for length in SEGMENT_LENGTHS]),
        ("figure-7", interval_distributions, ["plain-loss", "favorite-aware"]),
        ("figure-8", similarity_by_favorite, ["favorite-aware", "paper"]),
    ):
        if all(map(scores.records, rows)):
            yield name, draw(scores, rows)


def learning_curves(scores: Scores, rows: list[str]) -> Figure:
    """Figure 6: a line for each favorite, and a colour for each segment length."""
    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    for colour, row in enumerate(rows):
        for index, record in enumerate(scores.records(row).values()):
            epochs = np.arange(len(record["losses"])) + 1
            axes.plot(epochs, record["losses"], f"C{colour}", linewidth=1, label=None if index else row)
    axes.axhline(scores.study.recipe(Tuning("paper")).stop_loss, color="grey", linestyle=":", label="stop")
    axes.set(xlabel="Epoch", ylabel="Loss over mean weight (nats)", yscale="log", title="Fine-tuning by segment length")
    axes.legend()
    return figure


def interval_distributions(scores: Scores, rows: list[str]) -> Figure:
    """Figure 7: the intervals of three favorites, and of an output of each loss."""
    pairs = scores.study.few[:3]
    figure = Figure((9, 0.6 + 2 * len(pairs)), layout="constrained")
    grid = figure.subplots(len(pairs), 1 + len(rows), sharex=True, sharey=True, squeeze=False)
    bins = np.arange(-WIDEST_INTERVAL - 0.5, WIDEST_INTERVAL + 1)
    for line, pair in zip(grid, pairs, strict=True):
        melodies = [song(pair.favorite).lead.pitches, *(scores.records(row)[pair]["pitches"] for row in rows)]
        for axes, melody in zip(line, melodies, strict=True):
            axes.hist(np.diff(melody).clip(-WIDEST_INTERVAL, WIDEST_INTERVAL), bins, density=True)
        line[0].set_ylabel(pair.favorite.stem[:20], parse_math=False)
    for axes, title in zip(grid[0], ["favorite", *rows], strict=True):
        axes.set_title(title)
    figure.supxlabel("Melodic interval (semitones)")
    return figure


def similarity_by_favorite(scores: Scores, rows: list[str]) -> Figure:
    """Figure 8: each favorite's mean PS, without and with the two steps."""
    groups = by_favorite(scores.study.pairs)
    figure, places = Figure((9, 5.5), layout="constrained"), np.arange(len(groups)) + 1
    for axes, measure in zip(figure.subplots(2, 2, sharex=True, sharey=True).flat, PS, strict=True):
        for row, offset, label in zip(rows, (-0.2, 0.2), ("without the steps", "with the steps"), strict=True):
            means = [scores.values(row, measure, pairs).mean() for pairs in groups.values()]
            axes.bar(places + offset, means, 0.4, label=label)
        axes.set(title=f"p = {measure[-1]}", ylim=(0, 1), xticks=places)
    axes.legend()
    figure.supxlabel("Favorite, in the order of the pairs")
    figure.supylabel("Pattern similarity")
    return figure
