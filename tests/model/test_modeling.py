import math

import pytest
import torch
from transformers import DynamicCache

from tests.models import tiny_model
from upmt_hf.model.modeling_upmt import SLOWEST_FREQUENCY, UPMTForCausalLM

close = torch.testing.assert_close
LOOSE = {"atol": 1e-4, "rtol": 1e-4}


@pytest.fixture(autouse=True)
def _no_gradients():
    with torch.no_grad():
        yield


def tokens(length, batch=1, seed=0):
    return torch.randint(4, 396, (batch, length), generator=torch.Generator().manual_seed(seed))


def naive_attention(attention, hidden, window):
    """Dai et al., section 3.3: q.k + q.W_R R(i-j) + u.k + v.W_R R(i-j), one pair at a time."""
    query, key, value = attention.qkv_proj(hidden).view(len(hidden), attention.heads, -1).split(attention.sizes, -1)
    frequencies = SLOWEST_FREQUENCY ** torch.linspace(0, 1, attention.position_weight.shape[-1] // 2)
    mixed = torch.zeros_like(value)
    for head in range(attention.heads):
        u, v, w_r = attention.content_bias[head, 0], attention.position_bias[head, 0], attention.position_weight[head]
        for i, q in enumerate(query[:, head]):
            seen, scores = range(max(i - window + 1, 0), i + 1), []
            for j in seen:
                r = w_r @ torch.cat([torch.sin((i - j) * frequencies), torch.cos((i - j) * frequencies)])
                scores.append((q @ key[j, head] + q @ r + u @ key[j, head] + v @ r) / math.sqrt(len(q)))
            mixed[i, head] = torch.stack(scores).softmax(0) @ value[seen, head]
    return attention.o_proj(mixed.flatten(1))


@pytest.mark.parametrize("window", [64, 8])
def test_agrees_with_the_attention_formula(window):
    model, ids = tiny_model(sliding_window=window), tokens(27)
    hidden = model.embed_tokens(ids[0])
    for layer in model.layers:
        hidden = hidden + naive_attention(layer.attention, layer.attention_norm(hidden), window)
        hidden = hidden + layer.down_proj(layer.up_proj(layer.mlp_norm(hidden)).relu())
    close(model(ids).logits[0], model.lm_head(model.norm(hidden)), **LOOSE)


@pytest.mark.parametrize("window", [64, 16])
@pytest.mark.parametrize("chunks", [1, 7, [3, 1, 40, 6], [16, 16, 18]])
def test_cached_chunks_agree_with_the_whole(window, chunks):
    model, ids = tiny_model(sliding_window=window), tokens(50, batch=2)
    cache = DynamicCache(config=model.config)
    pieces = [model(piece, cache=cache).logits for piece in ids.split(chunks, dim=1)]
    close(torch.cat(pieces, dim=1), model(ids).logits, **LOOSE)


def test_positions_are_relative_far_into_a_song():
    model, ids = tiny_model(sliding_window=64), tokens(4000)
    close(model(ids).logits[:, -1], model(ids[:, -128:]).logits[:, -1], atol=2e-3, rtol=0)


@pytest.mark.parametrize("window", [64, 8])
@pytest.mark.parametrize("kept", [slice(0, 19), slice(11, 30)], ids=["right", "left"])
def test_padding_changes_nothing(window, kept):
    model, ids = tiny_model(sliding_window=window), tokens(30, batch=2)
    mask = torch.ones_like(ids)
    mask[0] = 0
    mask[0, kept] = 1
    padded = model(ids * mask, attention_mask=mask).logits
    assert padded.isfinite().all()
    close(padded[0, kept], model(ids[:1, kept]).logits[0], **LOOSE)
    close(padded[1], model(ids[1:]).logits[0], **LOOSE)


def test_save_and_load(tmp_path):
    model = tiny_model(sliding_window=16)
    model.save_pretrained(tmp_path)
    assert torch.equal(UPMTForCausalLM.from_pretrained(tmp_path)(tokens(40)).logits, model(tokens(40)).logits)


@pytest.mark.parametrize("beams", [1, 3])
def test_stock_generate_keeps_its_context(beams):
    model, prompt = tiny_model(sliding_window=16), tokens(20, batch=2)
    options = {"max_new_tokens": 25, "min_new_tokens": 25, "num_beams": beams}
    assert torch.equal(model.generate(prompt, **options), model.generate(prompt, use_cache=False, **options))


def test_stock_generate_with_left_padding():
    model, prompt = tiny_model(sliding_window=16), tokens(9)
    padded = torch.nn.functional.pad(prompt, (5, 0))
    options = {"max_new_tokens": 20, "min_new_tokens": 20}
    assert torch.equal(
        model.generate(padded, attention_mask=padded > 0, **options)[:, 5:], model.generate(prompt, **options)
    )


def test_bfloat16_stays_close_past_the_window():
    model, ids = tiny_model(sliding_window=64), tokens(600)
    exact, rounded = model(ids).logits, model.bfloat16()(ids).logits
    assert rounded.dtype == torch.bfloat16
    assert (rounded - exact).abs().mean() < 0.03 * exact.std()


def test_gradients_cross_segments():
    model, ids = tiny_model(sliding_window=8), torch.arange(4, 16)[None]
    with torch.enable_grad():
        model(ids).logits[0, -1].sum().backward()
    assert model.embed_tokens.weight.grad[ids[0, 6]].any()
