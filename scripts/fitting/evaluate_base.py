"""A base's losses on the pop songs of a split, in nats a note: evaluate_base.py CORPUS_DIR."""

import csv
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
import typer

from upmt_hf.model.line_tokens import ENDING, GAP, HEADER, NOTE, NOTHING, PITCH, encode_line, in_a_row, model_shift
from upmt_hf.model.loading import BASE_MODEL, load_base
from upmt_hf.model.modeling_upmt import UPMTForCausalLM
from upmt_hf.model.remi import remi
from upmt_hf.music.analysis import analyse
from upmt_hf.music.lead import Lead
from upmt_hf.music.structure.repeats import find_repeats


@torch.inference_mode()
def token_losses(model: UPMTForCausalLM, ids: np.ndarray) -> np.ndarray:
    """The loss of each token; 0 for the first."""
    tokens = torch.from_numpy(ids)
    return np.append(
        0, torch.nn.functional.cross_entropy(model(tokens[None]).logits[0, :-1], tokens[1:], reduction="none")
    )


def note_losses(model: UPMTForCausalLM, lead: Lead) -> dict[str, np.ndarray]:
    """Each note's losses. A line is alone and is not told its last pitch; its last note has no gap to choose."""
    ids, moved = remi().encode_lead(lead), lead.transposed(model_shift(lead))
    lines = [in_a_row([encode_line(moved, notes)]) for notes in lead.lines]
    for line in lines:
        line[ENDING] = remi()[NOTHING]
    notes = np.concatenate([token_losses(model, line)[HEADER:] for line in lines]).reshape(-1, NOTE)
    notes[[line[-1] for line in lead.lines], GAP] = np.nan
    return {
        "Pitch, in a whole song": token_losses(model, ids)[remi().kinds[ids] == "Pitch"],
        "Pitch, in a line": notes[:, PITCH],
        "Rhythm, in a line": notes[:, GAP],
    }


def main(corpus: Path, split: str = "test", model: str = BASE_MODEL) -> None:
    """Print the losses on all notes, and on those that repeat no earlier passage of their song."""
    with (corpus / "manifest.csv").open(newline="") as file:
        paths = [row["path"] for row in csv.DictReader(file) if (row["split"], row["source"]) == (split, "pop909")]
    leads, base, losses = [analyse(corpus / path).lead for path in paths], load_base(model), defaultdict(list)
    for lead in leads:
        for name, values in note_losses(base.model, lead).items():
            losses[name] += values.tolist()
    is_new = np.concatenate([find_repeats(lead) == np.arange(len(lead)) for lead in leads])
    print(f"{len(leads)} songs\n\n| Loss | All notes | The {is_new.mean():.0%} that are no repeats |\n|---|---|---|")
    for name, values in losses.items():
        print(f"| {name} | {np.nanmean(values):.2f} | {np.nanmean(np.array(values)[is_new]):.2f} |")


if __name__ == "__main__":
    typer.run(main)
