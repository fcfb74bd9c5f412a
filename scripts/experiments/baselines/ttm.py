"""The Therapeutic Transfer Model (Hu, Liu, Chen, Zhong and Zhang, 2020): style transfer by optimising a piano roll."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from baselines.baseline import Baseline
from baselines.notes import notes_of
from baselines.rolls import phrases_of, played, roll_of
from upmt_hf.music.analysis import Analysis

PRETRAINING_STEPS, OPTIMISING_STEPS, BATCH = 7000, 100, 32
LEARNING_RATE, ROLL_LEARNING_RATE = 2e-3, 0.05
WIDTHS = (1, 16, 32, 48)
STYLE_WEIGHT = 1.0  # both losses are relative: 1 is as far as a silent roll's content, and the input's style


class TTM(Baseline):
    """A CNN's last layer is a roll's content, and the Gram matrices of all its layers are the roll's style."""

    def __init__(self, effort: float = 1.0) -> None:
        super().__init__(effort)
        self.layers = nn.ModuleList(nn.Conv2d(narrow, wide, 4, 2, 1) for narrow, wide in pairwise(WIDTHS))

    def features(self, images: Tensor) -> list[Tensor]:
        """Each layer's (images, channels, time, pitch)."""
        found = [images]
        for layer in self.layers:
            found.append(layer(found[-1]).relu())
        return found[1:]

    def pretrain(self, songs: list[np.ndarray]) -> None:
        """The songs have no genres to classify, so the network learns which song a phrase is from."""
        each = [phrases_of(roll_of(notes)) for notes in songs]
        phrases, labels = torch.cat(each), torch.repeat_interleave(torch.tensor([len(own) for own in each]))
        head = nn.LazyLinear(len(songs))
        head(self._summary(phrases[:1].float()))
        optimizer = torch.optim.AdamW([*self.parameters(), *head.parameters()], LEARNING_RATE, fused=True)
        for _ in self.steps(PRETRAINING_STEPS):
            batch = torch.randint(len(phrases), (BATCH,))
            optimizer.zero_grad()
            functional.cross_entropy(head(self._summary(phrases[batch].float())), labels[batch]).backward()
            optimizer.step()

    def toward(self, favorite: Analysis) -> Callable[[Analysis], Analysis]:
        with torch.no_grad():
            style = _style(self.features(roll_of(notes_of(favorite)).float()[None, None]))

        def transfer(source: Analysis) -> Analysis:
            original = roll_of(notes_of(source))
            return played(self._optimised(original.float()[None, None], style), original, source)

        return transfer

    def _optimised(self, original: Tensor, style: list[Tensor]) -> Tensor:
        with torch.no_grad():
            features = self.features(original)
            silence = functional.mse_loss(self.features(0 * original)[-1], features[-1])
            distances = _distances(_style(features), style).clamp(min=1e-12)
        roll = original.clone().requires_grad_()
        optimizer = torch.optim.Adam([roll], ROLL_LEARNING_RATE, eps=1e-12)
        for _ in self.steps(OPTIMISING_STEPS):
            now = self.features(roll)
            content_loss = functional.mse_loss(now[-1], features[-1]) / silence
            style_loss = (_distances(_style(now), style) / distances).mean()
            optimizer.zero_grad()
            (content_loss + STYLE_WEIGHT * style_loss).backward(inputs=[roll])
            optimizer.step()
            roll.data.clamp_(0, 1)
        return roll.detach()

    def _summary(self, phrases: Tensor) -> Tensor:
        return self.features(phrases)[-1].mean(2).flatten(1)


def _style(features: list[Tensor]) -> list[Tensor]:
    """Gram matrices over time, one for each band of pitches: the same figure in another register is another style."""
    bands = [layer[0].permute(2, 0, 1) for layer in features]
    return [band @ band.mT / band.shape[-1] for band in bands]


def _distances(style: list[Tensor], other: list[Tensor]) -> Tensor:
    return torch.stack([functional.mse_loss(*pair) for pair in zip(style, other, strict=True)])
