"""What release 0.1.0 saved still works: a tiny base's checkpoint after two steps, and a profile tuned on it."""

import json
import shutil
import sys
import warnings
from pathlib import Path

import pytest

from tests.songs import FAVORITE, SONG
from upmt_hf import Profile, UPMTPipeline
from upmt_hf.training import pretrain

SAVED = Path(__file__).with_name("release-0.1.0")


def test_its_base_applies_its_adapter_and_the_profile_keeps_to_pitch():
    pipe = UPMTPipeline.from_pretrained(SAVED / "checkpoint-2")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*another base")
        result = pipe(SONG, profile=SAVED / "profile")
    assert result.quotes and len(result.favorites) == 2
    assert result.midi != SONG and len(result.midi) == len(SONG)
    assert result.output.lead.onsets.tolist() == result.source.lead.onsets.tolist()


def test_its_profile_is_tuned_again_for_another_base_and_saves_anew(tiny_base_dir, tmp_path):
    pipe = UPMTPipeline.from_pretrained(tiny_base_dir)
    Profile.from_pretrained(SAVED / "profile").save_pretrained(tmp_path)
    with pytest.warns(UserWarning, match="another base"):
        assert pipe(SONG, profile=SAVED / "profile").midi == pipe(SONG, profile=tmp_path).midi


def test_its_checkpoint_resumes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(SAVED / "checkpoint-2", "base/checkpoint-2")
    Path("songs").mkdir()
    for name, song in (("a", SONG), ("b", FAVORITE)):
        Path(f"songs/{name}.mid").write_bytes(song)
    line = "pretrain --data songs --config base/checkpoint-2 --output_dir base --max_steps 4 --use_cpu"
    monkeypatch.setattr(sys, "argv", [*line.split(), "--save_steps", "1", "--save_total_limit", "9"])
    saved = Path("base/checkpoint-2/model.safetensors").read_bytes()
    pretrain.main()
    assert json.loads(Path("base/trainer_state.json").read_text())["global_step"] == 4
    assert Path("base/checkpoint-2/model.safetensors").read_bytes() == saved  # a fresh start would have replaced it
    assert Path("base/model.safetensors").read_bytes() != saved
