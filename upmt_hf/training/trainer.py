"""A `Trainer` whose loss weighs each token class."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from transformers import Trainer

from upmt_hf.training.loss import predicted_count, weighted_loss_sum


class FavoriteAwareTrainer(Trainer):
    """Trains with Equation 2, where N counts the tokens of a whole optimizer step on all processes.

    Args:
        class_weights: (vocabulary,), such as those of `favorite_weights`.
    """

    loss_is_scaled_for_ga = True

    def __init__(self, *args: Any, class_weights: Tensor, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.class_weights = class_weights

    def get_batch_samples(
        self, epoch_iterator: Iterator, num_batches: int, device: torch.device
    ) -> tuple[list, Tensor]:
        """The batches of one optimizer step, and their N."""
        batches, _ = super().get_batch_samples(epoch_iterator, num_batches, device)
        count = torch.tensor(sum(int(predicted_count(batch["labels"])) for batch in batches), device=device)
        return batches, self.accelerator.reduce(count, "sum")

    def compute_loss(
        self,
        model: nn.Module,
        inputs: dict[str, Tensor],
        return_outputs: bool = False,
        num_items_in_batch: Tensor | None = None,
    ) -> Tensor | tuple[Tensor, Any]:
        """This batch's share of Equation 2."""
        outputs = model(input_ids=inputs["input_ids"], attention_mask=inputs.get("attention_mask"))
        total = weighted_loss_sum(outputs.logits, inputs["labels"], self.class_weights)
        if model.training and num_items_in_batch is not None:
            loss = total / num_items_in_batch * self.accelerator.num_processes  # gradients are averaged over them
        else:
            loss = total / predicted_count(inputs["labels"])
        return (loss, outputs) if return_outputs else loss
