"""Pre-train a base: `accelerate launch -m upmt_hf.training.pretrain --data MIDI_FOLDER --output_dir base`."""

import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from datasets import Dataset, DatasetDict, Features, List, Value
from torch import Tensor
from transformers import EvalPrediction, HfArgumentParser, TrainingArguments, set_seed

from upmt_hf.errors import ModelError, UPMTError
from upmt_hf.model.configuration_upmt import UPMTConfig
from upmt_hf.model.line_tokens import ENDING, NOTHING, distinct_lines, encode_line, in_a_row, model_shift
from upmt_hf.model.loading import load_base, read_config
from upmt_hf.model.modeling_upmt import UPMTForCausalLM
from upmt_hf.model.processing_upmt import UPMTProcessor
from upmt_hf.model.remi import remi
from upmt_hf.music.lead import Lead
from upmt_hf.training.corpus import LEAD_COLUMN, lead_row, leads_of
from upmt_hf.training.data import Example, RandomWindows, collate, line_example
from upmt_hf.training.launch import checkpoint_to_resume, launched, read_songs
from upmt_hf.training.loss import IGNORED
from upmt_hf.training.muon import MuonWithAdamW
from upmt_hf.training.trainer import FavoriteAwareTrainer

COLUMNS = Features(input_ids=List(Value("int64")), checksum=Value("int64"), **LEAD_COLUMN)


@dataclass
class PretrainArguments:
    """What to train on and what to start from."""

    data: str = field(metadata={"help": "A folder of MIDI files, or a data set with a `midi` column of bytes."})
    model: str | None = field(default=None, metadata={"help": "A base to continue from."})
    config: str | None = field(default=None, metadata={"help": "A config.json to start from."})
    validation_share: float = field(default=0.05, metadata={"help": "Of the songs, if the data has no such split."})
    other_event_weight: float = field(default=0.2, metadata={"help": "Loss weight of all but pitch and length."})
    num_proc: int | None = field(default=None, metadata={"help": "Processes that tokenize."})


def tokenized(lead: Lead) -> dict[str, Any]:
    """A melody itself, its `input_ids`, and a `checksum` of its tune that is the same in every key."""
    checksum = zlib.crc32(np.diff(lead.pitches).tobytes())
    return lead_row(lead) | {"input_ids": remi().encode_lead(lead), "checksum": checksum}


def split_by_song(songs: DatasetDict, validation_share: float) -> tuple[Dataset, Dataset]:
    """Training and validation songs: the data's own splits, or else ones that keep copies of a tune on one side."""
    if len(songs.get("validation", [])):
        return songs["train"], songs["validation"]
    checksums = np.array(songs["train"]["checksum"])
    tunes = np.unique(checksums)
    if len(tunes) < 2:
        raise UPMTError("pre-training needs at least two different usable songs")
    held_out = np.isin(checksums, tunes[: np.clip(round(validation_share * len(tunes)), 1, len(tunes) - 1)])
    return songs["train"].select(np.flatnonzero(~held_out)), songs["train"].select(np.flatnonzero(held_out))


def _first_model(arguments: PretrainArguments) -> UPMTForCausalLM:
    if arguments.model and arguments.config:
        raise UPMTError("give --model to continue from a base or --config to start a new one, not both")
    if arguments.model:
        return load_base(arguments.model).model
    if not arguments.config:
        return UPMTForCausalLM(UPMTConfig())
    path = Path(arguments.config)
    try:
        return UPMTForCausalLM(read_config(path / "config.json" if path.is_dir() else path))
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error


def _token_losses(logits: Tensor, labels: Tensor) -> Tensor:
    return torch.nn.functional.cross_entropy(logits[:, :-1].float().transpose(1, 2), labels[:, 1:], reduction="none")


def _validation_examples(songs: Dataset) -> list[Example]:
    """Each song in REMI, and each of its different lines alone, without being told how it ends."""
    examples = [{"input_ids": ids} for ids in songs.with_format("numpy")["input_ids"]]
    for lead in leads_of(songs):
        lead = lead.transposed(model_shift(lead))
        for notes in distinct_lines(lead):
            ids = in_a_row([encode_line(lead, notes)])
            ids[ENDING] = remi()[NOTHING]
            examples.append(line_example([ids]))
    return examples


def _event_losses(prediction: EvalPrediction) -> dict[str, float]:
    """Nats a note."""
    labels = prediction.label_ids
    is_line = labels[:, :1] == IGNORED
    kinds = remi().kinds[labels[:, 1:].clip(min=0)]
    tokens = {
        "pitch_loss": (kinds == "Pitch") & ~is_line,
        "line_pitch_loss": (kinds == "Pitch") & is_line,
        "line_rhythm_loss": (kinds == "Duration") & is_line,
    }
    return {name: float(prediction.predictions[chosen].mean()) for name, chosen in tokens.items()}


def pretrain(arguments: PretrainArguments, training: TrainingArguments) -> FavoriteAwareTrainer:
    """Train and save a base, continuing from the last checkpoint in `output_dir` if there is one."""
    set_seed(training.seed)
    model, checkpoint = _first_model(arguments), checkpoint_to_resume(training, arguments)
    splits = read_songs(arguments.data, tokenized, COLUMNS, arguments.num_proc, training)
    train, validation = split_by_song(splits, arguments.validation_share)

    songs = list(train.with_format("numpy")["input_ids"])
    weights = np.array(train["weight"]) if "weight" in train.column_names else np.ones(len(songs))
    length = model.config.sliding_window
    step_size = training.train_batch_size * training.gradient_accumulation_steps * training.world_size
    if training.max_steps < 0:  # windows are drawn afresh throughout, so epochs become steps
        training.max_steps = max(round(training.num_train_epochs * sum(map(len, songs)) / length / step_size), 1)
    training.remove_unused_columns = False
    training.use_cache = True  # Trainer copies it into the saved config, for `generate`
    windows = RandomWindows(songs, weights, length, training.max_steps * step_size, training.seed, leads_of(train))
    written = torch.from_numpy(np.isin(remi().kinds, ["Pitch", "Duration"]))
    trainer = FavoriteAwareTrainer(
        model,
        training,
        data_collator=collate,
        processing_class=UPMTProcessor(),
        train_dataset=windows,
        eval_dataset=_validation_examples(validation),
        optimizers=(MuonWithAdamW(model, training.learning_rate, training.weight_decay), None),
        class_weights=torch.where(written, 1, arguments.other_event_weight),
        preprocess_logits_for_metrics=_token_losses,
        compute_metrics=_event_losses,
    )
    trainer.train(resume_from_checkpoint=checkpoint)
    trainer.save_model()
    trainer.save_metrics("eval", trainer.evaluate())
    trainer.save_state()
    return trainer


def main() -> None:
    """Parse the command line and pre-train."""
    parser = HfArgumentParser((PretrainArguments, TrainingArguments))
    parser.set_defaults(learning_rate=3e-3, weight_decay=0.1, warmup_steps=0.01, per_device_eval_batch_size=1)
    with launched():
        pretrain(*parser.parse_args_into_dataclasses())


if __name__ == "__main__":
    main()
