"""The two modules for `accelerate launch`."""

import json
import os
import shutil
import sys

import pytest
import safetensors.torch
from datasets import Dataset, DatasetDict

from tests.launching import accelerate_launch
from tests.models import TINY, random_lead, same_tensors
from upmt_hf.model.loading import load_base
from upmt_hf.model.processing_upmt import UPMTProcessor
from upmt_hf.music.notation import lead_to_midi
from upmt_hf.profile.profile import Profile
from upmt_hf.training import personalize, pretrain
from upmt_hf.training.corpus import usable_songs

QUIET = ["--use_cpu", "--disable_tqdm", "true", "--logging_strategy", "steps", "--logging_steps", 1]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Four songs of different lengths, and two unusable files."""
    folder = tmp_path_factory.mktemp("songs")
    (folder / "more").mkdir()
    for seed in range(4):
        (folder / "more" / f"{seed}.MID").write_bytes(lead_to_midi(random_lead(seed, 12 + 4 * seed)))
    (folder / "empty.mid").touch()
    (folder / "letter.mid").write_text("Dear all")
    return folder


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "config.json"
    path.write_text(json.dumps(TINY | {"dropout": 0.0, "sliding_window": 48}))
    return path


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Run a module's command line in this process, and give its output folder."""

    def run(module, name, *arguments):
        monkeypatch.setattr(sys, "argv", ["module", *map(str, [*QUIET, "--output_dir", tmp_path / name, *arguments])])
        module.main()
        return tmp_path / name

    return run


def weights(folder):
    (path,) = folder.glob("*model.safetensors")
    return safetensors.torch.load(path.read_bytes())


def losses(folder):
    if (folder / "upmt_profile.json").exists():
        return list(Profile.from_pretrained(folder).losses)
    history = json.loads((folder / "trainer_state.json").read_text())["log_history"]
    return [entry["loss"] for entry in history if "loss" in entry]


@pytest.fixture(params=[pretrain, personalize], ids=["pretrain", "personalize"])
def command(request, data, config, tiny_base_dir):
    start = ["--config", config] if request.param is pretrain else ["--model", tiny_base_dir]
    return request.param, ["--data", data, "--max_steps", 4, *start]


def test_two_processes_match_one(command, run, tmp_path):
    module, arguments = command
    one = run(module, "one", *arguments, "--per_device_train_batch_size", 4)
    split = ["--per_device_train_batch_size", 1, "--gradient_accumulation_steps", 2, "--output_dir", tmp_path / "two"]
    output = accelerate_launch("-m", module.__name__, *QUIET, *arguments, *split)
    assert "4 songs; skipped 2 unusable files; world size 2" in output
    assert len(losses(one)) == 4
    assert losses(tmp_path / "two") == pytest.approx(losses(one), rel=1e-3)


def test_resuming_continues_the_same_run(command, run, tmp_path):
    module, arguments = command
    arguments += ["--per_device_train_batch_size", 1, "--save_strategy", "steps", "--save_steps", 2]
    whole = run(module, "whole", *arguments)
    shutil.copytree(whole / "checkpoint-2", tmp_path / "resumed" / "checkpoint-2")
    first_save = (tmp_path / "resumed/checkpoint-2/optimizer.pt").stat().st_mtime_ns
    resumed = run(module, "resumed", *arguments)
    assert (resumed / "checkpoint-2/optimizer.pt").stat().st_mtime_ns == first_save
    assert same_tensors(weights(resumed), weights(whole), atol=1e-6)
    assert losses(resumed) == pytest.approx(losses(whole))


def test_mixed_precision(command, run):
    module, arguments = command
    mixed, exact = losses(run(module, "mixed", *arguments, "--bf16")), losses(run(module, "exact", *arguments))
    assert mixed != exact
    assert mixed == pytest.approx(exact, rel=0.02)


def test_a_pretrained_base_loads_and_continues_from_a_data_set(run, data, config, tmp_path):
    def pitch_loss(folder):
        return json.loads((folder / "eval_results.json").read_text())["eval_pitch_loss"]

    first = run(pretrain, "first", "--data", data, "--config", config, "--max_steps", 2)
    assert load_base(first).model.config.use_cache
    assert UPMTProcessor.from_pretrained(first)(random_lead()).input_ids.shape[0] == 1
    Dataset.from_dict({"midi": [path.read_bytes() for path in data.rglob("*.MID")]}).save_to_disk(tmp_path / "set")
    second = run(pretrain, "second", "--data", tmp_path / "set", "--model", first, "--num_train_epochs", 20)
    assert pitch_loss(second) < pitch_loss(first)


def test_epochs_replace_the_default_steps(run, data, tiny_base_dir):
    folder = run(personalize, "me", "--data", data / "more/0.MID", "--model", tiny_base_dir, "--num_train_epochs", 3)
    assert len(losses(folder)) == 3
    assert Profile.from_pretrained(folder).recipe.steps is None


def test_copies_of_a_tune_stay_on_one_side():
    rows = [pretrain.tokenized(random_lead(seed).transposed(shift)) for seed in range(6) for shift in (0, 3)]
    train, validation = pretrain.split_by_song(DatasetDict(train=Dataset.from_list(rows)), validation_share=0.34)
    assert (len(train), len(validation)) == (8, 4)
    assert not set(train["checksum"]) & set(validation["checksum"])


def test_tokenizing_is_parallel_and_cached_until_a_file_changes(data, tmp_path):
    def read():
        songs = usable_songs(str(folder), pretrain.tokenized, pretrain.COLUMNS, num_proc=2)[0]["train"]
        return len(songs), [(file["filename"], os.stat(file["filename"]).st_mtime_ns) for file in songs.cache_files]  # noqa: PTH116

    folder = shutil.copytree(data, tmp_path / "songs")
    count, files = read()
    assert count == 4
    assert len(files) >= 2
    assert read() == (count, files)
    shutil.copy(folder / "more/0.MID", folder / "empty.mid")
    assert read()[0] == 5


@pytest.mark.parametrize(
    ("module", "arguments", "cause"),
    [
        (pretrain, ["--data", "nowhere"], "no such file or folder"),
        (pretrain, ["--data", "."], "no songs and no data set"),
        (pretrain, ["--data", "{data}/empty.mid"], "no usable song"),
        (pretrain, ["--data", "{data}/more/0.MID"], "at least two"),
        (pretrain, ["--data", "{data}", "--config", "nowhere.json"], "configuration is missing"),
        (pretrain, ["--data", "{data}", "--model", "."], "not a base model"),
        (pretrain, ["--data", "{data}", "--resume_from_checkpoint", "."], "not a checkpoint"),
        (personalize, ["--data", "{data}", "--method", "best"], "method"),
    ],
)
def test_mistakes_end_with_one_line(run, data, tmp_path, monkeypatch, module, arguments, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match=f"^error: [^\n]*{cause}[^\n]*$"):
        run(module, "out", *(argument.format(data=data) for argument in arguments))
    assert not (tmp_path / "out").exists()
