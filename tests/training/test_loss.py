import math

import pytest
import torch
from transformers import TrainingArguments

from tests.models import random_lead, same_tensors, tiny_model
from upmt_hf.model.remi import remi
from upmt_hf.profile.profile import Recipe
from upmt_hf.training.data import collate
from upmt_hf.training.lessons import class_weights
from upmt_hf.training.loss import favorite_weights, weighted_loss_sum
from upmt_hf.training.trainer import FavoriteAwareTrainer

WEIGHTS = torch.linspace(0.1, 2, len(remi()))
ROWS = [{"input_ids": remi().encode_lead(random_lead(notes, notes))} for notes in (2, 30, 5, 11)]


def test_equation_3_by_hand():
    weights = favorite_weights(torch.tensor([0, 1, 1, 1, 2, 0]), torch.tensor([False, True, True, True]), alpha=0.01)
    assert weights.tolist() == pytest.approx([0.01, 0.76, 0.26, 0.01])


def test_equation_2_by_hand():
    chances = torch.tensor([[[0.5, 0.25, 0.25], [0.1, 0.1, 0.8], [0.3, 0.3, 0.4], [0.2, 0.2, 0.6]]])
    total = weighted_loss_sum(chances.log(), torch.tensor([[0, 1, 2, -100]]), torch.tensor([0.01, 0.76, 0.26]))
    assert total == pytest.approx(-0.76 * math.log(0.25) - 0.26 * math.log(0.8))


@pytest.mark.parametrize("events", ["pitch", "duration", "pitch,position"])
def test_only_the_chosen_events_weigh_more(events):
    weights = class_weights(torch.tensor(ROWS[1]["input_ids"]), Recipe.preset("paper", events=events, alpha=0.5))
    assert set(remi().kinds[weights > 0.5]) == set(events.title().split(","))
    assert (weights - 0.5).sum() == pytest.approx(1, abs=1e-4)


def one_step(folder, batch_size, accumulation):
    arguments = TrainingArguments(
        folder,
        per_device_train_batch_size=batch_size,
        gradient_accumulation_steps=accumulation,
        max_steps=1,
        optim="sgd",
        learning_rate=0.1,
        max_grad_norm=0,
        use_cpu=True,
        save_strategy="no",
    )
    trainer = FavoriteAwareTrainer(tiny_model(), arguments, collate, ROWS, class_weights=WEIGHTS)
    return trainer.train().training_loss, trainer.model.state_dict()


@pytest.mark.parametrize(("batch_size", "accumulation"), [(4, 1), (2, 2), (1, 4)])
def test_a_step_is_the_same_however_it_is_accumulated(tmp_path, batch_size, accumulation):
    model, terms = tiny_model(), []
    for ids in (torch.tensor(row["input_ids"]) for row in ROWS):
        chances = model(ids[None]).logits[0].log_softmax(-1)
        terms += [-WEIGHTS[token] * chances[place, token] for place, token in enumerate(ids[1:])]
    expected = sum(terms) / len(terms)
    expected.backward()
    torch.optim.SGD(model.parameters(), lr=0.1).step()

    loss, weights = one_step(tmp_path, batch_size, accumulation)
    assert loss == pytest.approx(expected.item(), rel=1e-5)
    assert same_tensors(weights, model.state_dict(), atol=1e-6)
