"""The page with a keyboard, on a phone and with weak eyes."""

import pytest
from playwright.sync_api import expect

from scripts.browser import IN_FIREFOX
from tests.app.driving import drop, press, rewrite, unfold
from tests.songs import FAVORITE
from upmt_hf.app.page.wording import plain
from upmt_hf.errors import OptionError
from upmt_hf.options import Options

# The lowest contrast of any text on its ground, as WCAG defines it.
LEAST_CONTRAST = """() => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const light = (colours) => {
        for (const colour of colours) { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); }
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((v) => v / 255)
            .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const grounds = (e) => (e ? [...grounds(e.parentElement), getComputedStyle(e).backgroundColor] : []);
    const hasText = (e) => [...e.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
    return Math.min(...[...document.body.querySelectorAll("*")].filter(hasText).map((e) => {
        const ratio = light([getComputedStyle(e).color]) / light(grounds(e));
        return Math.max(ratio, 1 / ratio);
    }));
}"""


def test_the_keyboard_reaches_the_button_with_its_focus_shown_and_nothing_left_open(page):
    passed = []
    while "go" not in passed and len(passed) < 50:
        page.keyboard.press("Tab")
        passed.append(page.evaluate("document.activeElement.id"))
        assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
    assert {"strength", "go"} <= set(passed)
    expect(page.locator("[open]")).to_have_count(0)
    unfold(page, "well-known songs")
    expect(page.locator("[open]")).to_have_count(1)
    page.keyboard.press("Escape")
    expect(page.locator("[open]")).to_have_count(0)


def test_a_long_name_fits_a_phone_and_a_wide_picture_says_that_it_scrolls(page):
    page.set_viewport_size({"width": 360, "height": 740})
    drop(page, "#favorites", {"x" * 150 + ".mid": FAVORITE})
    rewrite(page)
    expect(page.locator("#toggle")).to_be_in_viewport(ratio=1)  # what plays can be paused
    page.locator("#sheet").scroll_into_view_if_needed()
    expect(page.get_by_alt_text("The lead sheet of take 1")).to_be_visible()
    expect(page.get_by_text("Scroll sideways").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_stands_out(page, scheme):
    if scheme == "dark":
        if IN_FIREFOX:
            pytest.skip("Firefox cannot be told to emulate it")
        page.emulate_media(color_scheme=scheme)
    drop(page, "#song", {"empty.mid": b""})
    press(page, "Rewrite the melody")
    assert page.evaluate(LEAST_CONTRAST) >= 4.5


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"bars": "x"}, "“Bars to rewrite” must be bar numbers"),
        ({"hook": "1-2", "quotes": [(0, 0)]}, "Untick the hooks"),
        ({"range": "C4-E5", "events": "duration"}, "it needs Pitch under “What to transfer”"),
        ({"tempo": "fast"}, "“Tempo” must"),
    ],
)
def test_messages_name_the_pages_controls(options, words):
    with pytest.raises(OptionError) as refusal:
        Options.parse(**options)
    assert words in plain(str(refusal.value))
