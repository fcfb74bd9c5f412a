"""The stored results of a study, read back for the tables and figures."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from backbones.networks import CONTEXT
from backbones.training import pitch_loss
from measures.ngram import IntervalNgram
from pairs import Pair
from rows import ROWS
from study import Study
from work import load_pretrained

from upmt_hf.model.remi import remi


class Scores:
    """Reads each finished row once, and works out what needs the training songs only when it is asked for."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self._records: dict[str, dict[Pair, dict[str, Any]]] = {}
        self._losses: dict[str, float] = {}

    def records(self, name: str) -> dict[Pair, dict[str, Any]]:
        """A row's record for each of its pairs; none until all are there."""
        if name not in self._records:
            pairs = self.study.pairs_of(ROWS[name])
            found = {pair: record for pair in pairs if (record := self.study.load(ROWS[name], pair))}
            if len(found) < len(pairs):
                return {}
            self._records[name] = found
        return self._records[name]

    def forget(self, names: Iterable[str]) -> None:
        """Read these rows again, as they may have been redone."""
        for name in names:
            self._records.pop(name, None)

    def values(self, name: str, measure: str, pairs: Sequence[Pair] = ()) -> np.ndarray:
        """One measure for each pair. `ngram_loss` is in nats a note, and `epochs` counts the fine-tuning's."""
        records = [self.records(name)[pair] for pair in pairs or self.records(name)]
        for record in records:
            if measure == "ngram_loss" and measure not in record["measures"]:
                record["measures"][measure] = self.ngram.loss([np.array(record["pitches"])])
            record["measures"]["epochs"] = len(record["losses"])
        return np.array([record["measures"][measure] for record in records])

    @cached_property
    def ngram(self) -> IntervalNgram:
        return IntervalNgram(map(_pitches, self.study.corpus.train.tokens))

    @cached_property
    def validation_losses(self) -> dict[str, float]:
        """Nats a pitch on the validation songs."""
        songs, base = self.study.corpus.validation.tokens, self.study.pipe.model
        return {
            "interval n-gram": self.ngram.loss(map(_pitches, songs)),
            "base, without chords": pitch_loss(base, [ids[remi().kinds[ids] != "Chord"] for ids in songs]),
            "base": pitch_loss(base, songs),
        }

    def backbone_loss(self, name: str) -> float:
        """The same for a backbone before fine-tuning."""
        if name not in self._losses:
            self._losses[name] = pitch_loss(
                load_pretrained(self.study, name), self.study.corpus.validation.tokens, CONTEXT
            )
        return self._losses[name]


def _pitches(ids: np.ndarray) -> np.ndarray:
    tokens = remi().ids_of("Pitch")
    return ids[(ids >= tokens.start) & (ids < tokens.stop)] - tokens.start
