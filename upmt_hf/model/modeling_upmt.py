"""Transformer-XL (Dai et al., 2019) as a Hugging Face causal language model.

A published base carries a copy of this file, so it imports nothing of the package but the configuration.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import Cache, DynamicCache, GenerationMixin, PreTrainedModel
from transformers import initialization as init
from transformers.modeling_layers import GradientCheckpointingLayer
from transformers.modeling_outputs import BaseModelOutputWithPast, CausalLMOutputWithPast
from transformers.utils import can_return_tuple
from transformers.utils.deprecation import deprecate_kwarg

from .configuration_upmt import UPMTConfig

SLOWEST_FREQUENCY = 1 / 500  # radians a token


def position_angles(positions: Tensor, size: int) -> Tensor:
    """The phases of the sinusoids at each position: (positions, size / 2)."""
    return positions[:, None] * SLOWEST_FREQUENCY ** torch.linspace(0, 1, size // 2, device=positions.device)


class Segment(NamedTuple):
    """At most a window of tokens, and the keys that they remember. Segments keep the cost linear in the length.

    Attributes:
        queries: Its tokens, among the new ones.
        keys: Those that any of them sees, among the cache's and the new ones.
        mask: (queries, keys) or (batch, 1, queries, keys). None if each query sees every key up to its own.
    """

    queries: slice
    keys: slice
    mask: Tensor | None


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
        self.scale = key_size**-0.5
        self.qkv_proj = nn.Linear(config.hidden_size, self.heads * sum(self.sizes), bias=False)
        self.o_proj = nn.Linear(config.hidden_size, config.hidden_size, bias=False)
        self.content_bias = nn.Parameter(torch.empty(self.heads, 1, key_size))  # u
        self.position_bias = nn.Parameter(torch.empty(self.heads, 1, key_size))  # v
        self.position_weight = nn.Parameter(torch.empty(self.heads, key_size, config.position_size))  # W_R

    def forward(
        self,
        hidden: Tensor,
        waves: tuple[Tensor, Tensor],
        segments: list[Segment],
        cache: Cache | None,
        output_attentions: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """Attend over (batch, tokens, hidden). `waves` is (cos, sin) at the tokens.

        Returns:
            The result, and if asked for, the weights: (batch, heads, tokens, keys).
        """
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
        mixed = torch.cat([self._mix(query, key, value, segment) for segment in segments], 2)
        weights = None
        if output_attentions:  # the fused kernel keeps its weights to itself
            weights = torch.cat([self._weights(query, key, segment) for segment in segments], 2)
        return self.o_proj(mixed.transpose(1, 2).flatten(2)), weights

    def _mix(self, query: Tensor, key: Tensor, value: Tensor, segment: Segment) -> Tensor:
        query, key, value = query[:, :, segment.queries], key[:, :, segment.keys], value[:, :, segment.keys]
        causal = segment.mask is None and query.shape[2] > 1
        return functional.scaled_dot_product_attention(
            query, key, value, segment.mask, is_causal=causal, scale=self.scale
        )

    def _weights(self, query: Tensor, key: Tensor, segment: Segment) -> Tensor:
        scores = self.scale * query[:, :, segment.queries] @ key[:, :, segment.keys].mT
        rows, columns = scores.shape[2:]
        mask = torch.ones_like(scores, dtype=torch.bool).tril(columns - rows) if segment.mask is None else segment.mask
        weights = scores.masked_fill(~mask, -torch.inf).softmax(-1)
        return functional.pad(weights, (segment.keys.start, key.shape[2] - segment.keys.stop))


class UPMTLayer(GradientCheckpointingLayer):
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
        self,
        hidden: Tensor,
        waves: tuple[Tensor, Tensor],
        segments: list[Segment],
        cache: Cache | None,
        output_attentions: bool = False,
        keep: int = 0,
    ) -> tuple[Tensor, Tensor | None]:
        """Transform (batch, tokens, hidden). Returns the last `keep` tokens, or all for 0, and the attention."""
        attended, weights = self.attention(self.attention_norm(hidden), waves, segments, cache, output_attentions)
        hidden = (hidden + attended)[:, -keep:]
        return hidden + self.dropout(self.down_proj(self.up_proj(self.mlp_norm(hidden)).relu())), weights


class UPMTPreTrainedModel(PreTrainedModel):
    """The layers, which have the same names with the head and without it."""

    config_class = UPMTConfig
    supports_gradient_checkpointing = True
    _supports_sdpa = True
    _no_split_modules = ["UPMTLayer"]  # noqa: RUF012 - as transformers declares it

    def __init__(self, config: UPMTConfig) -> None:
        super().__init__(config)
        self.embed_tokens = nn.Embedding(config.vocab_size, config.hidden_size)
        self.layers = nn.ModuleList(UPMTLayer(config, index) for index in range(config.num_hidden_layers))
        self.norm = nn.LayerNorm(config.hidden_size)

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, nn.Embedding):
            init.normal_(module.weight, std=0.5)
        elif isinstance(module, RelativeAttention):
            init.normal_(module.content_bias, std=0.1)
            init.normal_(module.position_bias, std=0.5)
            init.normal_(module.position_weight, std=module.scale)

    def _encode(
        self,
        input_ids: Tensor | None,
        attention_mask: Tensor | None,
        cache: Cache | None,
        inputs_embeds: Tensor | None,
        use_cache: bool | None,
        output_attentions: bool | None,
        output_hidden_states: bool | None,
        keep: int = 0,
    ) -> BaseModelOutputWithPast:
        if (input_ids is None) == (inputs_embeds is None):
            raise ValueError("give either input_ids or inputs_embeds")
        if output_attentions is None:
            output_attentions = self.config.output_attentions
        if output_hidden_states is None:
            output_hidden_states = self.config.output_hidden_states
        if self.training and torch.is_grad_enabled() and self.is_activation_checkpointing:
            cache = None  # each layer runs twice, and would extend it twice
        elif use_cache and cache is None:
            cache = DynamicCache(config=self.config)

        hidden = self.embed_tokens(input_ids) if inputs_embeds is None else inputs_embeds
        length, seen = hidden.shape[1], 0 if cache is None else cache.get_seq_length()
        oldest = 0 if cache is None else cache.get_mask_sizes(length, 0)[1]
        segments = _segments(
            range(seen, seen + length), oldest, self.config.sliding_window, attention_mask, hidden.device
        )
        angles = position_angles(torch.arange(seen, seen + length, device=hidden.device), self.config.position_size)
        waves = angles.cos(), angles.sin()

        states, attentions = [], []
        for index, layer in enumerate(self.layers, 1):
            if output_hidden_states:
                states.append(hidden)
            kept = keep if index == len(self.layers) and not output_hidden_states else 0
            hidden, weights = layer(hidden, waves, segments, cache, output_attentions, kept)
            attentions.append(weights)
        hidden = self.norm(hidden)
        return BaseModelOutputWithPast(
            last_hidden_state=hidden,
            cache=cache,
            hidden_states=(*states, hidden) if output_hidden_states else None,
            attentions=tuple(attentions) if output_attentions else None,
        )


def _segments(
    positions: range, oldest: int, window: int, padding: Tensor | None, device: torch.device
) -> list[Segment]:
    """Cut the new tokens' positions into segments. `oldest` is the position of the first key that the cache gives."""
    if padding is not None and not (padding[:, 1:] > padding[:, :-1]).any():
        padding = None  # it is all on the right, where no token of a song looks
    segments = []
    for first in positions[::window]:
        stop, earliest = min(first + window, positions.stop), max(first - window + 1, oldest)
        mask = None
        if padding is not None or earliest < first < stop - 1:
            distance = torch.arange(first, stop, device=device)[:, None] - torch.arange(earliest, stop, device=device)
            mask = (distance >= 0) & (distance < window)
            if padding is not None:
                mask = mask & padding[:, None, None, earliest:stop].bool() | (distance == 0)
        queries = slice(first - positions.start, stop - positions.start)
        segments.append(Segment(queries, slice(earliest - oldest, stop - oldest), mask))
    return segments


