"""In a browser, the controls, the sound and the downloads never disagree."""

import urllib.error

import pytest
from playwright.sync_api import expect

from scripts.browser import settled, upload, wait_for_sound
from tests.app.driving import download, drop, enter, fetched, link, midi, press, rewrite, sounds_like, unfold
from tests.songs import FAVORITE, SONG, WALTZ, line, song, track
from upmt_hf.app import limits, profiles
from upmt_hf.music.analysis import analyse
from upmt_hf.profile.profile import Profile
from upmt_hf.profile.recipe import Recipe

MARKUP = "<img src=x id=planted>"
DUET = song(
    track(line([72, 74, 76, 79, 77, 76, 74, None] * 8), MARKUP, program=73),
    track(line([55, 57, 60, 59, 57, 55, None] * 9), channel=1, program=42),
)


def test_the_strength_that_is_shown_is_heard_however_it_was_moved(page, pipe, tuning_may_end):
    page.click("#go")
    page.get_by_label("Strength").fill("0.2")  # during the first rewrite
    tuning_may_end.set()
    profile = pipe.personalize("ode-to-joy")

    def check(strength, seed=0):
        expected = pipe("auld-lang-syne", profile=profile, strength=strength, seed=seed)
        assert midi(page) == expected.midi
        assert sounds_like(wait_for_sound(page), expected.audio())
        expect(page.locator("output")).to_have_text(str(strength))
        return expected.midi

    weak = check(0.2)
    for _ in range(12):
        page.get_by_label("Strength").press("ArrowRight")
    assert check(0.8) != weak
    expect(page.get_by_label("Strength")).to_be_focused()
    page.get_by_label("Strength").fill("0.4")
    page.click("#another")
    check(0.4, seed=1)


def test_a_chosen_part_stays(page, pipe, tunings):
    drop(page, "#song", {"duet.mid": DUET})
    drop(page, "#favorites", {"duet.mid": DUET})
    for box in ("#song", "#favorites"):
        page.locator(f"{box} select").select_option(label="Part 2: Cello, 54 notes")
    drop(page, "#favorites", {"waltz.mid": WALTZ})
    for _ in range(2):
        unfold(page, "well-known songs")
    rewrite(page)
    press(page, "Another take")
    assert len(tunings) == 1
    assert [menu.input_value() for menu in page.locator("#songs select").all()] == ["2", "0", "2"]
    profile = pipe.personalize([analyse(DUET, track=2), WALTZ])
    assert midi(page) == pipe(DUET, profile=profile, track=2, seed=1).midi


def test_a_transposition_is_made_once_however_often_lines_are_redone(page):
    page.get_by_label("Transpose").select_option("-2")
    rewrite(page)
    for index in (1, 2):
        press(page.locator(".line").nth(index), "Write again")
    assert analyse(midi(page)).lead.pitches[0] == analyse("auld-lang-syne").lead.pitches[0] - 2


def test_no_result_outlives_its_songs_or_a_failure(page):
    sound = rewrite(page)
    old, first = link(page), midi(page)
    drop(page, "#song", {"song.mid": SONG})
    expect(page.locator("#result")).to_contain_text("The songs have changed")
    assert page.evaluate("document.getElementById('audio').paused")
    for address in (old, sound):
        with pytest.raises(urllib.error.HTTPError, match="404"):
            fetched(address)
    press(page, "Undo")
    assert midi(page) == first

    unfold(page, "More settings")
    enter(page, "Singer's range", MARKUP)
    expect(page.locator("#result .problem")).to_contain_text(MARKUP)
    assert page.locator("#take, #planted").count() == 0
    enter(page, "Singer's range", "")
    assert midi(page) == first
    expect(page.locator("#result .problem")).to_have_count(0)


