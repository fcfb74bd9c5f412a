"""Save the data set that the packaged base is trained on: corpus_dataset.py CORPUS_DIR OUT_DIR.

It holds the manifest's `train` pieces that have a labelled melody, and validates on its `valid` pop songs. Its
`pieces.txt` lists the former; as `scripts/fitting/pieces/base.txt`, that list gives the packaged base its credits.
"""

import csv
from pathlib import Path

import typer
from datasets import Dataset, DatasetDict

# How much more often than by its length a source is drawn: songs before dance tunes and string quartets.
WEIGHTS = {"pop909": 1.7, "openscore_quartets": 0.25, "ceol_rince": 0.6, "mutopia": 0.8, "openewld": 2.0}


def main(corpus: Path, out: Path) -> None:
    with (corpus / "manifest.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["melody_track"]]
    splits = {
        "train": [row for row in rows if row["split"] == "train"],
        "validation": [row for row in rows if row["split"] == "valid" and row["source"] == "pop909"],
    }
    DatasetDict(
        {
            name: Dataset.from_list(
                [{"midi": (corpus / r["path"]).read_bytes(), "weight": WEIGHTS.get(r["source"], 1.0)} for r in chosen]
            )
            for name, chosen in splits.items()
        }
    ).save_to_disk(out)
    (out / "pieces.txt").write_text("".join(sorted(f"{row['path']}\n" for row in splits["train"])), encoding="utf-8")


if __name__ == "__main__":
    typer.run(main)
