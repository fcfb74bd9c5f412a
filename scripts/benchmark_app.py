"""Measure the app: time to sound and to files in Chromium, eight visitors at once, and memory over many requests."""

import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import psutil
import typer
from browser import open_browser, open_page, settled, upload
from gradio_client import Client, handle_file
from playwright.sync_api import Page

from upmt_hf import UPMTPipeline, demo
from upmt_hf.music.analysis import analyse
from upmt_hf.render.export import encoded

SPACE = Path(__file__).resolve().parents[1] / "spaces" / "app.py"
FAVORITES = [[title] for title in list(demo.SONGS)[:8]]
OTHER_STRENGTH = 0.75
LISTENING_MS = 3000  # before the visitor moves the slider
# The sound began as long ago as the player says that it has played.
_STOPWATCH = """() => {
    const audio = document.getElementById("audio"), before = audio.src;
    let acted;
    for (const type of ["click", "input"]) addEventListener(type, (e) => (acted ??= e.timeStamp), { capture: true });
    window.stopwatch = new Promise((resolve) => {
        const polling = setInterval(() => {
            if (audio.src === before || audio.paused || !audio.currentTime) return;
            clearInterval(polling);
            resolve((performance.now() - acted) / 1000 - audio.currentTime);
        }, 10);
    });
}"""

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


def seconds_to_sound(page: Page, act: Callable[[], None]) -> float:
    """From a visitor's act until a new sound starts, by the browser's own clock."""
    page.evaluate(_STOPWATCH)
    act()
    return page.evaluate("window.stopwatch")


def show_sheet(page: Page) -> None:
    """Scroll to the lead sheet, and wait for it."""
    page.locator("#sheet").evaluate("box => box.scrollIntoView()")
    page.wait_for_function("document.querySelector('#sheet img')?.naturalWidth", polling=10)


def download(page: Page, suffix: str) -> None:
    """Click a format, and wait for its file."""
    with page.expect_download() as started:
        page.locator(f"#download-{suffix}").dispatch_event("click")
    started.value.path()


def report(measured: dict[str, list[tuple[float, float]]]) -> None:
    """Print the medians of each step's seconds in the app and alone."""
    for name, pairs in measured.items():
        in_app, alone = map(statistics.median, zip(*pairs, strict=True))
        print(f"{name}: {in_app:.2f} s, {in_app / alone:.2f} times Python's {alone:.2f} s (medians)")


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    """What some work returns, and its seconds."""
    start = time.perf_counter()
    return work(), time.perf_counter() - start


@app.command()
def click(favorite: Path, song: Path, runs: int = 5) -> None:
    """Seconds until the result sounds, after the click and after a changed setting, beside the pipeline's alone."""
    pipe = UPMTPipeline.from_pretrained()
    pipe(demo.SONG, favorite=demo.FAVORITE)  # as the app warms up
    measured = defaultdict(list)
    with running_app() as (url, _), open_browser() as browser:
        for _run in range(runs):
            profile, learning = timed(partial(pipe.personalize, favorite))
            _, first = timed(partial(pipe, song, profile=profile))
            _, second = timed(partial(pipe, song, profile=profile, strength=OTHER_STRENGTH))
            with open_page(browser, url) as page:
                upload(page, "#favorites", favorite)
                upload(page, "#song", song)
                press = partial(page.click, "#go")
                measured["click to sound"].append((seconds_to_sound(page, press), learning + first))
                page.wait_for_timeout(LISTENING_MS)
                slide = partial(page.fill, "#strength", str(OTHER_STRENGTH))
                measured["changed setting to sound"].append((seconds_to_sound(page, slide), second))
    report(measured)


@app.command()
def files(songs: list[Path], runs: int = 3) -> None:
    """Seconds to read each song (MIDI, score or recording), show its sheet and download it, beside Python's alone."""
    pipe = UPMTPipeline.from_pretrained()
    profile = pipe.personalize(demo.FAVORITE)
    measured = defaultdict(list)
    with running_app() as (url, _), open_browser() as browser:
        for song, _run in product(songs, range(runs)):
            analysis, reading = timed(partial(analyse, song))
            piece = pipe(analysis, profile=profile).piece
            with open_page(browser, url) as page:
                measured[f"{song.name}, read"].append((timed(partial(upload, page, "#song", song))[1], reading))
                page.click("#go")
                settled(page)
                page.click("#toggle")  # or the sound would share the cores
                steps = {"sheet": (partial(show_sheet, page), piece.sheet.svg)}
                for suffix in ("pdf", "mp3"):
                    steps[suffix] = partial(download, page, suffix), partial(encoded, piece, f".{suffix}")
                for name, (in_app, alone) in steps.items():
                    measured[f"{song.name}, {name}"].append((timed(in_app)[1], timed(alone)[1]))
    report(measured)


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
