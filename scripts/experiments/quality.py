"""The default method beyond the main pairs: other songs, small favorites and each control. Prints Markdown."""

import csv
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import cycle, product
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from measures import longest_copy, measure
from pairs import read_pairs, song

from upmt_hf import BASE_MODEL, Profile, UPMTPipeline, demo
from upmt_hf.music.analysis import Analysis, analyse
from upmt_hf.music.notation import lead_to_midi

COLUMNS = "whole input_heard new manner rise ps4 d_p d_n clash off_key form leaps longest_copy".split()  # noqa: SIM905
OTHER_INPUTS, HYMNS = 30, 5
SAMPLE = 4  # the controls run on every fourth pair, which meets every favorite and every input

Case = tuple[Analysis, Analysis]  # favorite, input


class Trials:
    """Transfers and scores sets of cases, tuning on each favorite once."""

    def __init__(self, model: str, favorites: list[Analysis]) -> None:
        self.pipe, self.favorites = UPMTPipeline.from_pretrained(model), favorites
        self.profile = cache(lambda *songs: self.pipe.personalize(songs))

    def scores(self, favorite: Analysis, source: Analysis, **options: Any) -> dict[str, float]:
        """One case. Of several takes the last counts."""
        result = self.pipe(source, profile=self.profile(favorite), **{"takes": 1} | options)[-1]
        return measure(result.output, source, favorite, [other for other in self.favorites if other is not favorite])

    def row(self, name: str, cases: list[Case], **options: Any) -> str:
        """A table row of means, the longest copy, and the case that clashes most."""
        scores = [self.scores(*case, **options) for case in cases]
        means = [f"{np.mean([each[column] for each in scores]):.3f}" for column in COLUMNS[:-1]]
        worst = int(np.argmax([each["clash"] for each in scores]))
        where = f"{scores[worst]['clash']:.2f} ({Path(cases[worst][1].song.name).stem[:20]})"
        return _row([name, len(cases), *means, max(each["longest_copy"] for each in scores), where])

    def shared_quotes(self, inputs: list[Analysis]) -> Iterator[str]:
        """For the favorites in threes: each one's share of the quotes, and how the results fit."""
        for start in range(0, len(self.favorites) - 2, 3):
            trio = self.favorites[start : start + 3]
            profile: Profile = self.profile(*trio)
            results = self.pipe(inputs, profile=profile)
            counts = Counter(quote.favorite for result in results for quote in result.quotes)
            fit = [np.mean([result.metrics[name] for result in results]) for name in ("clash", "off_key", "form")]
            copies = [longest_copy(r.output.lead.pitches, each.lead.pitches) for r, each in product(results, trio)]
            shares = ", ".join(f"{counts[index] / counts.total():.2f}" for index in range(3))
            yield _row([f"{start + 1} to {start + 3}", shares, *(f"{value:.3f}" for value in fit), max(copies)])


def _row(cells: list[Any]) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def _header(names: list[str]) -> str:
    return f"{_row(names)}\n{_row(['---'] * len(names))}"


def main(
    corpus: Annotated[Path, typer.Argument(help="A folder with manifest.csv and pairs-SPLIT.csv.")],
    split: str = "test",
    model: str = BASE_MODEL,
) -> None:
    """Measure the sets that docs/quality.md reports."""
    pairs = read_pairs(corpus / f"pairs-{split}.csv")
    cases = [(song(pair.favorite), song(pair.input)) for pair in pairs]
    favorites, inputs = (list(dict.fromkeys(column)) for column in zip(*cases, strict=True))
    paired = {path.resolve() for pair in pairs for path in (pair.favorite, pair.input)}
    with (corpus / "manifest.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == split and row["melody_track"]]
    rows = [row for row in rows if (corpus / row["path"]).resolve() not in paired and row["has_accompaniment"] == "1"]
    others = [song(corpus / row["path"]) for row in rows[:: len(rows) // OTHER_INPUTS][:OTHER_INPUTS]]
    hymns = [song(corpus / row["path"]) for row in rows if row["source"] == "open_hymnal"][:HYMNS]
    tune = analyse(demo.FAVORITE).lead
    eight_bars = analyse(lead_to_midi(tune[tune.bar_numbers <= 8]))

    trials, sample = Trials(model, favorites), cases[::SAMPLE]
    print(_header(["set", "pairs", *COLUMNS, "worst clash"]))
    sets: list[tuple[str, list[Case], dict[str, Any]]] = [
        ("other inputs", list(zip(cycle(favorites), others)), {}),
        ("one-verse hymns as favorites", list(product(hymns, inputs)), {}),
        ("an 8-bar favorite", list(product([eight_bars], inputs)), {}),
        ("the default", cases, {}),
        ("`--events pitch`", cases, {"events": "pitch"}),
        ("`--instant`", cases, {"instant": True}),
        ("`--key favorite --strength 1`", cases, {"key": "favorite", "strength": 1}),
        ("`--keep-backing`", sample, {"keep_backing": True}),
        ("`--range C4-E5`", sample, {"range": "C4-E5"}),
        ("the last of `--takes 3`", sample, {"takes": 3}),
        *((f"`--strength {strength}`", sample, {"strength": strength}) for strength in (0, 0.2, 0.4, 1)),
    ]
    for name, chosen, options in sets:
        print(trials.row(name, chosen, **options), flush=True)
    print("\n" + _header(["three favorites", "shares of the quotes", "clash", "off_key", "form", "longest_copy"]))
    print(*trials.shared_quotes(inputs), sep="\n")


if __name__ == "__main__":
    typer.run(main)
