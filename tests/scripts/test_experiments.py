import csv
import shutil
from dataclasses import replace

import pytest
from pairs import Pair, read_pairs, subset
from rows import PARTS, ROWS
from run import run, select
from study import Scale, Study
from work import pending

from tests.models import random_lead, save_tiny_base
from upmt_hf.errors import OptionError, UPMTError
from upmt_hf.generation.default import RULES
from upmt_hf.music.notation import lead_to_midi


@pytest.fixture(scope="module")
def study(pairs_file, tmp_path_factory):
    folder, song = tmp_path_factory.mktemp("study"), random_lead(notes=56)  # long enough for lines to be written
    pair = Pair(pairs_file.with_name("liked.mid"), folder / "song.mid")
    pair.input.write_bytes(lead_to_midi(song))
    study = Study([pair], folder, str(save_tiny_base(folder / "base", seed=2)), scale=Scale(1, 1, 1, effort=0))
    run(study, {"all": list(ROWS.values())})
    return study


def table(study, name):
    with (study.folder / "tables" / f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["row"]: row for row in csv.DictReader(file)}


def output(study, row):
    return (study.folder / "outputs" / row / "song__liked.mid").read_bytes()


def test_a_run_gives_every_table_and_figure(study):
    assert {f"table-{number}" for number in range(1, 10)} <= {path.stem for path in study.folder.glob("tables/*.csv")}
    assert {path.stem for path in study.folder.glob("figures/*.png")} == {"figure-6", "figure-7", "figure-8"}
    assert len(table(study, "ablation")) == len(RULES) + 4
    assert "| published: CycleGAN | 0.27 ± 0.15 |" in (study.folder / "results.md").read_text()
    for name in ("table-2", "table-3"):
        assert all(float(table(study, name)[row]["d_p_all"]) for row in ("popmag", "cyclegan", "ttm"))


def test_rows_do_what_they_are_named_for(study):
    pair, events = study.pairs[0], table(study, "table-4")
    assert output(study, "input") == pair.input.read_bytes()
    assert output(study, "default") == study.pipe(pair.input, favorite=pair.favorite).midi
    assert len({output(study, row) for row in ("default", "no-adapter", "untrained-base", "popmag")}) == 4
    losses = {name: study.load(row, pair)["losses"] for name, row in ROWS.items()}
    assert losses["segments-32"] != losses["segments-128"] == losses["favorite-aware"] != losses["plain-loss"]
    assert events["only-duration"]["d_n"] == events["input"]["d_n"] != events["only-pitch"]["d_n"]
    assert events["only-pitch"]["d_d"] == events["input"]["d_d"] != events["only-duration"]["d_d"]


def test_a_run_resumes_with_what_is_missing_and_repeats_it_exactly(study):
    assert pending(study, list(ROWS.values())) == ([], [])
    before = [output(study, row) for row in ("paper", "popmag")]
    for row in ("paper", "popmag"):
        shutil.rmtree(study.folder / "records" / row)
    assert [task.jobs for task in pending(study, PARTS["headline"])[1]] == [[(ROWS["paper"], study.pairs[0])]]
    run(study, select("paper,popmag"))
    assert [output(study, row) for row in ("paper", "popmag")] == before


def test_another_base_or_seed_redoes_only_what_depends_on_it(study, tmp_path):
    other = replace(study, model=str(save_tiny_base(tmp_path, seed=1)))
    assert pending(other, PARTS["backbones"][1:] + PARTS["baselines"]) == ([], [])
    assert pending(other, [ROWS["default"]])[1]
    assert all(pending(replace(study, seed=1), [ROWS["cnn"]]))


def test_the_other_adapter_is_the_next_favorites(study):
    first, second = study.pairs[0]
    both = replace(study, pairs=[Pair(first, second), Pair(second, first)])
    assert both.profile_path(ROWS["other-adapter"], first) == both.profile_path(ROWS["default"], second)
    assert both.profile_path(ROWS["other-adapter"], first) != both.profile_path(ROWS["default"], first)


def test_an_unknown_part_is_refused():
    with pytest.raises(OptionError, match="headline"):
        select("headlines")


def test_a_subset_spreads_over_favorites_and_inputs():
    pairs = [Pair(favorite, song) for favorite in "abcdef" for song in "xy"]
    assert subset(pairs, 3, 1) == [("a", "x"), ("c", "y"), ("e", "x")]
    assert sorted(subset(pairs, 9, 9)) == pairs


@pytest.mark.parametrize(
    "data",
    [
        "favorite,input\nsongs/é.mid,b.mid\n".encode(),
        "My pairs;;\r\n;;\r\n Input ;Favorite;note\r\nb.mid;songs\\é.mid;good\r\n;;\r\n".encode("utf-8-sig"),
        "favorite\tinput\nsongs/é.mid\tb.mid\nsongs/é.mid\tb.mid\n".encode("utf-16"),
        'favorite,input\r"songs/é.mid", b.mid'.encode("cp1252"),
    ],
)
def test_pairs_are_read_as_spreadsheets_save_them(tmp_path, data):
    (tmp_path / "pairs.csv").write_bytes(data)
    assert read_pairs(tmp_path / "pairs.csv") == [(tmp_path / "songs/é.mid", tmp_path / "b.mid")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.mid,b.mid", "header"),
        ("favorite,input", "no pairs"),
        ("favorite,input\na.mid,", "line 2"),
        ("favorite,input\nx/a.mid,b.mid\ny/a.mid,b.mid", "line 3.*b__a.mid"),
    ],
)
def test_bad_pairs_are_refused(tmp_path, text, cause):
    (tmp_path / "pairs.csv").write_text(text)
    with pytest.raises(UPMTError, match=cause):
        read_pairs(tmp_path / "pairs.csv")
