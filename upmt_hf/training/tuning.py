"""Tuning an adapter in this process. A plain loop, since `Trainer` takes longer to import than this takes to run."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from peft import LoraConfig
from torch import nn

from upmt_hf.errors import OptionError
from upmt_hf.model.adapter import Adapter, Lora, adapter_tensors
from upmt_hf.model.loading import Base
from upmt_hf.model.precision import gains_from_bfloat16
from upmt_hf.model.threads import borrowed_generator, one_thread
from upmt_hf.music.lead import Lead
from upmt_hf.profile.profile import Profile
from upmt_hf.profile.recipe import Recipe
from upmt_hf.training.data import collate
from upmt_hf.training.lessons import Lessons
from upmt_hf.training.loss import predicted_count, weighted_loss_sum

LARGEST_GRADIENT = 1.0  # as a norm; `Trainer`'s default

Progress = Callable[[int, int], None]


def personalize(
    base: Base,
    favorites: list[Lead],
    recipe: Recipe,
    *,
    lora_config: LoraConfig | None = None,
    progress: Progress | None = None,
    train: Callable[[nn.Module, list[Lead], Recipe], list[float]] | None = None,
) -> Profile:
    """Tune a LoRA adapter on a copy of the base. Threads take turns, so each gets the adapter of its seed.

    Args:
        base: It is left unchanged.
        favorites: The melodies to learn.
        recipe: How to train.
        lora_config: Replaces the recipe's.
        progress: Called with the steps done and the most that there will be.
        train: Replaces `fine_tune`.
    """
    if lora_config is not None:
        recipe = recipe.model_copy(update={"lora": Lora.of(lora_config, base.model)})
    profile = Profile(list(favorites), recipe)
    with borrowed_generator(), torch.inference_mode(False), torch.enable_grad():
        torch.manual_seed(recipe.seed % 2**32)
        model = recipe.lora.attached(base.model)
        losses = (train or partial(fine_tune, progress=progress))(model, profile.tunes, recipe)
    tensors = adapter_tensors(model)
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise OptionError("training diverged; lower the learning rate or the adapter's lora_alpha")
    return replace(profile, adapter=Adapter(recipe.lora, tensors, base.identity), losses=tuple(losses))


@one_thread()
def fine_tune(model: nn.Module, tunes: list[Lead], recipe: Recipe, *, progress: Progress | None = None) -> list[float]:
    """Train, in place and on its own device, any model that maps REMI `input_ids` to `logits`.

    Returns:
        Each epoch's loss divided by the mean weight, in nats.
    """
    lessons, device = Lessons(tunes, recipe), next(model.parameters()).device
    trained = [tensor for tensor in without_dropout(model).train().parameters() if tensor.requires_grad]
    optimizer = torch.optim.AdamW(trained, recipe.learning_rate, weight_decay=0, fused=True)
    examples, size = lessons.epoch(), recipe.batch_size
    steps = recipe.steps or recipe.epochs * -(-len(examples) // size)
    mixed = recipe.method == "default" and gains_from_bfloat16(device)  # the paper's stopping rule needs float32
    losses: list[float] = []
    epoch: list[float] = []
    for step in range(steps):
        batch, examples = collate(examples[:size]), examples[size:]
        with torch.autocast(device.type, torch.bfloat16, enabled=mixed):
            logits = model(input_ids=batch["input_ids"].to(device)).logits
        labels = batch["labels"].to(device)
        loss = weighted_loss_sum(logits, labels, lessons.class_weights) / predicted_count(labels)
        loss.backward()
        nn.utils.clip_grad_norm_(trained, LARGEST_GRADIENT, foreach=True)
        optimizer.param_groups[0]["lr"] = recipe.learning_rate * (1 - step / steps)
        optimizer.step()
        optimizer.zero_grad()
        epoch.append(loss.item() / lessons.mean_weight)
        if progress:
            progress(step + 1, steps)
        if not examples or step + 1 == steps:
            losses.append(sum(epoch) / len(epoch))
            if losses[-1] < recipe.stop_loss:
                break
            examples, epoch = lessons.epoch(), []
    return losses


def without_dropout(model: nn.Module) -> nn.Module:
    """The same model with no dropout but the adapter's own: the favorite is to be learned by heart."""
    for name, module in model.named_modules():
        if isinstance(module, nn.Dropout) and "lora_" not in name:
            module.p = 0
    return model
