import numpy as np
import pytest
import torch

from tests import songs
from upmt_hf.generation.default import plan_default
from upmt_hf.generation.paper import plan_paper
from upmt_hf.generation.search import search
from upmt_hf.generation.taste import Taste
from upmt_hf.music.analysis import analyse
from upmt_hf.options import Options

SONG, FAVORITE = analyse(songs.WALTZ), analyse(songs.FAVORITE).lead
PLANS = {
    "default": lambda: plan_default(SONG, Taste([FAVORITE]), Options()),
    "takes": lambda: plan_default(SONG, Taste([FAVORITE]), Options(takes=2, key="favorite", seed=3)),
    "instant": lambda: plan_default(SONG, Taste([FAVORITE]), Options(instant=True)),
    "model decides": lambda: plan_default(SONG, Taste([FAVORITE]), Options(), without={"echo", "hooks", "contour"}),
    "paper": lambda: plan_paper(SONG.lead, [FAVORITE], ("pitch", "duration", "position"), takes=2),
}


@pytest.mark.parametrize("name", PLANS)
def test_the_fast_loop_gives_the_tokens_of_stock_generate(tiny_base, name):
    plan = PLANS[name]()
    fast = search(tiny_base.model, plan.template, plan.processors, plan.beams, plan.takes, plan.restarts)
    prompt = plan.template.prompt(plan.takes)
    stock = tiny_base.model.generate(
        prompt,
        attention_mask=torch.ones_like(prompt),
        logits_processor=plan.processors,
        num_beams=plan.beams,
        do_sample=False,
        max_length=len(plan.template.ids),
    )
    assert np.array_equal(fast, stock)
    assert (fast != plan.template.ids).any(axis=1).all()


def test_a_repeated_section_is_searched_once():
    plan = PLANS["default"]()
    assert 0 < len(plan.template.open) <= 2 / 5 * len(SONG.lead)
