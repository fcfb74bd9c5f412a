"""What a run is made of, and the results that its folder holds so far."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pairs import Pair, song, subset
from rows import Row, Tuning

from upmt_hf.files import write_atomically
from upmt_hf.model.remi import remi
from upmt_hf.pipeline import UPMTPipeline
from upmt_hf.profile.recipe import Recipe
from upmt_hf.training.corpus import usable_songs
from upmt_hf.training.pretrain import COLUMNS, PretrainArguments, split_by_song, tokenized


@dataclass(frozen=True)
class Scale:
    """How much is run.

    Attributes:
        few: Favorites in Tables IV to VIII.
        tokens: That each backbone is pre-trained on.
        epochs: The most for the paper's fine-tuning.
    """

    few: int = 5
    tokens: int = 2_048_000
    epochs: int = 200


class Corpus(NamedTuple):
    """Tokenized songs for the backbones and the n-gram, and how much more often each training song is drawn."""

    train: list[np.ndarray]
    weights: np.ndarray
    validation: list[np.ndarray]


@dataclass
class Study:
    """A run. A stored result counts only while its songs, model, recipe and seed are the run's.

    Attributes:
        pairs: The songs.
        folder: For all results.
        model: The base.
        data: Training songs. Without them, the pairs' inputs train and their favorites validate.
        scale: How much is run.
        seed: For everything.
    """

    pairs: list[Pair]
    folder: Path
    model: str
    data: str | None = None
    scale: Scale = Scale()
    seed: int = 0

    @cached_property
    def pipe(self) -> UPMTPipeline:
        return UPMTPipeline.from_pretrained(self.model)

    @cached_property
    def favorites(self) -> list[Path]:
        return list(dict.fromkeys(pair.favorite for pair in self.pairs))

    @cached_property
    def inputs(self) -> list[Path]:
        return list(dict.fromkeys(pair.input for pair in self.pairs))

    @cached_property
    def few(self) -> list[Pair]:
        """The pairs of Tables IV to VIII."""
        return subset(self.pairs, self.scale.few, 1)

    @cached_property
    def corpus(self) -> Corpus:
        if not self.data:
            inputs, favorites = (
                [remi().encode_lead(song(path).lead) for path in paths] for paths in (self.inputs, self.favorites)
            )
            return Corpus(inputs, np.ones(len(inputs)), favorites)
        splits = split_by_song(usable_songs(self.data, tokenized, COLUMNS, None)[0], PretrainArguments.validation_share)
        train, validation = (list(split.with_format("numpy")["input_ids"]) for split in splits)
        weights = np.array(splits[0]["weight"]) if "weight" in splits[0].column_names else np.ones(len(train))
        return Corpus(train, weights, validation)

    def pairs_of(self, row: Row) -> list[Pair]:
        return self.few if row.few else self.pairs

    def recipe(self, tuning: Tuning) -> Recipe:
        changes = {name: getattr(tuning, name) for name in ("events", "favorite_aware", "segment_length")}
        return Recipe.preset(tuning.method, **changes, epochs=self.scale.epochs, seed=self.seed)

    def backbone_path(self, name: str) -> Path:
        """Where a pre-trained backbone is kept."""
        data = str(Path(self.data).resolve()) if self.data else list(map(_file_digest, self.inputs))
        return self.folder / "backbones" / f"{name}-{_digest(data, self.scale.tokens, self.seed)}.safetensors"

    def tuning_key(self, tuning: Tuning | None, favorite: Path) -> str:
        """Names everything that a tuned model depends on."""
        backbone = tuning and tuning.backbone
        start = self.backbone_path(backbone).name if backbone else self.pipe.base.identity.checksum
        return _digest(start, tuning and self.recipe(tuning).model_dump_json(), _file_digest(favorite))

    def load(self, row: Row, pair: Pair) -> dict[str, Any] | None:
        """The record that `store` kept, unless it is out of date."""
        path = self._record_path(row, pair)
        record = json.loads(path.read_bytes()) if path.is_file() else {}
        return record if record.get("key") == self._key(row, pair) else None

    def store(self, row: Row, pair: Pair, midi: bytes, record: dict[str, Any]) -> None:
        """Keep an output, and then the record that marks it as done."""
        write_atomically(self.folder / "outputs" / row.name / f"{pair.name}.mid", midi)
        write_atomically(self._record_path(row, pair), json.dumps(record | {"key": self._key(row, pair)}).encode())

    def _record_path(self, row: Row, pair: Pair) -> Path:
        return self.folder / "records" / row.name / f"{pair.name}.json"

    def _key(self, row: Row, pair: Pair) -> str:
        songs = [_file_digest(path) for path in (pair.input, *self.favorites)]  # `identified` involves all favorites
        return _digest(self.tuning_key(row.tuning, pair.favorite), row.decoder, row.options, songs, self.seed)


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:16]


@cache
def _file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
