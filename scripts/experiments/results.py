"""The paper's tables and ours, with whichever rows are finished."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from backbones import BACKBONES
from pairs import Pair, song
from rows import DEFAULT, NO_MODEL, PARTS, SEGMENT_LENGTHS, STRENGTHS, at_strength
from scores import Scores
from table import Table

from upmt_hf.model.remi import remi
from upmt_hf.training.data import segments

PUBLISHED = Path(__file__).with_name("published.csv")  # Tables II to IX of Hu, Liu, Chen and Liu
OVERLAPS = ["d_p", "d_n", "d_d", "d_ioi"]
PS = ["ps2", "ps3", "ps4", "ps5"]
LIKENESS = ["ps4", "ps5", "quoted", "quoted_in_rhythm", "longest_copy", "lifted", "identified"]
FIT = ["clash", "off_key", "form", "contour", "variety", "repeats", "leaps"]
METHODS = ["input", "plain-loss", "favorite-aware", "paper", "default", "instant", "rhythm", "favorite-key"]
# Table I of the paper: mean and standard deviation. Its tempo count is that of Tempo Class.
PUBLISHED_COUNTS = {
    "Segments": (49.42, 41.95),
    "Pitch": (1610.21, 1234.69),
    "Velocity": (1610.21, 1234.69),
    "Duration": (1610.21, 1234.69),
    "Position": (1812.73, 1384.09),
    "Bar": (81.16, 32.63),
    "Tempo": (93.10, 158.35),
    "Chord": (109.42, 47.41),
}


def all_tables(scores: Scores) -> Iterator[Table]:
    """Every table that has a finished row."""
    few, lengths = scores.study.few, [f"segments-{length}" for length in SEGMENT_LENGTHS]
    events, ablation = ([row.name for row in PARTS[part]] for part in ("events", "ablation"))
    backbones, attentions = ["input", "cnn", "rnn", "lstm", "tf-xl"], ["local", "relative-local", "relative-global"]
    layouts: list[tuple[str, str, list[str], list[str], list[Pair]]] = [
        ("table-2", "Table II. Overlap with the favorite", METHODS, OVERLAPS, []),
        ("likeness", "Likeness to the favorite", METHODS, LIKENESS, []),
        ("fit", "Fit to the song", METHODS, FIT, []),
        ("table-3", "Table III. Overlap with the input, by bar", METHODS[1:], [f"{d}_input" for d in OVERLAPS], []),
        ("table-4", "Table IV. Which event is transferred", events, OVERLAPS, few),
        ("table-5", "Table V. Segment length", lengths, [*OVERLAPS, "epochs"], few),
        ("table-6", "Table VI. Pattern similarity by segment length", lengths, PS, few),
        ("table-7", "Table VII. Backbones", backbones, [*OVERLAPS, "ps4"], few),
        ("table-8", "Table VIII. Attentions", [*attentions, "tf-xl"], [*OVERLAPS, "ps4"], few),
        ("table-9", "Table IX. The loss and the two steps", METHODS[:4], [*OVERLAPS, "ps4"], []),
        ("ablation", "The default without each part", ablation, [*LIKENESS[:-1], "hook_twice", *FIT, "ngram_loss"], []),
    ]
    yield event_counts(scores)
    for name, title, names, measures, pairs in layouts:
        finished = [each for each in names if scores.records(each)]
        if set(finished) - {"input", "default"} or finished == names:
            wide = name == "ablation"
            rows = [_summary(scores, each, measures, pairs, spread=not wide) for each in finished]
            title += f" ({len(pairs or scores.study.pairs)} pairs)."
            yield Table(name, title, rows + _published(name), 3 if name in ("table-6", "fit", "ablation") else 2)
    if all(scores.records(row.name) for row in PARTS["model"]):
        losses = [{"model": name, "pitch_loss": loss} for name, loss in scores.validation_losses.items()]
        yield Table("pitch-loss", f"Nats a pitch on {len(scores.study.corpus.validation)} validation songs.", losses, 3)
        yield from model_against_rules(scores)


def event_counts(scores: Scores) -> Table:
    """Table I."""
    songs = [remi().encode_lead(song(path).lead) for path in scores.study.favorites]
    rows = []
    for kind, (mean, spread) in PUBLISHED_COUNTS.items():
        counts = [len(segments([ids], 128)) if kind == "Segments" else sum(remi().kinds[ids] == kind) for ids in songs]
        rows.append({"event": kind, **_mean("count", np.array(counts)), "published": mean, "published_sd": spread})
    return Table("table-1", f"Table I. Events in a favorite's melody ({len(songs)} favorites).", rows, 1)


def model_against_rules(scores: Scores) -> Iterator[Table]:
    """The n-gram's view of the search with and without the model: at each strength, then at equal resemblance."""
    names, measures = [row.name for row in PARTS["model"]], ["ps4", "ps5", "changed", "ngram_loss"]
    rows = [_summary(scores, name, measures, []) for name in ["input", *names]]
    yield Table("strengths", "The search with and without the model, by strength.", rows, 3)

    rules = [at_strength(NO_MODEL, strength).name for strength in STRENGTHS]
    rows = []
    for name in (at_strength(DEFAULT, strength).name for strength in STRENGTHS[1:]):
        row: dict[str, Any] = {"row": name, "ngram_loss": float(scores.values(name, "ngram_loss").mean())}
        for measure in ("ps4", "ps5"):
            curve = [[scores.values(each, column).mean() for column in (measure, "ngram_loss")] for each in rules]
            row[f"no model, equal {measure}"] = interpolated(curve, scores.values(name, measure).mean())
        rows.append(row)
    title = "N-gram loss at equal resemblance, in nats a note; blank where no strength reaches it without the model."
    yield Table("equal-resemblance", title, rows, 3)


def interpolated(points: list[list[float]], x: float) -> float:
    """The height at `x` of the line through (x, y) points. Outside them it is NaN, as nothing was measured there."""
    xs, ys = zip(*sorted(points), strict=True)
    return float(np.interp(x, xs, ys, left=np.nan, right=np.nan))


def _summary(
    scores: Scores, name: str, measures: list[str], pairs: Sequence[Pair], spread: bool = True
) -> dict[str, Any]:
    row: dict[str, Any] = {"row": name}
    for measure in measures:
        values = scores.values(name, measure, pairs)
        if measure == "longest_copy":
            row[measure] = int(values.max())
        else:
            row |= _mean(measure.removesuffix("_input"), values, spread and measure != "identified")
    return row | ({"pitch_loss": scores.backbone_loss(name)} if name in BACKBONES else {})


def _mean(column: str, values: np.ndarray, spread: bool = True) -> dict[str, float]:
    return {column: float(values.mean())} | ({f"{column}_sd": float(values.std())} if spread else {})


def _published(table: str) -> list[dict[str, Any]]:
    with PUBLISHED.open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row.pop("table") == table]
    labels = [f"published: {row.pop('row')}" + ("" if row.pop("run_here") == "yes" else " (not run)") for row in rows]
    figures = [{column: float(cell) for column, cell in row.items() if cell} for row in rows]
    return [{"row": label, **each} for label, each in zip(labels, figures, strict=True)]
