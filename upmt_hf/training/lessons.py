"""What an adapter learns from: the favorites as examples, and the weight of each token class in the loss."""

import numpy as np
import torch
from torch import Tensor

from upmt_hf.model.line_tokens import chosen_places, distinct_lines, encode_line, model_shift
from upmt_hf.model.remi import remi
from upmt_hf.music.lead import Lead
from upmt_hf.profile.recipe import Recipe
from upmt_hf.training.data import Example, line_example, segments, varied_line
from upmt_hf.training.loss import favorite_weights


class Lessons:
    """The favorites as a method's model reads them: REMI segments for the paper's, and single lines for the default.

    Attributes:
        class_weights: (vocabulary,).
        mean_weight: Over the tokens that are predicted.
    """

    def __init__(self, tunes: list[Lead], recipe: Recipe) -> None:
        self._recipe, self._random = recipe, np.random.default_rng(recipe.seed % 2**32)
        if recipe.method == "paper":
            self._songs = [remi().encode_lead(tune) for tune in tunes]
            predicted = [ids[1:] for ids in self._songs]
        else:
            leads = [tune.transposed(model_shift(tune)) for tune in tunes]
            self._lines = [(lead, notes) for lead in leads for notes in distinct_lines(lead)]
            predicted = [ids[chosen_places(ids)] for ids in (encode_line(*line) for line in self._lines)]
        targets = torch.from_numpy(np.concatenate(predicted))
        self.class_weights = class_weights(targets, recipe)
        self.mean_weight = float(self.class_weights[targets].mean())

    def epoch(self) -> list[Example]:
        """One pass over the favorites, in a new order."""
        length = self._recipe.segment_length
        if self._recipe.method == "paper":
            examples = segments(self._songs, length)
            return [examples[index] for index in self._random.permutation(len(examples))]
        # Lines share a row only to save padding. The rows are filled evenly, longest line first.
        lines = sorted((varied_line(*line, self._random) for line in self._lines), key=len, reverse=True)
        rows: list[list[np.ndarray]] = [[] for _ in range(min(-(-sum(map(len, lines)) // length), len(lines)))]
        for start in range(0, len(lines), len(rows)):
            rows.sort(key=lambda row: sum(map(len, row)))
            for row, line in zip(rows, lines[start:], strict=False):
                row.insert(self._random.integers(len(row) + 1), line)
        return [line_example(rows[index]) for index in self._random.permutation(len(rows))]


def class_weights(favorite_ids: Tensor, recipe: Recipe) -> Tensor:
    """The loss weight of each token class: (vocabulary,)."""
    if not recipe.favorite_aware:
        return torch.ones(len(remi()))
    kinds = [event.title() for event in recipe.events]
    if recipe.method == "default":  # a line's rhythm is its gaps
        kinds = [kind.replace("Position", "Duration") for kind in kinds]
    return favorite_weights(favorite_ids, torch.from_numpy(np.isin(remi().kinds, kinds)), recipe.alpha)
