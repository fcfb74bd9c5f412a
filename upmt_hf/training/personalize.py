"""Tune an adapter on favorites: `accelerate launch -m upmt_hf.training.personalize --data MIDI --output_dir me`."""

import argparse
import json
import math
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from accelerate.state import AcceleratorState, PartialState
from accelerate.utils import patch_environment
from datasets import Features, Value
from peft import LoraConfig
from torch import Tensor, nn
from transformers import (
    HfArgumentParser,
    PrinterCallback,
    TrainerCallback,
    TrainerControl,
    TrainerState,
    TrainingArguments,
    set_seed,
)
from transformers.utils import logging

from upmt_hf.errors import OptionError
from upmt_hf.model.adapter import Adapter, Lora, adapter_tensors
from upmt_hf.model.loading import BASE_MODEL, Base, load_base
from upmt_hf.model.remi import remi
from upmt_hf.model.threads import borrowed_generators, one_thread
from upmt_hf.music.lead import Lead
from upmt_hf.profile.format import StoredLead
from upmt_hf.profile.profile import Profile, Recipe
from upmt_hf.training.data import collate, segments
from upmt_hf.training.launch import checkpoint_to_resume, launched, read_songs
from upmt_hf.training.loss import favorite_weights
from upmt_hf.training.trainer import FavoriteAwareTrainer

Progress = Callable[[int, int], None]


def personalize(
    base: Base,
    favorites: list[Lead],
    recipe: Recipe,
    *,
    lora_config: LoraConfig | None = None,
    progress: Progress | None = None,
    training: TrainingArguments | None = None,
) -> Profile:
    """Tune a LoRA adapter on a copy of the base. Threads take turns, so each gets the adapter of its seed.

    Args:
        base: It is left unchanged.
        favorites: The melodies to learn.
        recipe: How to train.
        lora_config: Replaces the recipe's.
        progress: Called with the steps done and the most that there will be.
        training: Replaces the recipe's schedule. Without it, training is silent and stays in this process.
    """
    if lora_config is not None:
        recipe = recipe.model_copy(update={"lora": Lora.of(lora_config, base.model)})
    profile = Profile(list(favorites), recipe)
    with borrowed_generators(), torch.inference_mode(False), torch.enable_grad():
        set_seed(recipe.seed % 2**32)
        model = recipe.lora.attached(base.model)
        losses = fine_tune(model, profile.tunes, recipe, progress=progress, training=training)
    tensors = adapter_tensors(model)
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise OptionError("training diverged; lower the learning rate or the adapter's lora_alpha")
    return replace(profile, adapter=Adapter(recipe.lora, tensors, base.identity), losses=tuple(losses))


def fine_tune(
    model: nn.Module,
    tunes: list[Lead],
    recipe: Recipe,
    *,
    progress: Progress | None = None,
    training: TrainingArguments | None = None,
) -> list[float]:
    """Train, in place, any model that maps REMI `input_ids` to `logits`.

    Returns:
        Each epoch's loss divided by the mean weight, in nats.
    """
    if training is None:
        with _alone(), one_thread(), tempfile.TemporaryDirectory() as scratch:
            on_cpu = next(model.parameters()).device.type == "cpu"
            training = TrainingArguments(scratch, use_cpu=on_cpu, disable_tqdm=True, **schedule(recipe))
            training._n_gpu = min(training.n_gpu, 1)  # DataParallel would multiply the batch by the GPUs
            return fine_tune(model, tunes, recipe, progress=progress, training=training)

    songs = [remi().encode_lead(tune) for tune in tunes]
    targets = torch.from_numpy(np.concatenate([ids[1:] for ids in songs]))
    weights = class_weights(targets, recipe)
    for name, module in model.named_modules():
        if isinstance(module, nn.Dropout) and "lora_" not in name:
            module.p = 0  # the favorite is to be learned by heart
    watcher = _Watcher(float(weights[targets].mean()), recipe.stop_loss, progress)
    trainer = FavoriteAwareTrainer(
        model,
        training,
        data_collator=collate,
        train_dataset=segments(songs, recipe.segment_length),
        class_weights=weights,
        callbacks=[watcher],
    )
    trainer.remove_callback(PrinterCallback)  # `disable_tqdm` means silence here
    trainer.train(resume_from_checkpoint=training.resume_from_checkpoint)
    return watcher.losses(trainer.state)


