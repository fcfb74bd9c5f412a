"""Working on a song in a browser. What the page gives is compared with what the pipeline gives."""

import pytest
from playwright.sync_api import expect

from scripts.browser import IN_FIREFOX, settled, upload, wait_for_sound
from tests.app.driving import download, drop, enter, fetched, link, midi, press, rewrite, sounds_like, span, unfold
from tests.songs import FAVORITE, SONG
from upmt_hf.music.analysis import analyse
from upmt_hf.music.structure.hooks import find_hooks
from upmt_hf.render.audio import render_audio, render_passages

ROLES = {"keep": "The song's own", "write": "Newly written", "quote": "Quotes Ode to Joy"}
ABC = b"X:1\nT:Air\nM:4/4\nL:1/4\nK:G\n" + b'"G"GABd|"C"edBG|"D"ABAF|"G"G4|' * 4


@pytest.fixture(scope="module")
def example(pipe):
    """What the pipeline makes of the songs that the page opens with."""
    profile = pipe.personalize("ode-to-joy")
    return lambda **options: pipe("auld-lang-syne", profile=profile, **options)


def test_a_take_is_described_played_drawn_and_downloaded(page, example):
    sound, result = rewrite(page), example()
    assert sounds_like(sound, result.audio())
    expect(page.locator("#summary p")).to_have_text(result.summary)
    expect(page.locator(".line h3")).to_have_text([ROLES[line.role] for line in result.lines])
    expect(page.locator("#changes")).to_contain_text("Parts that changed: MELODY (Violin)")
    unfold(page, "Piano rolls")
    for picture in ("#sheet", "#rolls"):
        page.locator(picture).scroll_into_view_if_needed()
        page.wait_for_function(f"document.querySelector('{picture} img[alt]')?.naturalWidth > 0")
    unfold(page, "The paper's metrics")
    expect(page.locator("#metrics")).to_contain_text(f"{result.metrics['d_p']:.2f}")
    for suffix, opening in {"mp3": b"ID3", "pdf": b"%PDF", "musicxml": b"<?xml"}.items():
        assert fetched(link(page, suffix)).startswith(opening)


def test_downloads_have_names_that_tell_takes_apart(page, example):
    rewrite(page)
    first = download(page, "mid")
    press(page, "Another take")
    second = download(page, "mid")
    page.get_by_label("Calm").check()
    calm = download(page, "mid")
    assert [data for _, data in (first, second, calm)] == [
        example(**each).midi for each in ({}, {"seed": 1}, {"seed": 1, "calm": True})
    ]
    assert first[0].startswith("auld-lang-syne-with-ode-to-joy-take-1-")
    assert len({first[0], second[0], calm[0]}) == 3


def test_a_line_is_played_kept_and_written_again_and_nothing_else_moves(page, pipe, example):
    whole, result = rewrite(page), example()
    index = next(index for index, line in enumerate(result.lines) if line.role == "write")
    card, notes = page.locator(".line").nth(index), result.output.melody.notes[result.lines[index].notes]
    card.locator(".play").click()
    played = result.audio().moment(result.output.song.seconds(result.output.song.notes[notes]["start"]))
    start, end = span(wait_for_sound(page, before=whole))
    assert played[0] - 0.3 < start <= played[0] < played[-1] < end < played[-1] + 3

    def drawings():
        return page.locator(".line path:not(.replaced)").evaluate_all("paths => paths.map(p => p.getAttribute('d'))")

    before = drawings()
    press(card, "Write again")
    assert [i for i, (old, new) in enumerate(zip(before, drawings(), strict=True)) if old != new] == [index]
    written = midi(page)
    press(card, "Keep the original")
    expect(card.locator("h3")).to_have_text(ROLES["keep"])
    assert midi(page) == pipe.revise(result, index, "keep").midi
    enter(page, "Tempo", "80%")
    assert midi(page) == pipe.revise(example(tempo="80%"), index, "keep").midi
    for expected in (pipe.revise(result, index, "keep").midi, written, result.midi):
        press(page, "Undo")
        assert midi(page) == expected
    expect(page.get_by_label("Tempo")).to_be_empty()


