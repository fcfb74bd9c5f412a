"""A blind listening test of the outputs of run.py: listening.py PAIRS.csv DIR."""

import random
import sys
import threading
import time
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import gradio as gr
import numpy as np
import typer
from pairs import Pair, by_favorite, read_pairs, song
from ratings import COLUMNS, LENGTHS, QUESTIONS, SCALE
from sheets import sheet_bytes
from typer import Option

from upmt_hf.editing.rewrite import recognise
from upmt_hf.errors import UPMTError
from upmt_hf.files import write_atomically
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.metrics import pattern_similarity
from upmt_hf.render.audio import render_audio

LONGEST_NAME = 80


@dataclass
class Round:
    """One listener's way through the versions of one pair. It stays on the server, so the page never names a row."""

    rater: str
    pair: Pair
    rows: list[str]
    rated: int = 0


@dataclass
class ListeningTest:
    """Deals rounds and keeps the ratings.

    Attributes:
        pairs: What may be played.
        folder: The output of run.py.
        rows: The versions of each pair that are compared.
        sheet: Where the ratings go.
    """

    pairs: list[Pair]
    folder: Path
    rows: list[str]
    sheet: Path
    _ratings: list[list[Any]] = field(default_factory=list)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        self.pairs = [pair for pair in self.pairs if all(self._path(pair, row).is_file() for row in self.rows)]
        if not self.pairs:
            raise UPMTError(f"{self.folder}: no pair has outputs for all of {', '.join(self.rows)}; run run.py first")

    def deal(self, rater: str, favorite: Path) -> Round:
        """A random input for the listener's favorite, with its versions in a random order."""
        pair = random.choice(by_favorite(self.pairs)[favorite])
        return Round(" ".join(rater.split())[:LONGEST_NAME], pair, random.sample(self.rows, len(self.rows)))

    def version(self, turn: Round) -> Analysis:
        """The version that is to be rated next."""
        return _output(turn.pair.input, self._path(turn.pair, turn.rows[turn.rated]))

    def rate(self, turn: Round, answers: list[int]) -> None:
        """Save the answers with the version's pattern similarity, and move on."""
        melody, liked = self.version(turn).lead.pitches, song(turn.pair.favorite).lead.pitches
        similarity = [round(pattern_similarity(melody, [liked], length), 4) for length in LENGTHS]
        with self._lock:
            self._ratings.append([turn.rater, turn.pair.name, turn.rows[turn.rated], *answers, *similarity])
            write_atomically(self.sheet, sheet_bytes([COLUMNS, *self._ratings]))
        turn.rated += 1

    def _path(self, pair: Pair, row: str) -> Path:
        return self.folder / "outputs" / row / f"{pair.name}.mid"


@lru_cache(64)
def _output(source: Path, output: Path) -> Analysis:
    return recognise(song(source), output)


def _sound(analysis: Analysis) -> tuple[int, np.ndarray]:
    audio = render_audio(analysis)
    return audio.rate, (audio.samples * 32767).astype(np.int16)


def page(test: ListeningTest) -> gr.Blocks:
    """The page: pick a favorite, hear it and the original song, and rate each version."""
    favorites = list(by_favorite(test.pairs))
    with gr.Blocks(title="Listening test", analytics_enabled=False, delete_cache=(3600, 7200)) as blocks:
        gr.Markdown("# Listening test\nHear both songs, then rate each version from 1 (lowest) to 5 (highest).")
        state = gr.State()
        with gr.Row():
            rater = gr.Textbox(label="Your name or code", max_length=LONGEST_NAME)
            choice = gr.Dropdown([(path.stem, n) for n, path in enumerate(favorites)], value=0, label="Your favorite")
        start = gr.Button("Start")
        with gr.Row():
            references = [gr.Audio(label=label, interactive=False) for label in ("Favorite", "Original song")]
        status, player = gr.Markdown(), gr.Audio(label="Version", interactive=False)
        answers = [gr.Radio(list(SCALE), label=question) for question in QUESTIONS.values()]
        save = gr.Button("Save and go on", variant="primary")

        def shown(turn: Round) -> list[Any]:
            blank = [None] * len(answers)
            if turn.rated == len(turn.rows):
                return [None, "Thank you. Press Start for another song.", None, *blank]
            return [turn, f"Version {turn.rated + 1} of {len(turn.rows)}", _sound(test.version(turn)), *blank]

        def begin(name: str | None, favorite: int) -> list[Any]:
            if not (name or "").strip():
                raise gr.Error("Give your name or a code first.", print_exception=False)
            turn = test.deal(name or "", favorites[favorite])
            return [*shown(turn), *(_sound(song(path)) for path in turn.pair)]

        def answer(turn: Round | None, *given: int | None) -> list[Any]:
            if turn is None or None in given:
                raise gr.Error("Answer all three questions." if turn else "Press Start first.", print_exception=False)
            test.rate(turn, [each for each in given if each])
            return shown(turn)

        trial = [state, status, player, *answers]
        start.click(begin, [rater, choice], [*trial, *references], api_name="start")
        save.click(answer, [state, *answers], trial, api_name="rate")
    return blocks


def main(
    pairs: Path,
    folder: Annotated[Path, typer.Argument(help="The output folder of run.py.")],
    rows: Annotated[str, Option(help="The rows to compare.")] = "input,plain-loss,paper,default,rhythm",
    host: Annotated[str, Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    port: int | None = None,
) -> None:
    """Serve the listening test. Each start of it writes a new ratings file in the folder."""
    sheet = folder / time.strftime("ratings-%Y%m%d-%H%M%S.csv")
    try:
        test = ListeningTest(read_pairs(pairs), folder, [row.strip() for row in rows.split(",")], sheet)
    except UPMTError as error:
        sys.exit(f"error: {error}")
    print(f"Ratings go to {sheet}", flush=True)
    page(test).launch(server_name=host, server_port=port, share=False, run_history=False, enable_monitoring=False)


if __name__ == "__main__":
    typer.run(main)