def class_weights(favorite_ids: Tensor, recipe: Recipe) -> Tensor:
    """The loss weight of each token class: (vocabulary,)."""
    if not recipe.favorite_aware:
        return torch.ones(len(remi()))
    selected = np.isin(remi().kinds, [event.title() for event in recipe.events])
    return favorite_weights(favorite_ids, torch.from_numpy(selected), recipe.alpha)


def schedule(recipe: Recipe) -> dict[str, Any]:
    """The `TrainingArguments` that a recipe stands for."""
    return {
        "per_device_train_batch_size": recipe.batch_size,
        "learning_rate": recipe.learning_rate,
        "max_steps": recipe.steps or -1,
        "num_train_epochs": recipe.epochs,
        "seed": recipe.seed % 2**32,
        "logging_strategy": "epoch",
        "save_strategy": "no",
        "dataloader_pin_memory": False,
    }


class _Watcher(TrainerCallback):
    """Reports progress and applies the paper's stopping rule."""

    def __init__(self, mean_weight: float, stop_loss: float, progress: Progress | None) -> None:
        self.mean_weight, self.stop_loss, self.progress = mean_weight, stop_loss, progress

    def losses(self, state: TrainerState) -> list[float]:
        return [entry["loss"] / self.mean_weight for entry in state.log_history if "loss" in entry]

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if self.progress:
            self.progress(state.global_step, state.max_steps)

    def on_log(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if any(loss < self.stop_loss for loss in self.losses(state)[-1:]):
            control.should_training_stop = True


@contextmanager
def _alone() -> Iterator[None]:
    """Train in this process only, even under `accelerate launch`, and leave the caller's Accelerator as it was.

    `TrainingArguments` resets accelerate's process-wide state and joins whatever group the environment names.
    """
    states = [(state._shared_state, dict(state._shared_state)) for state in (PartialState, AcceleratorState)]
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        with patch_environment(local_rank=-1, world_size=1, pmi_size=1, accelerate_mixed_precision="no"):
            yield
    finally:
        logging.set_verbosity(verbosity)
        for shared, saved in states:
            shared.clear()
            shared.update(saved)


@dataclass
class PersonalizeArguments:
    """What to tune on, and how."""

    data: str = field(metadata={"help": "A MIDI file, a folder of them, or a data set with a `midi` column."})
    model: str = field(default=BASE_MODEL, metadata={"help": "The base: a folder or a Hub id."})
    method: str = field(default="default", metadata={"help": "default or paper; it sets the other defaults."})
    events: str | None = field(default=None, metadata={"help": "Some of pitch,duration,position."})
    alpha: float | None = field(default=None, metadata={"help": "The loss weight of every token class."})
    num_proc: int | None = field(default=None, metadata={"help": "Processes that read the songs."})


def _stored(lead: Lead) -> dict[str, str]:
    return {"lead": json.dumps(StoredLead.fields_of(lead))}


def _parse() -> tuple[PersonalizeArguments, TrainingArguments]:
    """The command line, whose defaults are the method's."""
    first = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    first.add_argument("--method", default="default")
    first.add_argument("--num_train_epochs", "--num-train-epochs")
    known, _ = first.parse_known_args()
    parser = HfArgumentParser((PersonalizeArguments, TrainingArguments))
    parser.set_defaults(**schedule(Recipe.preset(known.method)) | ({"max_steps": -1} if known.num_train_epochs else {}))
    return parser.parse_args_into_dataclasses()


def main() -> None:
    """Parse the command line, personalize, and save the profile in `output_dir`."""
    with launched():
        arguments, training = _parse()
        training.resume_from_checkpoint = checkpoint_to_resume(training)
        recipe = Recipe.preset(
            arguments.method,
            events=arguments.events,
            alpha=arguments.alpha,
            seed=training.seed,
            batch_size=training.per_device_train_batch_size,
            learning_rate=training.learning_rate,
            epochs=math.ceil(training.num_train_epochs),
            steps=training.max_steps if training.max_steps > 0 else None,
        )
        if training.max_steps <= 0:
            recipe = recipe.model_copy(update={"steps": None})
        base = load_base(arguments.model)
        songs = read_songs(arguments.data, _stored, Features(lead=Value("string")), arguments.num_proc, training)
        favorites = [StoredLead.model_validate_json(lead).lead() for lead in songs["train"]["lead"]]
        with one_thread():
            profile = personalize(base, favorites, recipe, training=training)
        if training.should_save:
            profile.save_pretrained(training.output_dir)
            print(f"Saved the profile in {training.output_dir}")


if __name__ == "__main__":
    main()
