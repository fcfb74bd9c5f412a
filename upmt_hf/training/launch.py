"""What the two modules for `accelerate launch` share."""

import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from datasets import DatasetDict, Features
from transformers import TrainerState, TrainingArguments
from transformers.trainer import TRAINER_STATE_NAME, TRAINING_ARGS_NAME
from transformers.trainer_utils import get_last_checkpoint

from upmt_hf.errors import UPMTError
from upmt_hf.training.corpus import Describe, usable_songs

# The length of a run may grow, and its batch may be split in another way; these may not change.
_FIXED_FOR_A_RUN = (
    "learning_rate",
    "lr_scheduler_type",
    "warmup_steps",
    "weight_decay",
    "max_grad_norm",
    "adam_beta1",
    "adam_beta2",
    "adam_epsilon",
    "seed",
)
_PATHS = {"data", "model", "config"}


@contextmanager
def launched() -> Iterator[None]:
    """Run a command: a user's mistake ends it with one line, and the process group is closed."""
    try:
        yield
    except UPMTError as error:
        sys.exit(f"error: {error}")
    finally:
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()


def read_songs(
    data: str, describe: Describe, columns: Features, num_proc: int | None, training: TrainingArguments
) -> DatasetDict:
    """`usable_songs`, which one process works out and reports, and the others find in the cache."""
    with training.main_process_first(desc="reading songs"):
        songs, skipped = usable_songs(data, describe, columns, num_proc)
    if training.process_index == 0:
        count = sum(songs.num_rows.values())
        print(f"{count} songs; skipped {skipped} unusable files; world size {training.world_size}", flush=True)
    return songs


def checkpoint_to_resume(training: TrainingArguments, arguments: Any = None) -> str | None:
    """The checkpoint that was asked for, or else the last one in `output_dir`.

    A command whose run is already finished and saved ends here, and says so.

    Args:
        training: The command's training arguments.
        arguments: The dataclass of its other arguments.

    Raises:
        UPMTError: The checkpoint was trained with other settings, which resuming would ignore or mix with these.
    """
    batch = training.train_batch_size * training.gradient_accumulation_steps * training.world_size
    # Each checkpoint pickles `training`, and this with it.
    training.run_settings = _settings(training) | _own_settings(arguments) | {"a whole batch of": batch}
    checkpoint = _checkpoint(training)
    if checkpoint is None:
        return None
    earlier = _saved_arguments(checkpoint)
    before = _settings(earlier) | getattr(earlier, "run_settings", {})
    changes = [
        f"{name} {before[name]}, not {value}"
        for name, value in training.run_settings.items()
        if before.get(name, value) != value
    ]
    if changes:
        advice = "repeat those settings to resume it, or start a new run in another --output_dir"
        raise UPMTError(f"{checkpoint} was trained with {'; '.join(changes)}: {advice}")
    if steps := _finished_steps(checkpoint, earlier, training):
        if training.process_index == 0:
            print(f"{training.output_dir} is finished, after {steps} steps. To train on, raise --max_steps.")
        sys.exit(0)
    return str(checkpoint)


def _checkpoint(training: TrainingArguments) -> Path | None:
    asked, output = training.resume_from_checkpoint, Path(training.output_dir)
    if output.exists() and not output.is_dir():
        raise UPMTError(f"{output}: not a folder")
    if not asked or str(asked).lower() == "true":
        asked = get_last_checkpoint(output) if output.is_dir() else None
    if asked and not all(Path(asked, name).is_file() for name in (TRAINER_STATE_NAME, TRAINING_ARGS_NAME)):
        raise UPMTError(f"{asked}: not a checkpoint, or only part of one")
    return Path(asked) if asked else None


def _settings(training: "TrainingArguments | _Inert") -> dict[str, Any]:
    values = {name: getattr(training, name) for name in _FIXED_FOR_A_RUN if hasattr(training, name)}
    return {name: getattr(value, "value", value) for name, value in values.items()}


def _own_settings(arguments: Any) -> dict[str, Any]:
    """The arguments that shape a run, with each path in one spelling."""
    values = {} if arguments is None else asdict(arguments)
    values.pop("num_proc", None)
    for name in values.keys() & _PATHS:
        if values[name] and os.path.lexists(values[name]):
            values[name] = os.path.realpath(values[name])
    return values


class _Inert:
    """Stands in for every class in a pickle, so that reading one runs none of its code. An enum keeps its `value`."""

    def __init__(self, value: Any = None, *_: Any) -> None:
        self.value = value


def _saved_arguments(checkpoint: Path) -> _Inert:
    path = checkpoint / TRAINING_ARGS_NAME
    try:
        classes = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        with torch.serialization.safe_globals([(_Inert, name) for name in classes]):
            return torch.load(path, weights_only=True)
    except (ValueError, RuntimeError, pickle.UnpicklingError) as error:
        raise UPMTError(f"{path}: the checkpoint is damaged") from error


def _finished_steps(checkpoint: Path, earlier: Any, training: TrainingArguments) -> int:
    """The steps of a run that is as long as this command asks, and whose weights were saved after them; else 0."""
    state_file = checkpoint / TRAINER_STATE_NAME
    state = TrainerState.load_from_json(state_file)
    if training.max_steps > 0:
        done = state.global_step >= training.max_steps
    else:
        done = state.global_step >= state.max_steps and training.num_train_epochs <= earlier.num_train_epochs
    weights = Path(training.output_dir).glob("*.safetensors")
    saved = any(file.stat().st_mtime_ns >= state_file.stat().st_mtime_ns for file in weights)
    return state.global_step if done and saved else 0
