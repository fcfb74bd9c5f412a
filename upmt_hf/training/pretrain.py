"""Pre-train a base: `accelerate launch -m upmt_hf.training.pretrain --data MIDI_FOLDER --output_dir base`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from datasets import Dataset, DatasetDict, load_dataset, load_from_disk
from torch import Tensor
from transformers import EvalPrediction, HfArgumentParser, TrainingArguments, set_seed
from transformers.trainer_utils import get_last_checkpoint

from upmt_hf.errors import UPMTError
from upmt_hf.model.configuration_upmt import UPMTConfig
from upmt_hf.model.modeling_upmt import UPMTForCausalLM
from upmt_hf.model.remi import remi
from upmt_hf.training.data import RandomWindows, collate, midi_files, tokenize_song
from upmt_hf.training.muon import MuonWithAdamW
from upmt_hf.training.trainer import FavoriteAwareTrainer


@dataclass
class PretrainArguments:
    """What to train on and what to start from."""

    data: str = field(metadata={"help": "A folder of MIDI files, or a data set with a `midi` column of bytes."})
    model: str | None = field(default=None, metadata={"help": "A base to continue from."})
    config: str | None = field(default=None, metadata={"help": "A config.json to start from."})
    validation_share: float = field(default=0.05, metadata={"help": "Of the songs, if the data has no such split."})
    other_event_weight: float = field(default=0.2, metadata={"help": "Loss weight of every token but Pitch."})
    num_proc: int | None = field(default=None, metadata={"help": "Processes that tokenize."})


def load_songs(data: str, validation_share: float, num_proc: int | None) -> tuple[Dataset, Dataset]:
    """Tokenized training and validation songs. Copies of one tune stay on one side."""
    splits = _open(data).map(tokenize_song, input_columns="midi", remove_columns="midi", num_proc=num_proc)
    usable = splits.filter(bool, input_columns="checksum")
    total, kept = (sum(each.num_rows.values()) for each in (splits, usable))
    print(f"{kept} songs; skipped {total - kept} unusable files")
    if "validation" in usable:
        return usable["train"], usable["validation"]
    checksums = np.array(usable["train"]["checksum"])
    tunes = np.unique(checksums)
    if len(tunes) < 2:
        raise UPMTError(f"{data}: pre-training needs at least two different usable songs")
    held_out = np.isin(checksums, tunes[: np.clip(round(validation_share * len(tunes)), 1, len(tunes) - 1)])
    return usable["train"].select(np.flatnonzero(~held_out)), usable["train"].select(np.flatnonzero(held_out))


def _open(data: str) -> DatasetDict:
    folder = Path(data)
    if files := midi_files(folder):
        # The stamps key the cache, so that an edited file is tokenized again.
        stamps = [(str(path), path.stat().st_mtime_ns, path.stat().st_size) for path in files]
        return DatasetDict(train=Dataset.from_generator(_read_files, gen_kwargs={"stamps": stamps}))
    saved = any((folder / name).exists() for name in ("dataset_dict.json", "state.json"))
    found = load_from_disk(data) if saved else load_dataset(data)
    return found if isinstance(found, DatasetDict) else DatasetDict(train=found)


def _read_files(stamps: list[tuple[str, int, int]]) -> Iterator[dict[str, bytes]]:
    for path, *_ in stamps:
        yield {"midi": Path(path).read_bytes()}


def _token_losses(logits: Tensor, labels: Tensor) -> Tensor:
    return torch.nn.functional.cross_entropy(logits[:, :-1].float().transpose(1, 2), labels[:, 1:], reduction="none")


def _pitch_loss(prediction: EvalPrediction) -> dict[str, float]:
    pitches, targets = remi().ids_of("Pitch"), prediction.label_ids[:, 1:]
    return {"pitch_loss": float(prediction.predictions[(targets >= pitches.start) & (targets < pitches.stop)].mean())}


def pretrain(arguments: PretrainArguments, training: TrainingArguments) -> FavoriteAwareTrainer:
    """Train and save a base, continuing from the last checkpoint in `output_dir` if there is one."""
    set_seed(training.seed)
    with training.main_process_first(desc="tokenizing"):
        train, validation = load_songs(arguments.data, arguments.validation_share, arguments.num_proc)
    if arguments.model:
        model = UPMTForCausalLM.from_pretrained(arguments.model)
    else:
        model = UPMTForCausalLM(UPMTConfig.from_pretrained(arguments.config) if arguments.config else UPMTConfig())

    songs = list(train.with_format("numpy")["input_ids"])
    weights = np.array(train["weight"]) if "weight" in train.column_names else np.ones(len(songs))
    length = model.config.sliding_window
    step_size = training.train_batch_size * training.gradient_accumulation_steps * training.world_size
    if training.max_steps < 0:  # windows are drawn afresh throughout, so epochs become steps
        training.max_steps = max(round(training.num_train_epochs * sum(map(len, songs)) / length / step_size), 1)
    training.remove_unused_columns = False
    trainer = FavoriteAwareTrainer(
        model,
        training,
        data_collator=collate,
        train_dataset=RandomWindows(songs, weights, length, training.max_steps * step_size, training.seed),
        eval_dataset=validation,
        optimizers=(MuonWithAdamW(model, training.learning_rate, training.weight_decay), None),
        class_weights=torch.where(torch.tensor(remi().kinds == "Pitch"), 1, arguments.other_event_weight),
        preprocess_logits_for_metrics=_token_losses,
        compute_metrics=_pitch_loss,
    )
    last = get_last_checkpoint(training.output_dir) if Path(training.output_dir).is_dir() else None
    trainer.train(resume_from_checkpoint=training.resume_from_checkpoint or last)
    trainer.save_metrics("eval", trainer.evaluate())
    trainer.save_model()
    return trainer


def main() -> None:
    """Parse the command line and pre-train."""
    parser = HfArgumentParser((PretrainArguments, TrainingArguments))
    parser.set_defaults(learning_rate=3e-3, weight_decay=0.1, warmup_steps=0.01, per_device_eval_batch_size=1)
    pretrain(*parser.parse_args_into_dataclasses())


if __name__ == "__main__":
    main()