def test_a_line_that_comes_out_the_same_says_so(page, pipe, monkeypatch):
    rewrite(page)
    monkeypatch.setattr(pipe, "revise", lambda result, *args, **kwargs: result)
    press(page.locator(".line").last, "Write again")
    expect(page.locator("#status")).to_contain_text("came out the same")


def test_a_jump_lands_on_its_quote_and_switching_keeps_the_place_at_any_tempo(page, example):
    enter(page, "Tempo", "50%")
    sound, result = rewrite(page), example(tempo="50%")
    expect(page.locator("#jumps button")).to_have_count(len(result.quotes))
    page.locator("#jumps button").last.click()
    sound = wait_for_sound(page, before=sound)
    note = result.output.song.notes[result.output.melody.notes[result.quotes[-1].notes.start]]
    assert span(sound)[0] == pytest.approx(result.audio().moment(result.output.song.seconds(note["start"])), abs=0.05)
    for button, speed, audio in (
        ("Original", 2, render_audio(result.source)),
        ("Another take", 1, example(tempo="50%", seed=1).audio()),
        ("Take 1", 1, result.audio()),
    ):
        page.click("#toggle")  # paused, so that the place is known however slow the machine
        place = float(page.input_value("#position"))
        press(page, button)
        sound = wait_for_sound(page, before=sound)
        assert span(sound)[0] == pytest.approx(place * 60 / 50 / speed, abs=0.3)  # the song has 100 beats a minute
        assert place > 16
        assert sounds_like(sound, audio)


def test_hooks_are_heard_and_picked(page, pipe):
    press(page, "Remove Ode to Joy")
    for title in ("Jingle Bells", "Amazing Grace"):
        unfold(page, "well-known songs")
        press(page.locator("#favorites"), title)
    lead = analyse("amazing-grace").lead
    press(page, "Play hook 2 of Amazing Grace")
    assert sounds_like(wait_for_sound(page), render_passages([lead[list(find_hooks(lead)[1].notes)]]))
    page.get_by_label("Quote hook 2 of Amazing Grace").check()
    press(page, "Rewrite the melody")
    assert midi(page) == pipe("auld-lang-syne", favorite=["jingle-bells", "amazing-grace"], quotes=[(1, 1)]).midi
    expect(page.locator(".line.quote h3").first).to_have_text("Quotes Amazing Grace")


def test_a_recording_and_a_score_are_taken(page, pipe, tmp_path):
    render_audio(analyse(FAVORITE), melody_only=True).opening(10).save(tmp_path / "flute.mp3")
    upload(page, "#favorites", tmp_path / "flute.mp3")
    drop(page, "#song", {"air.abc": ABC})
    expect(page.locator("#favorites")).to_contain_text("Heard in a recording")
    expect(page.locator("#song")).to_contain_text("Read from a score. G major")
    rewrite(page)
    assert midi(page) == pipe(ABC, favorite=tmp_path / "flute.mp3").midi


@pytest.mark.skipif(IN_FIREFOX, reason="only Chromium plays a file into its microphone")
def test_a_tune_is_sung_into_the_microphone(page):
    page.locator("#favorites").get_by_text("Sing or hum it").click()
    page.wait_for_function("document.querySelector('meter').value > 0.01")
    page.wait_for_timeout(7000)  # the singing itself
    page.get_by_role("button", name="Done").click()
    expect(page.locator("#favorites h3")).to_have_text("Your tune")
    expect(page.locator("#favorites")).to_contain_text("Heard in a recording")


def test_a_reload_keeps_the_work(page):
    drop(page, "#song", {"song.mid": SONG})
    rewrite(page)
    before = midi(page)
    page.reload()
    settled(page)
    assert midi(page) == before
