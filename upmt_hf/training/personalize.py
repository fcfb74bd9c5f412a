"""Tune an adapter on favorites: `accelerate launch -m upmt_hf.training.personalize --data MIDI --output_dir me`."""

import argparse
import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from torch import nn
from transformers import HfArgumentParser, TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from upmt_hf.model.loading import BASE_MODEL, load_base
from upmt_hf.model.threads import one_thread
from upmt_hf.music.lead import Lead
from upmt_hf.profile.recipe import Recipe
from upmt_hf.training.corpus import LEAD_COLUMN, lead_row, leads_of
from upmt_hf.training.data import collate
from upmt_hf.training.launch import checkpoint_to_resume, launched, read_songs
from upmt_hf.training.lessons import Lessons
from upmt_hf.training.trainer import FavoriteAwareTrainer
from upmt_hf.training.tuning import fine_tune, personalize, without_dropout

__all__ = ["fine_tune", "personalize"]


@dataclass
class PersonalizeArguments:
    """What to tune on, and how."""

    data: str = field(metadata={"help": "A MIDI file, a folder of them, or a data set with a `midi` column."})
    model: str = field(default=BASE_MODEL, metadata={"help": "The base: a folder or a Hub id."})
    method: str = field(default="default", metadata={"help": "default or paper; it sets the other defaults."})
    events: str | None = field(default=None, metadata={"help": "Some of pitch,duration,position."})
    alpha: float | None = field(default=None, metadata={"help": "The loss weight of every token class."})
    num_proc: int | None = field(default=None, metadata={"help": "Processes that read the songs."})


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


class _StopRule(TrainerCallback):
    """The paper's stopping rule."""

    def __init__(self, mean_weight: float, stop_loss: float) -> None:
        self.mean_weight, self.stop_loss = mean_weight, stop_loss

    def losses(self, state: TrainerState) -> list[float]:
        return [entry["loss"] / self.mean_weight for entry in state.log_history if "loss" in entry]

    def on_log(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if any(loss < self.stop_loss for loss in self.losses(state)[-1:]):
            control.should_training_stop = True


def _with_trainer(training: TrainingArguments, model: nn.Module, tunes: list[Lead], recipe: Recipe) -> list[float]:
    """`fine_tune` under `Trainer`, for several processes, checkpoints and all its other arguments."""
    lessons = Lessons(tunes, recipe)
    examples = lessons.epoch()
    step_size = training.train_batch_size * training.gradient_accumulation_steps * training.world_size
    while len(examples) < step_size * training.max_steps:  # each epoch varies the lines afresh
        examples += lessons.epoch()
    training.remove_unused_columns = False
    rule = _StopRule(lessons.mean_weight, recipe.stop_loss)
    trainer = FavoriteAwareTrainer(
        without_dropout(model),
        training,
        data_collator=collate,
        train_dataset=examples,
        class_weights=lessons.class_weights,
        callbacks=[rule],
    )
    trainer.train(resume_from_checkpoint=training.resume_from_checkpoint)
    return rule.losses(trainer.state)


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
        training.resume_from_checkpoint = checkpoint_to_resume(training, arguments)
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
        songs = read_songs(arguments.data, lead_row, LEAD_COLUMN, arguments.num_proc, training)
        with one_thread():
            profile = personalize(base, leads_of(songs["train"]), recipe, train=partial(_with_trainer, training))
        if training.should_save:
            profile.save_pretrained(training.output_dir)
            print(f"Saved the profile in {training.output_dir}")


if __name__ == "__main__":
    main()
