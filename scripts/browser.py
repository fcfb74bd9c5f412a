"""Driving the app in a headless browser, for its tests and its benchmark."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Page, sync_playwright

IN_FIREFOX = os.environ.get("UPMT_BROWSER") == "firefox"
_PROGRAMS = ("firefox-esr", "firefox") if IN_FIREFOX else ("chromium", "chromium-browser", "google-chrome")
PROGRAM = next(filter(None, map(shutil.which, _PROGRAMS)), None)
PATIENCE_MS = 90_000

_FLAGS = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
_SOUNDING = """(before) => {
    const audio = document.getElementById("audio");
    return !audio.paused && audio.currentTime > 0 && audio.src !== before && audio.src;
}"""


@contextmanager
def open_browser(flags: Sequence[str] = ()) -> Iterator[Browser]:
    """The system's Chromium with some more flags, or with UPMT_BROWSER=firefox its Firefox."""
    with sync_playwright() as playwright:
        if IN_FIREFOX:
            preferences: dict[str, Any] = {"media.autoplay.default": 0}
            browser = playwright.firefox.launch(
                channel="moz-firefox", executable_path=PROGRAM, firefox_user_prefs=preferences
            )
        else:
            browser = playwright.chromium.launch(executable_path=PROGRAM, args=[*_FLAGS.split(), *flags])
        yield browser
        browser.close()


@contextmanager
def open_page(browser: Browser, url: str, **options: Any) -> Iterator[Page]:
    """The app as a new visitor finds it."""
    page = browser.new_page(**options)
    page.set_default_timeout(PATIENCE_MS)
    page.goto(url)
    page.locator("#go").wait_for()
    try:
        yield page
    finally:
        page.context.close()


def settled(page: Page) -> None:
    """Wait until the page shows the answer to all that was asked."""
    page.locator("#desk[aria-busy=false]").wait_for()


def upload(page: Page, box: str, *paths: Path) -> None:
    """Choose files in "#favorites", "#song" or "#profile", and wait for the page to say what it found."""
    page.locator(f"{box} input[type=file]").set_input_files(paths)
    settled(page)


def wait_for_sound(page: Page, before: str = "") -> str:
    """Wait until something other than `before` is sounding, and return its address."""
    return page.wait_for_function(_SOUNDING, arg=before, polling=10).json_value()
