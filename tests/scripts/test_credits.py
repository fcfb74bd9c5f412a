import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SCRIPT = runpy.run_path(str(ROOT / "scripts/fitting/write_credits.py"))
PACKAGED = SCRIPT["CREDITS"].read_text(encoding="utf-8")


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "mutopia").mkdir()
    (tmp_path / "mutopia/ATTRIBUTION.csv").write_text(
        "file,licence,title,composer,typesetter,mutopia_path\n"
        "a.mid,CC-BY-3.0,Seen,Composer,Typesetter A,ftp/a\n"
        "b.mid,CC-BY-4.0,Unseen,Composer,Typesetter B,ftp/b\n"
    )
    return tmp_path


def test_exactly_the_pieces_that_were_seen_are_credited(corpus):
    page = SCRIPT["credits_page"](corpus, {"base": {"openewld/x.mid"}, "notes": {"mutopia/a.mid"}})
    assert "| Typesetter A | [Seen]" in page and "licenses/by/3.0/) | notes |" in page
    assert "Copyright (c) 2018 00sapo" in page and "Permission is hereby granted" in page
    assert "Typesetter B" not in page and "Music X Lab" not in page


def test_a_source_without_credits_is_an_error(corpus):
    with pytest.raises(KeyError, match="elsewhere"):
        SCRIPT["credits_page"](corpus, {"base": {"elsewhere/x.mid"}})


def test_all_packaged_weights_list_their_pieces():
    networks = {path.stem for path in (ROOT / "upmt_hf/music").rglob("*.npz")}
    assert networks | {"base"} <= SCRIPT["listed_pieces"]().keys()


def test_the_packaged_credits_count_the_listed_pieces():
    seen = SCRIPT["listed_pieces"]()
    for folder in {path.partition("/")[0] for paths in seen.values() for path in paths}:
        counts = [f"{sum(path.startswith(f'{folder}/') for path in paths):,}" for paths in seen.values()]
        assert " | ".join([*SCRIPT["SOURCES"][folder].cells, *counts]) in PACKAGED
