"""A blind listening test of the outputs of run.py: listening.py PAIRS.csv DIR."""

import sys
from functools import lru_cache
from pathlib import Path
from string import ascii_uppercase
from typing import Annotated, Any

import gradio as gr
import typer
from pairs import read_pairs, song
from panel import Panel, Trial
from ratings import CHOICES, QUESTIONS, SCALE
from typer import Option

from upmt_hf.errors import UPMTError
from upmt_hf.music.analysis import Analysis
from upmt_hf.render.audio import render_audio

ROWS = "input,popmag,cyclegan,ttm,plain-loss,paper,default"
LONGEST_NAME = 80
LETTERS = ascii_uppercase[:CHOICES]
# The events of Gradio's own players do not leave their shadow roots, so `play` itself is wrapped.
ONE_PLAYER_AT_A_TIME = """<script>
{
  const takeOver = (player) => {
    if (window.sounding !== player) window.sounding?.pause();
    window.sounding = player;
  };
  const start = HTMLMediaElement.prototype.play;
  HTMLMediaElement.prototype.play = function () {
    takeOver(this);
    return start.call(this);
  };
  document.addEventListener("play", (event) => takeOver(event.target), true);
}
</script>"""

Updates = dict[gr.components.Component | gr.Column, Any]


@lru_cache(32)
def _sound(analysis: Analysis) -> bytes:
    return render_audio(analysis).mp3()


def _references(trial: Trial) -> dict[str, Path]:
    """The songs that can be played beside a version, by their labels."""
    choices = {f"Song {letter}: {path.stem}": path for letter, path in zip(LETTERS, trial.choices, strict=False)}
    return choices or {"Your favorite": trial.pair.favorite, "The original song": trial.pair.input}


