from dataclasses import replace

import numpy as np
import pytest
import torch
from backbones.networks import BACKBONES, BLOCK, CONTEXT, WIDTH, MusicAttention
from backbones.training import decoded, pitch_loss, pretrained
from measures import all_tracks
from measures.hearing import LADDER, Manners, new_notes, recognition, rise
from measures.likeness import identified, lifted, longest_copy, quoted_in_rhythm, variety
from measures.ngram import IntervalNgram

from tests import songs
from tests.models import random_lead, tiny_model
from upmt_hf.generation.paper import plan_paper
from upmt_hf.model.remi import remi
from upmt_hf.music.analysis import analyse
from upmt_hf.music.lead import Section
from upmt_hf.music.metrics import Tune
from upmt_hf.theory.metre import STEPS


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


def sectioned(seed):
    """Four bars of quarter notes twice, as two choruses of two lines each."""
    lead, onsets = random_lead(notes=32), np.arange(32) * STEPS
    sections = tuple(Section(start, start + 16 * STEPS, "A", chorus=True) for start in (0, 16 * STEPS))
    changes = {"pitches": np.tile(noise(seed, 16), 2), "line_starts": np.isin(np.arange(32) % 16, [0, 10])}
    return replace(lead, onsets=onsets, durations=np.full(32, STEPS), sections=sections, **changes)


@pytest.mark.parametrize(
    ("spoil", "rungs"),
    [
        (lambda lead: lead, 6),
        (lambda lead: replace(lead, pitches=lead.pitches + 2), 4),
        (lambda lead: replace(lead, onsets=lead.onsets + STEPS), 3),
        (lambda lead: replace(lead, pitches=lead.pitches + (np.arange(32) == 9)), 2),
        (lambda lead: replace(lead, onsets=lead.onsets + 4 * (np.arange(32) % 2)), 1),
        (lambda lead: lead[:16], 0),
    ],
)
def test_each_fault_of_a_quote_stops_the_ladder_at_its_rung(spoil, rungs):
    found = recognition(spoil(sectioned(0)), song=sectioned(1), favorite=sectioned(0))
    assert [found[rung] for rung in LADDER] == [1] * rungs + [0] * (6 - rungs)
    assert not found["input_heard"]


def test_the_input_is_heard_in_itself_and_has_nothing_new():
    song = sectioned(1)
    assert recognition(song, song, sectioned(0)) == dict.fromkeys(LADDER, 0) | {"input_heard": 1}
    half_new = replace(song, pitches=np.append(song.pitches[:16] + 3, noise(5, 16)))
    assert new_notes(half_new, [song]).tolist() == [False] * 16 + [True] * 16
    assert rise(half_new, half_new) == pytest.approx(1)
    assert rise(replace(half_new, pitches=127 - half_new.pitches), half_new) == pytest.approx(-1)


def test_only_the_chosen_notes_point_to_a_manner():
    def walk(seed, steps):
        return replace(random_lead(seed), pitches=60 + np.cumsum(np.random.default_rng(seed).choice(steps, 48)) % 12)

    manners = Manners([walk(0, [-2, 2]), walk(1, [-3, 3])])
    both = replace(random_lead(2), pitches=np.append(walk(2, [-2, 2]).pitches[:24], walk(3, [-3, 3]).pitches[:24]))
    first = np.arange(48) < 24
    assert [manners.nearest(both, chosen) for chosen in (first, ~first, first & ~first)] == [0, 1, None]


def test_all_tracks_count_the_accompaniment():
    melody = [60, 62, 64, 65, 67, 65, 64, 62] * 2
    one, other = (analyse(songs.tune(melody, chords=chords)) for chords in ("C C C C", "G G G G"))
    assert all_tracks.overlaps(one, one) == pytest.approx(dict.fromkeys(["d_p", "d_n", "d_d", "d_ioi"], 1))
    for found in (all_tracks.overlaps(one, other), all_tracks.overlaps_by_bar(one, other)):
        assert found["d_p"] < 0.9 and found["d_d"] == pytest.approx(1)


def test_decoding_without_a_cache_follows_the_plan():
    plan, model = plan_paper(random_lead(notes=12), [random_lead(1)]), tiny_model()
    assert decoded(plan, model).pitches.tolist() == plan.run(model)[0].pitches.tolist()


@pytest.mark.parametrize("name", BACKBONES)
@torch.no_grad()
def test_backbones_are_causal_and_of_one_size(name):
    model, ids = BACKBONES[name]().eval(), torch.from_numpy(noise(0, 40))[None]
    assert torch.allclose(model(ids).logits[:, :25], model(ids[:, :25]).logits, atol=1e-4)
    assert sum(tensor.numel() for tensor in model.parameters()) == pytest.approx(550_000, rel=0.05)


@pytest.mark.parametrize("local", [True, False])
def test_only_global_attention_sees_past_the_previous_block(local):
    hidden = torch.randn(1, CONTEXT, WIDTH, requires_grad=True)
    MusicAttention(local, relative=True)(hidden, None)[0][0, -1].sum().backward()
    assert hidden.grad[0].any(-1).sum() == (2 * BLOCK if local else CONTEXT)


def test_pretraining_learns():
    songs = [remi().encode_lead(random_lead(seed)) for seed in range(3)]
    assert pitch_loss(pretrained("lstm", songs, 20_000, 0), songs, CONTEXT) < np.log(len(remi())) - 1
