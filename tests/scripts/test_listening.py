import json

import pytest
import ratings
from gradio_client import Client
from gradio_client.exceptions import AppError
from listening import ListeningTest, page
from pairs import read_pairs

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
def test(pairs_file, tmp_path):
    pairs = read_pairs(pairs_file)
    for row in ROWS:
        write_atomically(tmp_path / "outputs" / row / "song__liked.mid", pairs[0].input.read_bytes())
    return ListeningTest(pairs, tmp_path, ROWS, tmp_path / "ratings.csv")


def test_the_page_is_blind_and_saves_each_rating_as_text(test, tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "gradio"))
    blocks = page(test)
    blocks.launch(server_name="127.0.0.1", prevent_thread_lock=True, quiet=True)
    client = Client(blocks.local_url, verbose=False, analytics_enabled=False, token=False, download_files=False)
    try:
        seen = [client.config, client.predict(" =1+1", 0, api_name="/start")]
        with pytest.raises(AppError, match="all three"):
            client.predict(1, None, 3, api_name="/rate")
        seen += [client.predict(1, score, 3, api_name="/rate") for score in (2, 5)]
        with pytest.raises(AppError, match="Start"):
            client.predict(1, 2, 3, api_name="/rate")
    finally:
        client.close()
        blocks.close(verbose=False)
    assert not any(row in json.dumps(seen) for row in ROWS)
    saved = ratings.read_ratings(test.sheet)
    assert (sorted(saved["row"]), list(saved["similarity"]), set(saved["rater"])) == (ROWS, [2, 5], {"'=1+1"})


def test_versions_come_in_any_order(test):
    assert len({tuple(test.deal("ann", test.pairs[0].favorite).rows) for _ in range(60)}) == 2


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
    assert "| 3 | -1.0000 |" in (tmp_path / "tables/table-10.md").read_text()
    assert (tmp_path / "figures/figure-4.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("score", ["6", "2.5", "", "good"])
def test_a_bad_rating_is_refused_with_its_line(tmp_path, score):
    (tmp_path / "ratings.csv").write_text(SHEET.replace("paper,4,", f"paper,{score},"))
    with pytest.raises(UPMTError, match="line 4: musicality"):
        ratings.read_ratings(tmp_path / "ratings.csv")