class Page:
    """The controls, and what they do. The browser keeps who is listening, and the ticket of the trial that it shows."""

    def __init__(self, panel: Panel) -> None:
        self.panel, self.favorites = panel, list(panel.pairs)
        with gr.Blocks(title="Listening test", analytics_enabled=False, delete_cache=(3600, 7200)) as self.blocks:
            self._lay_out()
            shown = [self.place, self.status, self.form, *self.references, self.player, self.heard, *self.scores]
            wiring = {"outputs": [*shown, self.reminder, self.rater, self.favorite], "show_progress_on": self.status}
            self.blocks.load(self.resume, self.place, api_name="resume", **wiring)
            self.start.click(self.begin, [self.rater, self.favorite], api_name="start", **wiring)
            self.save.click(self.answer, [self.place, self.heard, *self.scores], api_name="rate", **wiring)
            self.place.change(self.prepare, self.place, api_name="prepare")
            for button in (self.start, self.save):
                button.click(None, js="() => window.sounding?.pause()")

    def _lay_out(self) -> None:
        # A secret that outlives the server lets a listener go on after a restart. It guards nothing.
        self.place = gr.BrowserState(storage_key="upmt-listening", secret="upmt-listening")
        gr.Markdown("# Listening test\nYou may stop at any time. Give the same name and favorite to go on.")
        with gr.Row():
            self.rater = gr.Textbox(label="Your name or code", max_length=LONGEST_NAME)
            names = [(path.stem, index) for index, path in enumerate(self.favorites)]
            self.favorite = gr.Dropdown(names, value=0, label="Your favorite")
        self.start = gr.Button("Start")
        self.status = gr.Markdown(min_height=60, elem_id="status")
        with gr.Column(visible=False) as self.form:
            self.player = gr.Audio(label="This version", interactive=False, buttons=[], elem_id="version")
            with gr.Row():
                self.references = [gr.Audio(interactive=False, buttons=[], min_width=400) for _ in range(CHOICES)]
            letters = [(f"Song {letter}", index) for index, letter in enumerate(LETTERS)]
            self.heard = gr.Radio(
                letters, label="Which of the four songs do you hear in this version? Guess if unsure."
            )
            self.scores = [gr.Radio(list(SCALE), label=question) for question in QUESTIONS.values()]
            self.reminder = gr.Markdown(elem_id="reminder")
            self.save = gr.Button("Save and go on", variant="primary")

    def launch(self, host: str = "127.0.0.1", port: int | None = None, **options: Any) -> None:
        """Serve it."""
        options |= {"share": False, "run_history": False, "enable_monitoring": False, "footer_links": []}
        self.blocks.launch(server_name=host, server_port=port, head=ONE_PLAYER_AT_A_TIME, **options)

    def begin(self, name: str | None, favorite: int) -> Updates:
        """Show a listener's first trial that has no answer."""
        if not (rater := " ".join((name or "").split())[:LONGEST_NAME]):
            return {self.status: "**Give your name or a code first.**"}
        return self._next(rater, self.favorites[favorite])

    def resume(self, place: dict[str, str] | None) -> Updates:
        """After a reload, go on with the listener that this browser last had."""
        favorite = self._favorite_of(place)
        return self._next(place["rater"], favorite) if place and favorite else {self.status: ""}

    def answer(self, place: dict[str, str] | None, heard: int | None, *scores: int | None) -> Updates:
        """Save the answer to the trial that the page shows, unless it has one, and show the next."""
        if not (place and (favorite := self._favorite_of(place))):
            return {self.status: "**Press Start first.**"}
        for trial in self.panel.remaining(place["rater"], favorite):
            if trial.ticket == place["ticket"]:
                if None in ([heard] if trial.choices else scores):
                    return {self.reminder: "**Choose a song first.**" if trial.choices else "**Answer all three.**"}
                self.panel.answer(trial, list(scores), trial.choices[heard] if trial.choices else None)
        return self._next(place["rater"], favorite)

    def prepare(self, place: dict[str, str] | None) -> None:
        """Make the sounds of the trial after this one while the listener is busy."""
        if place and (favorite := self._favorite_of(place)):
            for trial in self.panel.remaining(place["rater"], favorite)[1:2]:
                for analysis in (self.panel.version(trial), *map(song, _references(trial).values())):
                    _sound(analysis)

    def _favorite_of(self, place: dict[str, str] | None) -> Path | None:
        return next((path for path in self.favorites if place and path.name == place["favorite"]), None)

    def _next(self, rater: str, favorite: Path) -> Updates:
        total, remaining = len(self.panel.trials(rater, favorite)), self.panel.remaining(rater, favorite)
        place = {"rater": rater, "favorite": favorite.name, "ticket": remaining[0].ticket if remaining else ""}
        updates = {self.place: place, self.rater: rater, self.favorite: self.favorites.index(favorite)}
        updates |= {self.form: gr.update(visible=bool(remaining)), self.reminder: ""}
        if not remaining:
            return updates | {self.status: f"## All {total} are done. Thank you."}
        trial = remaining[0]
        task = "It may echo any of four songs." if trial.choices else "Rate it from 1 (lowest) to 5 (highest)."
        progress = f"## Version {total - len(remaining) + 1} of {total}\n{len(remaining)} left. {task}"
        return updates | {self.status: progress} | self._form(trial)

    def _form(self, trial: Trial) -> Updates:
        updates: Updates = {player: gr.update(value=None, visible=False) for player in self.references}
        for player, (label, path) in zip(self.references, _references(trial).items(), strict=False):
            updates[player] = gr.update(value=_sound(song(path)), label=label, visible=True)
        updates[self.player] = _sound(self.panel.version(trial))
        updates[self.heard] = gr.update(value=None, visible=bool(trial.choices))
        return updates | {score: gr.update(value=None, visible=not trial.choices) for score in self.scores}


def main(
    pairs: Path,
    folder: Annotated[Path, typer.Argument(help="The output folder of run.py.")],
    rows: Annotated[str, Option(help="The rows to compare.")] = ROWS,
    host: Annotated[str, Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    port: int | None = None,
) -> None:
    """Serve the listening test. Each start writes a new ratings file in the folder, and reads the earlier ones."""
    try:
        panel = Panel(read_pairs(pairs), folder, [row.strip() for row in rows.split(",")])
    except UPMTError as error:
        sys.exit(f"error: {error}")
    if len(panel.pairs) < CHOICES:
        print(f"With fewer than {CHOICES} favorites, nobody is asked which song they hear.")
    print(f"Ratings go to {panel.sheet}", flush=True)
    Page(panel).launch(host, port)


if __name__ == "__main__":
    typer.run(main)
