import numpy as np
import pytest
import torch

from tests import songs
from upmt_hf.generation.default import plan_default
from upmt_hf.generation.paper import plan_paper
from upmt_hf.generation.search import Sampling
from upmt_hf.generation.taste import Taste
from upmt_hf.music.analysis import analyse
from upmt_hf.options import Options

SONG, FAVORITE = analyse(songs.SONG), analyse(songs.FAVORITE).lead


def notes(lead):
    return np.array([lead.onsets, lead.durations, lead.pitches]).tolist()


@pytest.mark.parametrize("options", [{}, {"instant": True}, {"events": "pitch"}, {"key": "favorite", "seed": 3}])
def test_stock_generate_gives_the_default_methods_melody(tiny_base, options):
    plan = plan_default(SONG, Taste([FAVORITE]), Options.parse(**options))
    template = plan.template
    ids = tiny_base.model.generate(template.prompt(), logits_processor=plan.processors, max_length=template.max_length)
    assert notes(plan.decode(ids.numpy()).lead) == notes(plan.run(tiny_base.model).lead) != notes(SONG.lead)


def test_stock_generate_gives_the_papers_melodies(tiny_base):
    plan = plan_paper(SONG.lead[:30], [FAVORITE], ("pitch", "duration", "position"), takes=2)
    template = plan.template
    ids = tiny_base.model.generate(template.prompt(2), logits_processor=plan.processors, max_length=len(template.ids))
    first, second = map(notes, plan.run(tiny_base.model))
    assert [notes(plan.decode(row)) for row in ids.numpy()] == [first, second]
    assert first != second


def test_a_repeated_line_is_written_once():
    plan = plan_default(SONG, Taste([FAVORITE]), Options(strength=1))
    assert 0 < len(plan.template.briefs) < len(plan.to_write)


@pytest.mark.parametrize(("temperature", "shares"), [(1, [0.7, 0.2, 0.1]), (0.5, [49 / 54, 4 / 54, 1 / 54])])
def test_gumbel_noise_samples_the_models_distribution(temperature, shares):
    scores = torch.full((4000, 396), -torch.inf)
    scores[:, :3] = torch.tensor([0.7, 0.2, 0.1]).log()
    drawn = Sampling(0, range(4000), temperature)(torch.zeros(4000, 1), scores).argmax(1)
    assert np.allclose(drawn.bincount() / 4000, shares, atol=0.03)
