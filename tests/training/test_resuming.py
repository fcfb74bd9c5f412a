"""Running a training command again."""

import json
import sys

import pytest

from tests.models import TINY
from tests.songs import FAVORITE, SONG
from upmt_hf.training import pretrain


@pytest.fixture
def train(tmp_path, monkeypatch):
    """Pre-trains for two steps into `base`, and gives a function that runs the command again with more arguments."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "songs").mkdir()
    for name, song in (("a", SONG), ("b", FAVORITE)):
        (tmp_path / "songs" / f"{name}.mid").write_bytes(song)
    (tmp_path / "config.json").write_text(json.dumps(TINY | {"sliding_window": 16}))

    def train(more=""):
        line = f"pretrain --data songs --config config.json --output_dir base --max_steps 2 --use_cpu {more}"
        monkeypatch.setattr(sys, "argv", line.split())
        pretrain.main()
        return json.loads((tmp_path / "base" / "trainer_state.json").read_text())["global_step"]

    train()
    return train


def test_a_repeated_command_says_what_differs_or_that_it_is_finished(train, tmp_path, capsys):
    weights = (tmp_path / "base" / "model.safetensors").read_bytes()
    for change, named in [
        ("--learning_rate 0.01", "learning_rate 0.003, not 0.01"),
        ("--lr_scheduler_type cosine", "lr_scheduler_type linear, not cosine"),
        ("--gradient_accumulation_steps 2", "batch of 8, not 16"),
    ]:
        with pytest.raises(SystemExit, match=f"^error: .*checkpoint-2 was trained with .*{named}: "):
            train(change)
    capsys.readouterr()
    with pytest.raises(SystemExit, match=r"^0$"):
        train("--data ./songs/")
    assert capsys.readouterr().out == "base is finished, after 2 steps. To train on, raise --max_steps.\n"
    assert (tmp_path / "base" / "model.safetensors").read_bytes() == weights

    (tmp_path / "base" / "model.safetensors").unlink()  # as if killed just after the last checkpoint
    assert train() == 2
    assert (tmp_path / "base" / "model.safetensors").read_bytes() == weights
    assert train("--max_steps 3") == 3
