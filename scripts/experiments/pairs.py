"""The list of favorites and inputs, and fixed subsets of it."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from sheets import read_sheet

from upmt_hf.errors import UPMTError
from upmt_hf.music.analysis import Analysis, analyse
from upmt_hf.music.melody.finder import Track


class Pair(NamedTuple):
    """A favorite, and a song to transfer."""

    favorite: Path
    input: Path

    @property
    def name(self) -> str:
        """The stem of its outputs."""
        return f"{self.input.stem}__{self.favorite.stem}"


@cache
def song(path: Path, track: Track = None) -> Analysis:
    """A file, analysed once."""
    return analyse(path, track=track)


def read_pairs(path: Path) -> list[Pair]:
    """The different pairs of a CSV file with the columns `favorite,input`, whose paths are relative to it."""
    pairs: dict[str, Pair] = {}
    for line, row in read_sheet(path, Pair._fields):
        if not all(row.values()):
            raise UPMTError(f"{path}, line {line}: needs both a favorite and an input")
        pair = Pair(*(path.parent / row[column].replace("\\", "/") for column in Pair._fields))
        if pairs.setdefault(pair.name.casefold(), pair) != pair:
            raise UPMTError(f"{path}, line {line}: an earlier pair's output is also {pair.name}.mid; rename a song")
    if not pairs:
        raise UPMTError(f"{path}: has no pairs")
    return list(pairs.values())


def by_favorite(pairs: list[Pair]) -> dict[Path, list[Pair]]:
    """Each favorite's pairs, in the list's order."""
    groups: dict[Path, list[Pair]] = {}
    for pair in pairs:
        groups.setdefault(pair.favorite, []).append(pair)
    return groups


def subset(pairs: list[Pair], favorites: int, inputs: int) -> list[Pair]:
    """Favorites spread evenly over the list. The n-th has `inputs` of its pairs, starting from its n-th."""
    groups = list(by_favorite(pairs).values())
    count = min(favorites, len(groups))
    chosen = [groups[index * len(groups) // count] for index in range(count)]
    return [own[(turn + n) % len(own)] for turn, own in enumerate(chosen) for n in range(min(inputs, len(own)))]
