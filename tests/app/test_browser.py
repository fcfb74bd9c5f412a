import wave

import pytest
from playwright.sync_api import expect

from scripts.browser import CHROMIUM, open_page, upload, wait_for_sound, wait_until_loaded
from tests.songs import SONG, line, song, track
from upmt_hf.music.analysis import analyse

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")
expect.set_options(timeout=60_000)


@pytest.fixture
def page(server):
    with open_page(server.local_url) as opened:
        yield opened


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def enter(page, label, text):
    """Gradio builds a fold's fields just after it opens, and drops what was typed before that."""
    field = page.get_by_label(label)
    for _ in range(10):
        field.fill(text)
        page.wait_for_timeout(700)
        if field.input_value() == text:
            break
    expect(field).to_have_value(text)


def download(page, button):
    with page.expect_download() as started:
        page.get_by_text(button).click()
    return started.value.path()


def test_upload_transfer_play_and_download_after_a_bad_file(page, files, tunings):
    outside = []
    page.on("requestfailed", lambda request: "127.0.0.1" in request.url or outside.append(request.url))
    (files / "holiday.mid").write_bytes(b"ID3 not music at all")
    upload(page, "#song", files / "holiday.mid")
    expect(page.locator("#song-about")).to_contain_text("holiday.mid: this is an audio file, but MIDI is needed")
    page.click("#go")
    expect(page.locator(".toast-body")).to_contain_text("holiday.mid: this is an audio file")

    page.locator("#song").get_by_label("Clear").click()
    upload(page, "#song", files / "song.mid")
    upload(page, "#favorites", files / "favorite.mid")
    page.click("#go")
    first = wait_for_sound(page)
    expect(page.locator("#scores")).to_contain_text("Like the favorite")
    page.wait_for_function("document.querySelector('#roll img')?.naturalWidth > 1000")
    best = download(page, "Download MIDI").read_bytes()
    before, after = analyse(SONG).lead, analyse(best).lead
    assert (after.onsets == before.onsets).all()
    assert (after.pitches != before.pitches).any()
    with wave.open(str(download(page, "Download audio"))) as sound:
        assert 55 < sound.getnframes() / sound.getframerate() < 60

    for player in ("#original-player", "#favorite-player"):
        wait_until_loaded(page, player)
        page.locator(player).get_by_label("Play", exact=True).click()
        wait_for_sound(page, player)
    expect(page.get_by_label("Pause", exact=True)).to_have_count(1)

    page.get_by_label("Take 2").click()
    second = wait_for_sound(page, before=first)
    assert download(page, "Download MIDI").read_bytes() != best
    page.locator("#strength input[type=range]").click()
    weaker = wait_for_sound(page, before=second)
    expect(page.locator("#take input")).to_have_count(3)
    page.locator("#take input:not(:checked)").first.click()
    wait_for_sound(page, before=weaker)
    assert len(tunings) == 1

    press(page, "Use as the song to rewrite")
    expect(page.locator("#song-about")).to_contain_text("song-kept.mid")
    assert not outside


def test_a_melody_can_be_heard_and_changed_and_names_stay_text(page, files):
    markup = "<img src=x id=planted>"
    parts = track(line([72, 74, 76, 79] * 8), "Melody"), track(line([48, 52, 55, 53] * 5), markup, channel=1)
    (files / "two.mid").write_bytes(song(*parts))
    upload(page, "#song", files / "two.mid")
    expect(page.locator("#song-about")).to_contain_text("32 melody notes")
    page.get_by_label("Melody of two.mid").click()
    page.get_by_role("option", name=f"Part 2: {markup}").click()
    expect(page.locator("#song-about")).to_contain_text("20 melody notes")
    page.get_by_role("button", name="Hear its melody").last.click()
    wait_for_sound(page, "#song-player")
    press(page, "Hear its hooks")
    wait_for_sound(page, "#favorites-player")

    press(page, "More")
    enter(page, "Bars of the song to rewrite", markup)
    page.get_by_label("Instant").check()
    page.click("#go")
    expect(page.locator(".toast-body")).to_contain_text(markup)
    assert page.locator("#planted").count() == 0


def test_a_profile_goes_to_the_hub_and_back_with_the_visitors_token(page, hub):
    press(page, "Save or load a profile")
    enter(page, "On the Hugging Face Hub", "user/taste")
    for button, shown in (
        ("Push to the Hub", "Pushed to"),
        ("Load from the Hub", "The profile user-taste.zip is in use"),
    ):
        enter(page, "Your token", hub.token)
        press(page, button)
        expect(page.get_by_text(shown)).to_be_visible()
        expect(page.get_by_label("Your token")).to_be_empty()
    assert hub.repos["user/taste"].private
    page.click("#go")
    wait_for_sound(page)
