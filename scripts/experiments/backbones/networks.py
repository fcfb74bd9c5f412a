"""The models of Tables VII and VIII: about half a million parameters each, from REMI `input_ids` to `logits`."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.modeling_outputs import CausalLMOutput

from upmt_hf.model.configuration_upmt import UPMTConfig
from upmt_hf.model.modeling_upmt import UPMTForCausalLM
from upmt_hf.model.remi import remi

WIDTH, LAYERS, HEADS, POSITION_SIZE = 128, 3, 4, 16
CONTEXT = 128  # tokens
BLOCK = 32  # local attention sees its own block of tokens and the one before


class Stack(nn.Module):
    """An embedding, residual blocks on (batch, tokens, width), and a linear head."""

    def __init__(self, blocks: list[nn.Module]) -> None:
        super().__init__()
        self.embed, self.head = nn.Embedding(len(remi()), WIDTH), nn.Linear(WIDTH, len(remi()))
        self.blocks = nn.ModuleList(nn.Sequential(nn.LayerNorm(WIDTH), block) for block in blocks)
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, input_ids: Tensor, attention_mask: Tensor | None = None) -> CausalLMOutput:
        """Padding is on the right, where a causal model needs no mask."""
        hidden = self.embed(input_ids)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return CausalLMOutput(logits=self.head(self.norm(hidden)))


class Convolution(nn.Module):
    """A causal, dilated convolution."""

    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.reach = 2 * dilation
        self.convolve, self.out = nn.Conv1d(WIDTH, 144, 3, dilation=dilation), nn.Linear(144, WIDTH)

    def forward(self, hidden: Tensor) -> Tensor:
        return self.out(self.convolve(functional.pad(hidden.mT, (self.reach, 0))).mT.relu())


class Recurrence(nn.Module):
    """One recurrent layer."""

    def __init__(self, kind: type[nn.RNN | nn.LSTM], size: int) -> None:
        super().__init__()
        self.recur, self.out = kind(WIDTH, size, batch_first=True), nn.Linear(size, WIDTH)

    def forward(self, hidden: Tensor) -> Tensor:
        return self.out(self.recur(hidden)[0])


class MusicAttention(nn.Module):
    """The Music Transformer's attentions (Huang et al., 2019), with the signature of `RelativeAttention`.

    Args:
        local: Attend within `BLOCK`s, not to the whole context.
        relative: Score a learned embedding of each distance. Otherwise queries and keys get absolute sinusoids.
    """

    def __init__(self, local: bool, relative: bool) -> None:
        super().__init__()
        self.local, self.relative = local, relative
        # Keys are half as wide as values, as in the Transformer-XL that this is compared with.
        self.qk, self.v, self.out = (nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(3))
        shape = (HEADS, WIDTH // HEADS // 2, CONTEXT) if relative else (POSITION_SIZE, WIDTH)
        self.positions = nn.Parameter(0.1 * torch.randn(shape))

    def forward(self, hidden: Tensor, waves: tuple[Tensor, Tensor], *unused: object) -> tuple[Tensor, Tensor]:
        placed = hidden if self.relative else hidden + torch.cat(waves, -1) @ self.positions
        projected = (*self.qk(placed).chunk(2, -1), self.v(hidden))
        query, key, value = (each.unflatten(-1, (HEADS, -1)).transpose(1, 2) for each in projected)
        places = torch.arange(hidden.shape[1])
        distance = places[:, None] - places
        unseen = (distance < 0) | (self.local & (places[:, None] // BLOCK - places // BLOCK > 1))
        scores = query @ key.mT
        if self.relative:
            scores = scores + (query @ self.positions).gather(-1, distance.clamp(0, CONTEXT - 1).expand_as(scores))
        weights = (scores * query.shape[-1] ** -0.5).masked_fill(unseen, -torch.inf).softmax(-1)
        return self.out((weights @ value).transpose(1, 2).flatten(2)), weights


def transformer(attention: Callable[[], nn.Module] | None = None) -> nn.Module:
    """The package's Transformer-XL, with another attention if one is given."""
    config = UPMTConfig(
        hidden_size=WIDTH,
        intermediate_size=3 * WIDTH,
        num_hidden_layers=LAYERS,
        num_attention_heads=HEADS,
        position_size=POSITION_SIZE,
        sliding_window=CONTEXT,
        dropout=0.0,
    )
    model = UPMTForCausalLM(config)
    if attention:
        for layer in model.layers:
            layer.attention = attention()
    return model


BACKBONES: dict[str, Callable[[], nn.Module]] = {
    "tf-xl": transformer,
    "cnn": lambda: Stack([Convolution(2**layer) for layer in range(6)]),
    "rnn": lambda: Stack([Recurrence(nn.RNN, 280) for _ in range(LAYERS)]),
    "lstm": lambda: Stack([Recurrence(nn.LSTM, 128) for _ in range(LAYERS)]),
    "local": partial(transformer, partial(MusicAttention, local=True, relative=False)),
    "relative-local": partial(transformer, partial(MusicAttention, local=True, relative=True)),
    "relative-global": partial(transformer, partial(MusicAttention, local=False, relative=True)),
}
