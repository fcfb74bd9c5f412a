import json
import re
import shutil
from collections import Counter
from contextlib import closing

import pytest
import ratings
from gradio_client import Client
from listening import Page
from pairs import Pair
from panel import Panel
from playwright.sync_api import expect

from scripts.browser import PATIENCE_MS, PROGRAM, open_browser
from upmt_hf.errors import UPMTError
from upmt_hf.files import write_atomically

ROWS = ["first-method", "second-method"]
SHEET = """rater,pair,row,musicality,similarity,preference,ps2,ps3,ps4,ps5
ann,s__f,input,5,1,2,0.1,0.3,0,0
ann,s__f,paper,2,3,2,0.5,0.2,0.1,0
bob,s__f,paper,4,4,2,0.5,0.2,0.1,0
ann,s__f,default,4,5,5,0.9,0.1,0.7,0
"""


@pytest.fixture
def pairs(pairs_file, tmp_path):
    """Four favorites with two inputs each, and their outputs."""
    data = pairs_file.with_name("song.mid").read_bytes()
    pairs = [Pair(tmp_path / f"{liked}.mid", tmp_path / f"{song}.mid") for liked in "abcd" for song in "xy"]
    for pair in pairs:
        for path in (*pair, *(tmp_path / "outputs" / row / f"{pair.name}.mid" for row in ROWS)):
            write_atomically(path, data)
    return pairs


def answer_next(page, shown, heard=0, scores=(1, 2, 3)):
    return page.answer(shown[page.place], heard, *scores)


@pytest.fixture
def open_page(pairs, tmp_path, monkeypatch):
    monkeypatch.setattr("listening._sound", lambda analysis: b"sound")
    return lambda: Page(Panel(pairs, tmp_path, ROWS))


def test_a_listener_goes_on_where_they_were_and_counts_once(open_page, tmp_path):
    page = open_page()
    first = page.begin("Ann", 0)
    second = answer_next(page, first)
    for again in (answer_next(page, first), page.resume(second[page.place]), page.begin("Ann", 0)):
        assert again[page.place] == second[page.place]
    assert "2 of 8" in second[page.status] and "7 left" in second[page.status]

    page = open_page()  # the server is started again
    shown = page.begin(" ann ", 0)
    assert "2 of 8" in shown[page.status]
    for _ in range(7):
        shown = answer_next(page, shown)
    assert "All 8 are done" in shown[page.status] == page.begin("Ann", 0)[page.status]
    assert "1 of 8" in page.begin("Bob", 0)[page.status]

    shutil.copy(page.panel.sheet, tmp_path / "ratings-copy.csv")
    saved = ratings.read_ratings(*tmp_path.glob("ratings-*.csv"))
    assert (len(saved), saved["correct"].count(), saved["similarity"].count()) == (8, 4, 4)
    assert all(right == pair.endswith("__a") for pair, right in saved[["pair", "correct"]].dropna().values)


def test_an_unanswered_question_changes_nothing_but_a_reminder(open_page):
    page = open_page()
    shown = page.begin("Ann", 0)
    assert list(answer_next(page, shown, heard=None)) == [page.reminder]
    shown = answer_next(page, answer_next(page, shown))
    assert list(answer_next(page, shown, scores=(1, None, 3))) == [page.reminder]


@pytest.fixture
def tab(pairs, tmp_path, monkeypatch):
    """The test in a browser, with one round of four trials."""
    if not PROGRAM:
        pytest.skip("the browser is not on PATH")
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "gradio"))
    monkeypatch.setenv("UPMT_SOUNDFONT", "built-in")
    expect.set_options(timeout=PATIENCE_MS / 3)
    page = Page(Panel(pairs[::2], tmp_path, ROWS))
    page.launch(prevent_thread_lock=True, quiet=True)
    with closing(page.blocks), open_browser() as browser:
        opened = browser.new_page()
        opened.goto(page.blocks.local_url)
        yield opened


