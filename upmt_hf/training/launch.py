"""What the two modules for `accelerate launch` share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from datasets import DatasetDict, Features
from transformers import TrainingArguments
from transformers.trainer_utils import get_last_checkpoint

from upmt_hf.errors import UPMTError
from upmt_hf.training.corpus import Describe, usable_songs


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


def checkpoint_to_resume(training: TrainingArguments) -> str | None:
    """The checkpoint that was asked for, or else the last one in `output_dir`."""
    asked, output = training.resume_from_checkpoint, Path(training.output_dir)
    if output.exists() and not output.is_dir():
        raise UPMTError(f"{output}: not a folder")
    if not asked or str(asked).lower() == "true":
        return get_last_checkpoint(output) if output.is_dir() else None
    if not Path(asked, "trainer_state.json").is_file():
        raise UPMTError(f"{asked}: not a checkpoint")
    return asked
