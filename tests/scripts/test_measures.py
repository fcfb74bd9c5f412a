from dataclasses import replace

import numpy as np
import pytest
import torch
from backbones import BACKBONES, BLOCK, CONTEXT, WIDTH, MusicAttention
from measures import identified, lifted, longest_copy, quoted_in_rhythm, variety
from ngram import IntervalNgram
from results import interpolated
from small_models import pitch_loss, pretrained

from tests.models import random_lead
from upmt_hf.model.remi import remi
from upmt_hf.music.metrics import Tune


def noise(seed, notes):
    return np.random.default_rng(seed).integers(30, 100, notes)


@pytest.mark.parametrize("length", [5, 12, 40])
def test_a_copy_is_found_in_any_key(length):
    favorite, melody = 2 * noise(0, 60), 2 * noise(1, 81)  # so the odd steps around the copy match nothing
    melody[20 : 20 + length] = favorite[7 : 7 + length] + 3
    assert longest_copy(melody, favorite) == length
    assert (lifted(melody, favorite) >= 39 / 80) if length == 40 else (lifted(melody, favorite) == 0)


def test_a_passage_with_a_few_other_notes_is_still_lifted():
    favorite = noise(0, 33)
    melody = favorite + np.isin(np.arange(33), [8, 16, 24])
    assert (longest_copy(melody, favorite), lifted(melody, favorite)) == (8, 1)
    assert lifted(melody[:10], favorite) == 0


def test_a_quote_is_in_rhythm_at_half_speed_but_not_in_another_rhythm():
    lead = replace(random_lead(notes=16), pitches=np.tile(noise(0, 8), 2))
    favorite, quote = Tune.of(lead), Tune.of(lead[:8])
    assert quoted_in_rhythm(replace(quote, starts=2 * quote.starts), favorite) == 1
    assert quoted_in_rhythm(replace(quote, starts=np.arange(8) / 3), favorite) == 0
    assert quoted_in_rhythm(quote, quote) == 0  # a favorite that does not repeat it has no such hook


def test_identified_needs_a_clear_winner_and_variety_counts_patterns():
    own, other = noise(0, 20), noise(1, 20)
    assert [identified(melody, own, [other]) for melody in (own, other, noise(2, 20))] == [1, 0, 0]
    assert variety(np.tile([60, 62], 10), own) == 2 / 16


@pytest.mark.parametrize("context", [(), (2,), (2, 2, 1, 2), (40, -3, 2)])
def test_the_ngram_is_a_distribution_without_zeros(context):
    ngram = IntervalNgram(random_lead(seed).pitches for seed in range(5))
    chances = [ngram.probability(context, step) for step in range(-127, 128)]
    assert min(chances) > 0
    assert sum(chances) == pytest.approx(1)


def test_the_ngram_prefers_its_own_kind_of_melody_in_any_key():
    ngram, unseen = IntervalNgram(random_lead(seed).pitches for seed in range(20)), random_lead(99).pitches
    assert ngram.loss([unseen]) == ngram.loss([unseen + 5]) < ngram.loss([np.random.default_rng(0).permutation(unseen)])


def test_equal_resemblance_is_not_extrapolated():
    assert interpolated([[0.6, 3.0], [0.2, 1.0]], 0.3) == pytest.approx(1.5)
    assert np.isnan(interpolated([[0.6, 3.0], [0.2, 1.0]], 0.7))


@pytest.mark.parametrize("name", BACKBONES)
@torch.no_grad()
def test_backbones_are_causal_and_of_one_size(name):
    model, ids = BACKBONES[name]().eval(), torch.from_numpy(noise(0, 40))[None]
    assert torch.allclose(model(ids).logits[:, :25], model(ids[:, :25]).logits, atol=1e-4)
    assert sum(tensor.numel() for tensor in model.parameters()) == pytest.approx(550_000, rel=0.05)


@pytest.mark.parametrize("local", [True, False])
def test_only_global_attention_sees_past_the_previous_block(local):
    hidden = torch.randn(1, CONTEXT, WIDTH, requires_grad=True)
    MusicAttention(local, relative=True)(hidden, None, None, None)[0, -1].sum().backward()
    assert hidden.grad[0].any(-1).sum() == (2 * BLOCK if local else CONTEXT)


def test_pretraining_learns():
    songs = [remi().encode_lead(random_lead(seed)) for seed in range(3)]
    assert pitch_loss(pretrained("lstm", songs, np.ones(3), 20_000, 0), songs, CONTEXT) < np.log(len(remi())) - 1
