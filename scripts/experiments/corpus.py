"""The training songs of the backbones, the baselines and the n-gram."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, NamedTuple, Self

import numpy as np
from baselines.notes import NOTE, notes_of
from datasets import Dataset

from upmt_hf.errors import UPMTError
from upmt_hf.model.remi import remi
from upmt_hf.music.analysis import Analysis, analyse
from upmt_hf.training.corpus import open_songs

HELD_OUT = 20  # one song in so many validates, if the data has no split for that


@dataclass(frozen=True)
class Songs:
    """Songs in the two forms that the models read.

    Attributes:
        tokens: Each melody's REMI ids.
        notes: Each song's `NOTE` array.
    """

    tokens: list[np.ndarray]
    notes: list[np.ndarray]

    @classmethod
    def of(cls, songs: Iterable[Analysis]) -> Self:
        """Songs that are analysed already."""
        return cls._of_rows(map(_row, songs))

    @classmethod
    def read(cls, songs: Dataset, most: int) -> Self:
        """The usable ones of `most` songs spread evenly over a data set, which caches their analysis."""
        chosen = songs.select(np.unique(np.linspace(0, len(songs) - 1, most).astype(int)))
        keys = {"_release": version("upmt-hf")}  # another release may hear another melody
        return cls._of_rows(chosen.map(_read, input_columns="midi", remove_columns=chosen.column_names, fn_kwargs=keys))

    @classmethod
    def _of_rows(cls, rows: Iterable[dict[str, bytes]]) -> Self:
        usable = [row for row in rows if row["tokens"]]
        tokens = [np.frombuffer(row["tokens"], np.int64).copy() for row in usable]
        return cls(tokens, [np.frombuffer(row["notes"], NOTE) for row in usable])


class Corpus(NamedTuple):
    """What the small models learn from, and what they are scored on."""

    train: Songs
    validation: Songs


def read_corpus(data: str, most: int) -> Corpus:
    """The training and validation songs of a folder or a data set, `most` of each at most."""
    splits = open_songs(data)
    train = splits.get("train")
    if train is None or "midi" not in train.column_names or len(train) < 2:
        raise UPMTError(f"{data}: needs two or more songs to train on, as files or in a `midi` column")
    if not (validation := splits.get("validation")):
        train, validation = train.train_test_split(1 / HELD_OUT, seed=0).values()
    found = Corpus(Songs.read(train, most), Songs.read(validation, most))
    if not all(songs.tokens for songs in found):
        raise UPMTError(f"{data}: too few of its songs are usable")
    return found


def _row(song: Analysis) -> dict[str, bytes]:
    return {"tokens": remi().encode_lead(song.lead).astype(np.int64).tobytes(), "notes": notes_of(song).tobytes()}


def _read(midi: Any, _release: str) -> dict[str, bytes]:
    try:
        return _row(analyse(midi or b""))
    except UPMTError:
        return {"tokens": b"", "notes": b""}
