import math

import pytest
import torch
from transformers import DynamicCache

from tests.models import tiny_model
from upmt_hf.model.modeling_upmt import SLOWEST_FREQUENCY, UPMTForCausalLM, UPMTModel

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


@pytest.mark.parametrize("window", [64, 8])
def test_the_static_cache_generates_the_same(window):
    model, prompt = tiny_model(sliding_window=window), tokens(20, batch=2)
    prompt[0, :3] = 0
    options = {"attention_mask": prompt > 0, "max_new_tokens": 20, "min_new_tokens": 20}
    assert torch.equal(
        model.generate(prompt, cache_implementation="static", **options), model.generate(prompt, **options)
    )


def test_embeddings_in_place_of_ids():
    model, ids = tiny_model(sliding_window=8), tokens(20)
    embedded, options = model.get_input_embeddings()(ids), {"max_new_tokens": 5, "min_new_tokens": 5}
    close(model(inputs_embeds=embedded).logits, model(ids).logits)
    assert torch.equal(model.generate(inputs_embeds=embedded, **options), model.generate(ids, **options)[:, 20:])


@pytest.mark.parametrize("window", [64, 8])
def test_hidden_states_and_attentions_are_those_that_made_the_logits(window):
    model, ids = tiny_model(sliding_window=window), tokens(20)
    output = model(ids, output_hidden_states=True, output_attentions=True)
    close(model.lm_head(output.hidden_states[-1]), output.logits)
    assert len(output.hidden_states) - 1 == len(output.attentions) == len(model.layers)
    for layer, hidden, weights in zip(model.layers, output.hidden_states, output.attentions, strict=False):
        attention, normed = layer.attention, layer.attention_norm(hidden[0])
        value = attention.qkv_proj(normed).view(20, attention.heads, -1).split(attention.sizes, -1)[2].transpose(0, 1)
        mixed = attention.o_proj((weights[0] @ value).transpose(0, 1).flatten(1))
        close(mixed, naive_attention(attention, normed, window), **LOOSE)


def test_gradient_checkpointing_runs_layers_again_for_the_same_gradients():
    plain, frugal, ids, runs = tiny_model(sliding_window=8), tiny_model(sliding_window=8), tokens(30), []
    frugal.gradient_checkpointing_enable()
    frugal.layers[0].attention.register_forward_pre_hook(lambda *_: runs.append(1))
    with torch.enable_grad():
        for model in (plain, frugal):
            model.train()(ids, labels=ids, use_cache=True).loss.backward()
    close([each.grad for each in frugal.parameters()], [each.grad for each in plain.parameters()])
    assert len(runs) == 2


def test_the_model_without_its_head_loads_the_same_weights(tmp_path):
    model, ids = tiny_model(), tokens(20)
    model.save_pretrained(tmp_path)
    close(model.lm_head(UPMTModel.from_pretrained(tmp_path)(ids).last_hidden_state), model(ids).logits)


def test_the_caches_old_name_is_not_ignored():
    model, ids = tiny_model(), tokens(9)
    cache = model(ids[:, :5], use_cache=True).cache
    close(model(ids[:, 5:], past_key_values=cache).logits, model(ids).logits[:, 5:], **LOOSE)
