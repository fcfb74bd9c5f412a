"""What each listener of the listening test hears, in which order, and what they have answered so far."""

import hashlib
import random
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from pairs import Pair, by_favorite, song
from ratings import CHOICES, COLUMNS, LENGTHS, QUESTIONS, RECOGNITION, Item, item_of, listener_key, read_answers
from sheets import sheet_bytes

from upmt_hf.editing.recognise import recognise
from upmt_hf.errors import UPMTError
from upmt_hf.files import write_atomically
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.metrics import pattern_similarity


@dataclass(frozen=True)
class Trial:
    """One version for one listener to judge.

    Attributes:
        rater: The listener.
        pair: The songs that it was made from.
        row: How it was made.
        choices: The songs among which to recognise its favorite. Without any, it is to be rated.
    """

    rater: str
    pair: Pair
    row: str
    choices: tuple[Path, ...] = ()

    @property
    def item(self) -> Item:
        return item_of(self.rater, self.pair.name, self.row, is_recognition=bool(self.choices))

    @property
    def ticket(self) -> str:
        """Stands for it in the page, which must not learn the row or the right answer."""
        return hashlib.sha256(repr(self.item).encode()).hexdigest()[:16]


class Panel:
    """Deals trials and keeps the answers. A listener's place follows from the ratings files alone, so nothing loses it.

    Args:
        pairs: What may be played.
        folder: The output of run.py. Its ratings files are read, and a new one is written.
        rows: The versions of each pair that are compared.
    """

    def __init__(self, pairs: list[Pair], folder: Path, rows: list[str]) -> None:
        self.folder, self.rows = folder, list(dict.fromkeys(rows))
        self.pairs = by_favorite([pair for pair in pairs if all(self._path(pair, row).is_file() for row in rows)])
        if not self.pairs:
            raise UPMTError(f"{folder}: no pair has outputs for all of {', '.join(rows)}; run run.py first")
        earlier = sorted(folder.glob("ratings-*.csv"))
        self._answered = {answer["item"] for path in earlier for answer in read_answers(path)}
        self.sheet = folder / time.strftime(f"ratings-%Y%m%d-%H%M%S-{len(earlier) + 1}.csv")
        self._lines: list[list[object]] = []
        self._lock = threading.Lock()

    def trials(self, rater: str, favorite: Path) -> list[Trial]:
        """A listener's whole test, in a random order that is always the same for them."""
        return list(self._trials(rater, favorite, random.Random(listener_key(rater))))

    def remaining(self, rater: str, favorite: Path) -> list[Trial]:
        """The trials that they have not answered."""
        return [trial for trial in self.trials(rater, favorite) if trial.item not in self._answered]

    def version(self, trial: Trial) -> Analysis:
        """What is played."""
        return _output(trial.pair.input, self._path(trial.pair, trial.row))

    def answer(self, trial: Trial, scores: list[int], heard: Path | None) -> None:
        """Save a trial's scores or the song that was heard, with its pattern similarity. A second answer is dropped."""
        melody, liked = self.version(trial).lead.pitches, song(trial.pair.favorite).lead.pitches
        similarity = [round(pattern_similarity(melody, [liked], length), 4) for length in LENGTHS]
        rated = [""] * len(QUESTIONS) if heard else scores
        recognised = [heard.stem, int(heard == trial.pair.favorite)] if heard else ["", ""]
        line = [trial.rater, trial.pair.name, trial.row, *rated, *similarity, *recognised]
        with self._lock:
            if trial.item not in self._answered:
                write_atomically(self.sheet, sheet_bytes([COLUMNS + RECOGNITION, *self._lines, line]))
                self._lines.append(line)
                self._answered.add(trial.item)

    def _trials(self, rater: str, favorite: Path, chance: random.Random) -> Iterator[Trial]:
        """Round by round, each row is to be recognised, and then each is rated.

        One would always answer with one's own favorite, so a version to be recognised is made from any of four.
        """
        others = [path for path in self.pairs if path != favorite]
        choices = [favorite, *chance.sample(others, CHOICES - 1)] if len(others) >= CHOICES - 1 else []
        choices.sort()
        orders = {path: chance.sample(own, len(own)) for path, own in self.pairs.items()}
        for turn, pair in enumerate(orders[favorite]):
            for row in chance.sample(self.rows, len(self.rows)) if choices else ():
                for hidden in orders[chance.choice(choices)][turn : turn + 1]:
                    yield Trial(rater, hidden, row, tuple(choices))
            for row in chance.sample(self.rows, len(self.rows)):
                yield Trial(rater, pair, row)

    def _path(self, pair: Pair, row: str) -> Path:
        return self.folder / "outputs" / row / f"{pair.name}.mid"


@lru_cache(64)
def _output(source: Path, output: Path) -> Analysis:
    return recognise(song(source), output)