class UPMTModel(UPMTPreTrainedModel):
    """Gives a vector for each REMI token."""

    _keys_to_ignore_on_load_unexpected = ["lm_head"]  # noqa: RUF012 - as transformers declares it

    def __init__(self, config: UPMTConfig) -> None:
        super().__init__(config)
        self.post_init()

    @deprecate_kwarg("past_key_values", "5.40.0", new_name="cache")
    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        cache: Cache | None = None,
        inputs_embeds: Tensor | None = None,
        use_cache: bool | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        **kwargs: Any,
    ) -> BaseModelOutputWithPast:
        """Run the model. The arguments are those of `UPMTForCausalLM.forward`."""
        return self._encode(
            input_ids, attention_mask, cache, inputs_embeds, use_cache, output_attentions, output_hidden_states
        )


class UPMTForCausalLM(UPMTPreTrainedModel, GenerationMixin):
    """Predicts the next REMI token."""

    def __init__(self, config: UPMTConfig) -> None:
        super().__init__(config)
        self.lm_head = nn.Linear(config.hidden_size, config.vocab_size)
        self.post_init()

    @deprecate_kwarg("past_key_values", "5.40.0", new_name="cache")
    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        cache: Cache | None = None,
        labels: Tensor | None = None,
        use_cache: bool | None = None,
        logits_to_keep: int = 0,
        inputs_embeds: Tensor | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        **kwargs: Any,
    ) -> CausalLMOutputWithPast:
        """Run the model. Each token attends to the last `sliding_window` tokens.

        Args:
            input_ids: (batch, tokens).
            attention_mask: (batch, cached + new tokens), 0 at padding.
            cache: Keys and values of earlier tokens, extended in place.
            labels: (batch, tokens), -100 where there is no loss. They are shifted here.
            use_cache: Start a cache if none is given.
            logits_to_keep: How many of the last tokens get logits; 0 for all.
            inputs_embeds: (batch, tokens, hidden), in place of `input_ids`.
            output_attentions: Add each layer's weights: (batch, heads, tokens, keys that the cache holds + tokens).
            output_hidden_states: Add the embeddings and each layer's output, the last one normalised.
            **kwargs: Passed to the loss.
        """
        encoded = self._encode(
            input_ids,
            attention_mask,
            cache,
            inputs_embeds,
            use_cache,
            output_attentions,
            output_hidden_states,
            logits_to_keep,
        )
        logits = self.lm_head(encoded.last_hidden_state[:, -logits_to_keep:])
        loss = None if labels is None else self.loss_function(logits, labels, self.config.vocab_size, **kwargs)
        return CausalLMOutputWithPast(
            loss=loss,
            logits=logits,
            cache=encoded.cache,
            hidden_states=encoded.hidden_states,
            attentions=encoded.attentions,
        )

    @staticmethod
    def create_masks_for_generate(attention_mask: Tensor | None, **kwargs: Any) -> Tensor | None:
        """Keep `generate` from expanding the mask for a static cache: the segments make their own."""
        return attention_mask
