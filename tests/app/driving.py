"""What a visitor does on the page, and what they get from it."""

import urllib.request
from urllib.parse import parse_qs, urlsplit

import numpy as np
from playwright.sync_api import expect

from scripts.browser import IN_FIREFOX, PATIENCE_MS, settled, wait_for_sound

expect.set_options(timeout=PATIENCE_MS / 3)

_DROP = """(box, files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, bytes] of files) dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    box.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""
_WAV_HEADER = 44


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()
    settled(getattr(scope, "page", scope))


def drop(page, box, files):
    """Drop files, given by name, on a box."""
    page.locator(box).evaluate(_DROP, [[name, list(data)] for name, data in files.items()])
    settled(page)


def unfold(page, name):
    page.locator("summary").filter(has_text=name).first.click()


def enter(page, label, text):
    page.get_by_label(label).fill(text)
    page.get_by_label(label).press("Tab")
    settled(page)


def rewrite(page):
    press(page, "Rewrite the melody")
    return wait_for_sound(page)


def link(page, suffix="mid"):
    return page.locator(f"#download-{suffix}").evaluate("link => link.href")


def fetched(address, size=None):
    with urllib.request.urlopen(address) as answer:
        return answer.read(size)


def midi(page):
    """The MIDI file that the page offers."""
    settled(page)
    return fetched(link(page))


def download(page, suffix):
    """The name and content of the file that a click gives."""
    if IN_FIREFOX:  # it saves the file, but Playwright does not hear of that
        settled(page)
        return page.get_attribute(f"#download-{suffix}", "download"), fetched(link(page, suffix))
    with page.expect_download() as started:
        page.click(f"#download-{suffix}")
    return started.value.suggested_filename, started.value.path().read_bytes()


def span(address):
    """The seconds from and, if it has an end, to which a sound plays."""
    return [float(values[0]) for values in parse_qs(urlsplit(address).query).values()]


def sounds_like(address, audio):
    """Whether a stream opens with that sound's samples, at whatever level."""
    expected = next(audio.blocks(*span(address)[:1]))[: audio.rate // 2]
    heard = np.frombuffer(fetched(address, _WAV_HEADER + 2 * expected.size)[_WAV_HEADER:], np.int16)
    return expected.any() and np.corrcoef(heard, expected.ravel())[0, 1] > 0.99
