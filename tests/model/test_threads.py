from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
import torch

from tests.models import random_lead
from upmt_hf.model.threads import one_thread
from upmt_hf.profile.recipe import Recipe
from upmt_hf.training.personalize import personalize


@pytest.fixture(autouse=True)
def _three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def test_blocks_nest():
    with one_thread():
        with one_thread():
            assert torch.get_num_threads() == 1
        assert torch.get_num_threads() == 1
    assert torch.get_num_threads() == 3


def test_personalization_uses_one_thread(tiny_base):
    seen = []
    personalize(tiny_base, [random_lead()], Recipe(steps=2), progress=lambda *_: seen.append(torch.get_num_threads()))
    assert (seen, torch.get_num_threads()) == ([1, 1], 3)


def test_overlapping_threads_restore_the_setting():
    entered, left = Event(), Event()

    def outlast():
        with one_thread():
            entered.set()
            left.wait()
            inside = torch.get_num_threads()
        return inside, torch.get_num_threads()

    with ThreadPoolExecutor() as pool:
        with one_thread():
            other = pool.submit(outlast)
            entered.wait()
        left.set()
    assert other.result() == (1, 3)
    assert torch.get_num_threads() == 3
