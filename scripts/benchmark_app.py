"""Measure the app: time to sound in Chromium, eight visitors at once, and memory over many requests."""

import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any

import psutil
import typer
from browser import open_page, upload, wait_for_sound, wait_until_loaded
from gradio_client import Client, handle_file
from upmt_hf.render.fluidsynth import find_soundfont

from upmt_hf import demo
from upmt_hf.formats.reading import read_song
from upmt_hf.music.analysis import analyse
from upmt_hf.render.audio import render_audio

SPACE = Path(__file__).resolve().parents[1] / "spaces" / "app.py"
# Eight different favorites: each example alone, then pairs.
FAVORITES = [list(titles) for count in (1, 2) for titles in combinations(demo.SONGS, count)][:8]

app = typer.Typer(help=__doc__, add_completion=False)


@contextmanager
def running_app() -> Iterator[tuple[str, psutil.Process]]:
    """The Space's own entry point in a process of its own: its address and that process."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = os.environ | {"GRADIO_SERVER_NAME": "127.0.0.1", "GRADIO_SERVER_PORT": str(port)}
    with subprocess.Popen([sys.executable, SPACE], env=settings, stdout=subprocess.PIPE) as server:
        try:
            if not (server.stdout and server.stdout.readline()):
                sys.exit("the app did not start")
            yield f"http://127.0.0.1:{port}/", psutil.Process(server.pid)
        finally:
            server.terminate()
            server.communicate()


@contextmanager
def visitor(url: str) -> Iterator[Client]:
    """A new session."""
    with tempfile.TemporaryDirectory() as downloads:
        client = Client(url, verbose=False, analytics_enabled=False, download_files=downloads, token=False)
        try:
            yield client
        finally:
            client.close()


def transfer(client: Client, **form: Any) -> bytes:
    """The MIDI file of the best take."""
    return Path(client.predict(api_name="/transfer", **form)[0]).read_bytes()


@app.command()
def click(favorite: Path, song: Path, runs: int = 3) -> None:
    """Seconds from the click, and from a move of the slider, until the result is sounding."""
    clicks, slides = [], []
    with running_app() as (url, _):
        for _run in range(runs):
            with open_page(url) as page:
                upload(page, "#favorites", favorite)
                upload(page, "#song", song)
                start = time.perf_counter()
                page.click("#go")
                first = wait_for_sound(page)
                clicks.append(time.perf_counter() - start)
                wait_until_loaded(page, "#favorite-player")
                start = time.perf_counter()
                page.locator("#strength input[type=range]").click()
                wait_for_sound(page, before=first)
                slides.append(time.perf_counter() - start)
    music = read_song(song)
    print(f"{song.name} lasts {music.seconds(music.notes['end'].max()):.0f} s")
    for name, seconds in (("click to sound", clicks), ("slider to sound", slides)):
        print(f"{name}: median {statistics.median(seconds):.1f} s, slowest {max(seconds):.1f} s")


@app.command()
def sound(song: Path) -> None:
    """Seconds to render a song with each synthesizer."""
    analysis = analyse(song)
    for name, path in (("FluidSynth", os.environ["PATH"]), ("built-in", "")):
        os.environ["PATH"] = path
        if name == "built-in" or find_soundfont():
            start, cpu = time.perf_counter(), sum(os.times()[:4])
            audio = render_audio(analysis)
            took = f"{time.perf_counter() - start:.1f} s ({sum(os.times()[:4]) - cpu:.1f} s of CPU)"
            print(f"{name}: {len(audio.samples) / audio.rate:.0f} s of sound in {took}")


@app.command()
def crowd() -> None:
    """Whether eight visitors at once, with different favorites, get what each gets alone."""
    with running_app() as (url, _):

        def visit(titles: list[str]) -> bytes:
            with visitor(url) as client:
                return transfer(client, favorite_examples=titles)

        with ThreadPoolExecutor(len(FAVORITES)) as pool:
            together = list(pool.map(visit, FAVORITES))
        same = sum(result == visit(titles) for result, titles in zip(together, FAVORITES, strict=True))
    print(f"{same} of {len(FAVORITES)} got the file that they get alone; {len(set(together))} different files")


@app.command()
def memory(
    song: Path = demo.SONG,
    takes: int = 3,
    requests: int = 100,
    visitors: Annotated[int, typer.Option(help="Each fine-tunes once, and then leaves.")] = 10,
) -> None:
    """The server's resident memory after each visitor's share of the requests."""
    each = requests // visitors
    with running_app() as (url, server):
        for number in range(visitors):
            with visitor(url) as client:
                for seed in range(each):
                    favorites = FAVORITES[number % len(FAVORITES)]
                    transfer(client, favorite_examples=favorites, song=handle_file(song), takes=takes, seed=seed)
            print(f"after {(number + 1) * each:3} requests: {server.memory_info().rss / 2**20:.0f} MB", flush=True)


if __name__ == "__main__":
    app()
