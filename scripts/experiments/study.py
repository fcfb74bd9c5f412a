"""What a run is made of, and the results that its folder holds so far."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from baselines import BASELINES
from corpus import Corpus, Songs, read_corpus
from pairs import Pair, song, subset
from rows import Row, Tuning

from upmt_hf.files import write_atomically
from upmt_hf.pipeline import UPMTPipeline
from upmt_hf.profile.recipe import Recipe


@dataclass(frozen=True)
class Scale:
    """How much is run.

    Attributes:
        few: Favorites in Tables IV to VIII.
        tokens: That each backbone is pre-trained on.
        epochs: The most for the paper's fine-tuning.
        effort: The share of their budgets that the baselines get.
        songs: The most training songs that are read.
    """

    few: int = 5
    tokens: int = 1_024_000
    epochs: int = 200
    effort: float = 1.0
    songs: int = 1500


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
        if self.data:
            return read_corpus(self.data, self.scale.songs)
        return Corpus(Songs.of(map(song, self.inputs)), Songs.of(map(song, self.favorites)))

    def pairs_of(self, row: Row) -> list[Pair]:
        return self.few if row.few else self.pairs

    def recipe(self, tuning: Tuning) -> Recipe:
        changes = {name: getattr(tuning, name) for name in ("events", "favorite_aware", "segment_length")}
        return Recipe.preset(tuning.method, **changes, epochs=self.scale.epochs, seed=self.seed)

    def pretrained_path(self, name: str) -> Path:
        """Where a pre-trained backbone or baseline is kept."""
        data = [str(Path(self.data).resolve()), self.scale.songs] if self.data else list(map(_file_digest, self.inputs))
        budget = self.scale.effort if name in BASELINES else self.scale.tokens
        return self.folder / "pretrained" / f"{name}-{_digest(data, budget, self.seed)}.safetensors"

    def tutor(self, row: Row, favorite: Path) -> Path:
        """The song that a row's model is tuned on."""
        return self.favorites[(self.favorites.index(favorite) + (row.model == "other")) % len(self.favorites)]

    def tuning_key(self, row: Row, favorite: Path) -> str:
        """Names everything that a row's model for a favorite depends on."""
        start = self.pretrained_path(row.pretrained).name if row.pretrained else self.pipe.base.identity.checksum
        recipe = row.tuning and self.recipe(row.tuning).model_dump_json()
        return _digest(start, recipe, row.track, _file_digest(self.tutor(row, favorite)))

    def profile_path(self, row: Row, favorite: Path) -> Path:
        """Where a row's adapter for a favorite is kept."""
        return self.folder / "profiles" / self.tuning_key(row, favorite)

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
        songs = [_file_digest(path) for path in (pair.input, *self.favorites)]  # some measures involve all favorites
        return _digest(self.tuning_key(row, pair.favorite), row.decoder, row.model, row.options, songs, self.seed)


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:16]


@cache
def _file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