def test_the_saved_profile_is_that_of_the_favorites_shown(page):
    unfold(page, "Save or load a profile")
    for name, data in {"favorite.mid": FAVORITE, "waltz.mid": WALTZ}.items():
        drop(page, "#favorites", {name: data})
        saved = profiles.from_zip(*download(page, "profile"))
        assert saved.favorites[-1].pitches.tolist() == analyse(data).lead.pitches.tolist()
    for title in ("favorite", "waltz"):
        press(page, f"Remove {title}")
    assert page.locator("#favorites article").count() == 0
    page.click("#download-profile")
    expect(page.locator("#status")).to_have_text("Add a song that you love first.")


def test_a_profile_brings_its_settings_and_replaces_the_example(page, pipe, tmp_path):
    def load(profile):
        (tmp_path / "mine.zip").write_bytes(profiles.to_zip(profile))
        upload(page, "#profile", tmp_path / "mine.zip")

    profile = pipe.personalize(FAVORITE, events="pitch,duration")
    page.get_by_label("Strength").fill("0.5")
    load(profile)
    expect(page.locator("#favorites h3")).to_have_text(["mine.zip"])
    rewrite(page)
    assert midi(page) == pipe("auld-lang-syne", profile=profile, strength=0.5).midi
    load(Profile(profile.favorites, Recipe.preset("paper")))
    expect(page.get_by_label("Method")).to_have_value("paper")
    expect(page.get_by_label("Strength")).to_be_disabled()
    expect(page.locator("#more summary")).to_contain_text("Method")


def test_files_are_dropped_on_refused_ones_and_on_each_other(page, monkeypatch):
    drop(page, "#song", {"notes.mid": b"no music"})
    expect(page.locator("#song .problem")).to_contain_text("notes.mid: ")
    drop(page, "#song", {"song.mid": SONG})
    expect(page.locator("#song h3")).to_have_text("song")
    expect(page.locator("#song .problem")).to_have_count(0)
    drop(page, "#favorites", {"a.mid": b"MThd", "waltz.mid": WALTZ, "b.mid": b""})
    expect(page.locator("#favorites .problem")).to_contain_text(["a.mid: ", "b.mid: "])
    drop(page, "#favorites", {f"{MARKUP}.mid": DUET})
    expect(page.locator("#favorites h3")).to_have_text(["waltz", MARKUP])
    expect(page.locator("#favorites select").last).to_contain_text(f"Part 1: {MARKUP} (Flute)")
    rewrite(page)
    assert page.locator("#planted").count() == 0
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 2**20)
    page.reload()
    page.locator("#song [type=file]").set_input_files({"name": "long.wav", "mimeType": "", "buffer": bytes(2**20 + 1)})
    expect(page.locator("#song .problem")).to_have_text("long.wav: this page takes files of up to 1 MB.")


def test_going_offline_loses_nothing_and_does_nothing_twice(page, pipe):
    drop(page, "#song", {"song.mid": SONG})
    rewrite(page)
    page.context.set_offline(True)
    page.get_by_label("Calm").check()
    expect(page.locator("#status")).to_contain_text("No connection")
    page.context.set_offline(False)
    calm = midi(page)
    assert calm == pipe(SONG, favorite="ode-to-joy", calm=True).midi
    press(page, "Another take")
    page.evaluate("""() => {
        const real = fetch;
        window.fetch = async (...request) => { window.fetch = real; await real(...request); throw new TypeError(); };
    }""")  # the next command arrives, but its answer is lost
    press(page, "Undo")
    assert midi(page) == calm


def test_a_visit_that_has_expired_says_so(page, monkeypatch, visitor):
    drop(page, "#song", {"song.mid": SONG})
    with monkeypatch.context() as patch:
        patch.setattr(limits, "VISITORS", 1)
        visitor().predict(api_name="/save_profile", instant=True)
    page.click("#go")
    settled(page)
    expect(page.locator("#status")).to_contain_text("its songs were deleted")
    expect(page.locator("#song h3")).to_have_text("Auld Lang Syne")


def test_a_refused_value_does_not_stay_in_its_box(page):
    unfold(page, "More settings")
    enter(page, "Seed", "2.5")
    expect(page.locator("#result .problem")).to_contain_text("“Seed”")
    expect(page.get_by_label("Seed")).to_have_value("0")
