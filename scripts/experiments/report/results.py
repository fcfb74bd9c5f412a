"""The paper's tables and ours, with whichever rows are finished."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from backbones.networks import BACKBONES
from measures.hearing import LADDER
from pairs import Pair, song
from rows import PARTS

from report.scores import Scores
from report.table import Table
from upmt_hf.model.remi import remi
from upmt_hf.training.data import segments

PUBLISHED = Path(__file__).with_name("published.csv")  # Tables II to IX of Hu, Liu, Chen and Liu
OVERLAPS = ["d_p", "d_n", "d_d", "d_ioi"]
PS = ["ps2", "ps3", "ps4", "ps5"]
LIKENESS = ["ps4", "ps5", "quoted", "quoted_in_rhythm", "longest_copy", "lifted", "identified"]
FIT = ["clash", "off_key", "form", "rise", "variety", "repeats", "leaps", "span"]
HEARD = [*LADDER, "input_heard", "new", "manner"]
SHARES = [*LADDER, "input_heard", "manner", "identified"]  # of outputs, so they have no spread
PAPERS = ["input", "popmag", "cyclegan", "ttm", "plain-loss", "favorite-aware", "paper"]
METHODS = [*PAPERS, "default", "instant", "pitch-only", "favorite-key"]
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
    few = scores.study.few
    events, ablation, lengths, patterns, busiest = (
        [row.name for row in PARTS[part]] for part in ("events", "ablation", "segments", "patterns", "tracks")
    )
    backbones, attentions = ["input", "cnn", "rnn", "lstm", "tf-xl"], ["local", "relative-local", "relative-global"]
    with_favorite, with_input = (
        [d + tracks + end for tracks in ("", "_all") for d in OVERLAPS] for end in ("", "_input")
    )
    taken_apart = ["whole", "new", "manner", "ps4", "longest_copy", *FIT, "ngram_loss"]
    layouts: list[tuple[str, str, list[str], list[str], list[Pair]]] = [
        ("heard", "What a listener would know", METHODS, HEARD, []),
        ("table-2", "Table II. Overlap with the favorite", METHODS + busiest, with_favorite, []),
        ("likeness", "Likeness to the favorite", METHODS, LIKENESS, []),
        ("fit", "Fit to the song", METHODS, FIT, []),
        ("table-3", "Table III. Overlap with the input, by bar", METHODS[1:] + busiest[1:], with_input, []),
        ("table-4", "Table IV. Which event is transferred", events, OVERLAPS, few),
        ("table-5", "Table V. Segment length", lengths, [*OVERLAPS, "epochs"], few),
        ("table-6", "Table VI. Pattern similarity by segment length", lengths, PS, few),
        ("table-7", "Table VII. Backbones", backbones, [*OVERLAPS, "ps4"], few),
        ("table-8", "Table VIII. Attentions", [*attentions, "tf-xl"], [*OVERLAPS, "ps4"], few),
        ("table-9", "Table IX. The loss and the two steps", ["input", *PAPERS[-3:]], [*OVERLAPS, "ps4"], []),
        ("patterns", "The signature pattern's length", patterns, [*OVERLAPS[:2], *PS, "clash"], few),
        ("ablation", "The default without each part", ablation, taken_apart, []),
    ]
    yield event_counts(scores)
    for name, title, names, measures, pairs in layouts:
        finished = [each for each in names if scores.records(each)]
        if set(finished) - {"input", "default"} or finished == names:
            wide = name == "ablation"
            rows = [_summary(scores, each, measures, pairs, spread=not wide) for each in finished]
            title += f" ({len(pairs or scores.study.pairs)} pairs)."
            yield Table(name, title, rows + _published(name), 3 if name in ("table-6", "fit", "ablation") else 2)
    if all(map(scores.records, ablation)):
        losses = [{"model": name, "pitch_loss": loss} for name, loss in scores.validation_losses.items()]
        yield Table(
            "pitch-loss", f"Nats a pitch on {len(scores.study.corpus.validation.tokens)} validation songs.", losses, 3
        )


def event_counts(scores: Scores) -> Table:
    """Table I."""
    songs = [remi().encode_lead(song(path).lead) for path in scores.study.favorites]
    rows = []
    for kind, (mean, spread) in PUBLISHED_COUNTS.items():
        counts = [len(segments([ids], 128)) if kind == "Segments" else sum(remi().kinds[ids] == kind) for ids in songs]
        rows.append({"event": kind, **_mean("count", np.array(counts)), "published": mean, "published_sd": spread})
    return Table("table-1", f"Table I. Events in a favorite's melody ({len(songs)} favorites).", rows, 1)


def _summary(
    scores: Scores, name: str, measures: list[str], pairs: Sequence[Pair], spread: bool = True
) -> dict[str, Any]:
    row: dict[str, Any] = {"row": name}
    for measure in measures:
        values = scores.values(name, measure, pairs)
        if measure == "longest_copy":
            row[measure] = int(values.max())
        else:
            row |= _mean(measure.removesuffix("_input"), values, spread and measure not in SHARES)
    return row | ({"pitch_loss": scores.backbone_loss(name)} if name in BACKBONES else {})


def _mean(column: str, values: np.ndarray, spread: bool = True) -> dict[str, float]:
    return {column: float(values.mean())} | ({f"{column}_sd": float(values.std())} if spread else {})


def _published(table: str) -> list[dict[str, Any]]:
    with PUBLISHED.open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row.pop("table") == table]
    labels = [f"published: {row.pop('row')}" for row in rows]
    figures = [{column: float(cell) for column, cell in row.items() if cell} for row in rows]
    return [{"row": label, **each} for label, each in zip(labels, figures, strict=True)]
