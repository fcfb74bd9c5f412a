"""Driving the app in headless Chromium, for its test and its benchmark."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from playwright.sync_api import Page, sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
_FLAGS = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
_SOUNDING = """([player, before]) => {
    const audio = document.querySelector(`${player} #waveform > div`)?.shadowRoot?.querySelector("audio");
    return audio && !audio.paused && audio.currentTime > 0 && audio.src !== before && audio.src;
}"""


@contextmanager
def open_page(url: str, **options: Any) -> Iterator[Page]:
    """The app, once it has described its examples. Requests to any other server are refused."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS.split())
        page = browser.new_page(**options)
        page.set_default_timeout(90_000)
        page.route(lambda address: not address.startswith((url, "blob:")), lambda route: route.abort())
        page.goto(url)
        for about in ("#favorites-about", "#song-about"):
            page.locator(about).get_by_text("melody notes").wait_for()
        yield page
        browser.close()


def upload(page: Page, box: str, path: Path) -> None:
    """Drop a file on "#favorites" or "#song", and wait for the page to say what it found."""
    page.locator(f"{box} input[type=file]").set_input_files(path)
    page.locator(f"{box}-about").get_by_text(path.name).wait_for()


def wait_until_loaded(page: Page, player: str) -> None:
    """Wait for a player to know its length. Its button shows earlier, and does nothing until then."""
    page.locator(f"{player} time").filter(has_not_text="0:00").first.wait_for()


def wait_for_sound(page: Page, player: str = "#result-player", before: str = "") -> str:
    """Wait until a player is playing something other than `before`, and return what."""
    return page.wait_for_function(_SOUNDING, arg=[player, before], polling=20).json_value()