def test_a_listener_gets_through_in_a_browser_whatever_breaks(tab, tmp_path):
    status = tab.locator("#status")
    start, save, play, pause = (
        tab.get_by_role("button", name=name, exact=True) for name in ("Start", "Save and go on", "Play", "Pause")
    )
    tab.get_by_label("Your name").fill("Ann")
    start.click()
    expect(status).to_contain_text("4 left")
    expect(tab.locator("#version")).to_contain_text(re.compile(r"0:[1-5]\d"))  # its length, once it can play
    play.first.click()
    expect(tab.locator("#version").locator(pause)).to_be_visible()
    play.first.click()  # that of song A
    expect(tab.locator("#version").locator(play)).to_be_visible()
    expect(pause).to_have_count(1)

    save.click()
    expect(tab.locator("#reminder")).to_have_text("Choose a song first.")
    tab.get_by_role("radio", name="Song A").check()
    save.dblclick()
    expect(status).to_contain_text("3 left")
    tab.context.set_offline(True)
    save.click()
    expect(tab.get_by_text("Connection to the server was lost")).to_be_visible()
    with tab.expect_navigation():  # Gradio reloads the page
        tab.context.set_offline(False)
    expect(status).to_contain_text("3 left")
    tab.get_by_role("radio", name="Song B").check()
    save.click()
    for left in (2, 1):
        expect(status).to_contain_text(f"{left} left")
        for question in range(len(ratings.QUESTIONS)):
            tab.get_by_role("radio", name="4", exact=True).nth(question).check()
        save.click()
    expect(status).to_contain_text("All 4 are done")
    expect(save).to_be_hidden()
    assert len(ratings.read_answers(*tmp_path.glob("ratings-*.csv"))) == 4


def test_the_next_trials_sounds_are_made_ahead(open_page, monkeypatch):
    page, played = open_page(), []
    shown = answer_next(page, page.begin("Ann", 0))
    monkeypatch.setattr("listening._sound", played.append)
    page.prepare(shown[page.place])
    ahead = set(played)
    answer_next(page, shown)
    assert set(played) == ahead


def test_neither_the_order_nor_ones_own_favorite_gives_an_answer_away(pairs, tmp_path):
    panel = Panel(pairs, tmp_path, ROWS)
    tests = [panel.trials(f"listener {number}", pairs[0].favorite) for number in range(400)]
    assert {trials[0].row for trials in tests} == {trials[-1].row for trials in tests} == set(ROWS)
    places = Counter(trials[0].choices.index(trials[0].pair.favorite) for trials in tests)
    assert len(places) == 4 and min(places.values()) > 70


def test_the_page_is_blind_and_saves_names_as_text(pairs, tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "gradio"))
    page = Page(Panel(pairs[:1], tmp_path, ROWS))
    page.launch(prevent_thread_lock=True, quiet=True)
    client = Client(page.blocks.local_url, verbose=False, analytics_enabled=False, token=False, download_files=False)
    try:
        seen = [client.config, client.predict(" =1+1", 0, api_name="/start")]
        seen.append(client.predict(seen[1][0], None, 1, 2, 3, api_name="/rate"))
    finally:
        client.close()
        page.blocks.close(verbose=False)
    assert not any(row in json.dumps(seen) for row in ROWS)
    assert '"\'=1+1"' in page.panel.sheet.read_text()
    assert list(ratings.read_ratings(page.panel.sheet)["similarity"]) == [2]


def test_recognition_is_tested_against_guessing(tmp_path):
    lines = [f"{rater},s__f,default,,,,0,0,0,0,f,{int(rater < 3)}" for rater in range(4)]
    (tmp_path / "ratings.csv").write_text("\n".join([",".join(ratings.COLUMNS + ratings.RECOGNITION), *lines]))
    (row,) = ratings.recognition(ratings.read_ratings(tmp_path / "ratings.csv")).rows
    assert (row["correct"], row["p-value"]) == pytest.approx((0.75, 13 / 256))


@pytest.mark.parametrize(
    "text", [SHEET, "Results\n\n" + SHEET.replace(",", ";").replace(".", ","), SHEET.replace("0.5", "50%")]
)
def test_the_analysis_gives_means_and_kendalls_tau(tmp_path, text):
    (tmp_path / "ratings.csv").write_text(text)
    read = ratings.read_ratings(tmp_path / "ratings.csv")
    assert {row["row"]: row["similarity"] for row in ratings.means(read).rows} == {
        "input": 1,
        "paper": 3.5,
        "default": 5,
    }
    assert [row["tau"] for row in ratings.correlations(read).rows] == pytest.approx(
        [1, -1, 1, float("nan")], nan_ok=True
    )


def test_the_analysis_writes_its_table_and_figure(tmp_path):
    (tmp_path / "ratings.csv").write_text(SHEET)
    ratings.main([tmp_path / "ratings.csv"] * 2, tmp_path)
    assert "| paper | 2 |" in (tmp_path / "tables/figure-4.md").read_text()
    assert "| 3 | -1.0000 |" in (tmp_path / "tables/table-10.md").read_text()
    assert (tmp_path / "figures/figure-4.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("score", ["6", "2.5", "", "good"])
def test_a_bad_rating_is_refused_with_its_line(tmp_path, score):
    (tmp_path / "ratings.csv").write_text(SHEET.replace("paper,4,", f"paper,{score},"))
    with pytest.raises(UPMTError, match="line 4: musicality"):
        ratings.read_ratings(tmp_path / "ratings.csv")
