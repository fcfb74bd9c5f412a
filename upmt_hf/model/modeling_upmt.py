"""Transformer-XL (Dai et al., 2019) as a Hugging Face causal language model."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import Cache, DynamicCache, GenerationMixin, PreTrainedModel
from transformers import initialization as init
from transformers.modeling_outputs import CausalLMOutputWithPast
from transformers.utils import can_return_tuple

from upmt_hf.model.configuration_upmt import UPMTConfig

SLOWEST_FREQUENCY = 1 / 500  # radians a token


def position_angles(positions: Tensor, size: int) -> Tensor:
    """The phases of the sinusoids at each position: (positions, size / 2)."""
    return positions[:, None] * SLOWEST_FREQUENCY ** torch.linspace(0, 1, size // 2, device=positions.device)


class RelativeAttention(nn.Module):
    """Attention with relative positions: score(i, j) = (q_i + u) . k_j + (q_i + v) . W_R R_(i-j).

    R_(i-j) holds sin and cos of w(i - j). The angle difference identities split each into a factor of i and a factor
    of j, so the whole score is one dot product. That is exact, runs in the fused kernel, and lets a cached key carry
    its position once and for all.
    """

    def __init__(self, config: UPMTConfig, index: int) -> None:
        super().__init__()
        self.index, self.heads = index, config.num_attention_heads
        value_size = config.hidden_size // self.heads
        key_size = value_size - config.position_size
        self.sizes = [key_size, key_size, value_size]
        self.qkv_proj = nn.Linear(config.hidden_size, self.heads * sum(self.sizes), bias=False)
        self.o_proj = nn.Linear(config.hidden_size, config.hidden_size, bias=False)
        self.content_bias = nn.Parameter(torch.empty(self.heads, 1, key_size))  # u
        self.position_bias = nn.Parameter(torch.empty(self.heads, 1, key_size))  # v
        self.position_weight = nn.Parameter(torch.empty(self.heads, key_size, config.position_size))  # W_R

    def forward(self, hidden: Tensor, waves: tuple[Tensor, Tensor], mask: Tensor | None, cache: Cache | None) -> Tensor:
        """Attend over (batch, tokens, hidden). `waves` is (cos, sin) at the tokens; no `mask` means causal."""
        batch, length, _ = hidden.shape
        query, key, value = (
            self.qkv_proj(hidden).view(batch, length, self.heads, -1).transpose(1, 2).split(self.sizes, -1)
        )
        cos, sin = (wave.to(query.dtype) for wave in waves)
        on_sin, on_cos = ((query + self.position_bias.to(query.dtype)) @ self.position_weight).chunk(2, -1)
        content = query + self.content_bias.to(query.dtype)
        query = torch.cat([content, on_sin * sin + on_cos * cos, on_cos * sin - on_sin * cos], -1)
        key = torch.cat([key, cos.expand_as(on_cos), sin.expand_as(on_sin)], -1)
        if cache is not None:
            key, value = cache.update(key, value, self.index)
        mixed = functional.scaled_dot_product_attention(
            query, key, value, mask, is_causal=mask is None, scale=self.sizes[0] ** -0.5
        )
        return self.o_proj(mixed.transpose(1, 2).flatten(2))


class UPMTLayer(nn.Module):
    """A pre-norm block of attention and feed-forward."""

    def __init__(self, config: UPMTConfig, index: int) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(config.hidden_size)
        self.attention = RelativeAttention(config, index)
        self.mlp_norm = nn.LayerNorm(config.hidden_size)
        self.up_proj = nn.Linear(config.hidden_size, config.intermediate_size, bias=False)
        self.down_proj = nn.Linear(config.intermediate_size, config.hidden_size, bias=False)
        self.dropout = nn.Dropout(config.dropout)

    def forward(
        self, hidden: Tensor, waves: tuple[Tensor, Tensor], mask: Tensor | None, cache: Cache | None, keep: int = 0
    ) -> Tensor:
        """Transform (batch, tokens, hidden), and return the last `keep` tokens, or all for 0."""
        hidden = (hidden + self.attention(self.attention_norm(hidden), waves, mask, cache))[:, -keep:]
        return hidden + self.dropout(self.down_proj(self.up_proj(self.mlp_norm(hidden)).relu()))


class UPMTForCausalLM(PreTrainedModel, GenerationMixin):
    """Predicts the next REMI token."""

    config_class = UPMTConfig
    _supports_sdpa = True

    def __init__(self, config: UPMTConfig) -> None:
        super().__init__(config)
        self.embed_tokens = nn.Embedding(config.vocab_size, config.hidden_size)
        self.layers = nn.ModuleList(UPMTLayer(config, index) for index in range(config.num_hidden_layers))
        self.norm = nn.LayerNorm(config.hidden_size)
        self.lm_head = nn.Linear(config.hidden_size, config.vocab_size)
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, nn.Embedding):
            init.normal_(module.weight, std=0.5)
        elif isinstance(module, RelativeAttention):
            init.normal_(module.content_bias, std=0.1)
            init.normal_(module.position_bias, std=0.5)
            init.normal_(module.position_weight, std=module.sizes[0] ** -0.5)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        cache: Cache | None = None,
        labels: Tensor | None = None,
        use_cache: bool | None = None,
        logits_to_keep: int = 0,
        **kwargs: Any,
    ) -> CausalLMOutputWithPast:
        """Run the model, a window-long segment at a time, each remembering the one before.

        Args:
            input_ids: (batch, tokens).
            attention_mask: (batch, cached + new tokens), 0 at padding.
            cache: Keys and values of earlier tokens, extended in place.
            labels: (batch, tokens), -100 where there is no loss. They are shifted here.
            use_cache: Start a cache if none is given.
            logits_to_keep: How many of the last tokens get logits; 0 for all.
            **kwargs: Passed to the loss.
        """
        segments = input_ids.split(self.config.sliding_window, dim=1)
        keep_cache = use_cache or cache is not None
        if cache is None and (use_cache or len(segments) > 1):
            cache = DynamicCache(config=self.config)
        hidden = torch.cat([self._segment(segment, attention_mask, cache, logits_to_keep) for segment in segments], 1)
        logits = self.lm_head(self.norm(hidden[:, -logits_to_keep:]))
        loss = None if labels is None else self.loss_function(logits, labels, self.config.vocab_size, **kwargs)
        return CausalLMOutputWithPast(loss=loss, logits=logits, cache=cache if keep_cache else None)

    def _segment(self, input_ids: Tensor, padding: Tensor | None, cache: Cache | None, keep: int) -> Tensor:
        length = input_ids.shape[1]
        seen = 0 if cache is None else cache.get_seq_length()
        positions = torch.arange(seen, seen + length, device=input_ids.device)
        mask = None
        if seen or (padding is not None and not padding[:, 0].all()):  # padding on the right needs no mask
            visible, oldest = cache.get_mask_sizes(length, 0) if cache is not None else (length, 0)
            distance = positions[:, None] - torch.arange(oldest, oldest + visible, device=input_ids.device)
            mask = (distance >= 0) & (distance < self.config.sliding_window)
            if padding is not None:
                mask = mask & padding[:, None, None, oldest : oldest + visible].bool() | (distance == 0)
        angles = position_angles(positions, self.config.position_size)
        hidden, waves = self.embed_tokens(input_ids), (angles.cos(), angles.sin())
        *lower, top = self.layers
        for layer in lower:
            hidden = layer(hidden, waves, mask, cache)
        return top(hidden, waves, mask, cache, keep)
