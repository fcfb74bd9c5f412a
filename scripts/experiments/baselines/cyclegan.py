"""CycleGAN on piano rolls (Brunner, Wang, Wattenhofer and Zhao, 2018), fine-tuned on the input and the favorite."""

from collections.abc import Callable
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn

from baselines.baseline import Baseline
from baselines.notes import notes_of
from baselines.rolls import drawn, phrases_of, played, roll_of
from upmt_hf.music.analysis import Analysis

PRETRAINING_STEPS, TUNING_STEPS, BATCH = 3000, 150, 2
LEARNING_RATE = 1e-3
WIDTH, RESIDUAL_BLOCKS = 12, 2
CYCLE_WEIGHT = 10
NOISE = 0.1  # added to what the discriminators see, or they would know a real roll by its zeros and ones


def _block(convolution: nn.Conv2d | nn.ConvTranspose2d) -> nn.Module:
    return nn.Sequential(convolution, nn.GroupNorm(convolution.out_channels, convolution.out_channels), nn.ReLU())


class Residual(nn.Module):
    """Two convolutions beside a shortcut."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            _block(nn.Conv2d(width, width, 3, padding=1)), nn.Conv2d(width, width, 3, padding=1)
        )

    def forward(self, image: Tensor) -> Tensor:
        return image + self.branch(image)


def generator() -> nn.Module:
    """From phrases to the logits of phrases: down twice, through residual blocks, and up twice."""
    return nn.Sequential(
        _block(nn.Conv2d(1, WIDTH, 4, 2, 1)),
        _block(nn.Conv2d(WIDTH, 2 * WIDTH, 4, 2, 1)),
        *(Residual(2 * WIDTH) for _ in range(RESIDUAL_BLOCKS)),
        _block(nn.ConvTranspose2d(2 * WIDTH, WIDTH, 4, 2, 1)),
        nn.ConvTranspose2d(WIDTH, 1, 4, 2, 1),
    )


class Discriminator(nn.Module):
    """Judges each patch of a phrase."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(1, WIDTH, 4, 2, 1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(WIDTH, 2 * WIDTH, 4, 2, 1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(2 * WIDTH, 1, 1),
        )

    def forward(self, phrases: Tensor, real: bool) -> Tensor:
        """The least-squares loss of taking the phrases for real, or for made."""
        return (self.layers(phrases + NOISE * torch.randn_like(phrases).abs()) - float(real)).square().mean()


class CycleGAN(Baseline):
    """Generator i makes phrases of domain i. It answers to that domain's discriminator, and to one of both domains."""

    def __init__(self, effort: float = 1.0) -> None:
        super().__init__(effort)
        self.generators = nn.ModuleList(generator() for _ in range(2))
        self.own, self.mixed = (nn.ModuleList(Discriminator() for _ in range(2)) for _ in range(2))

    def pretrain(self, songs: list[np.ndarray]) -> None:
        """The songs have no genres, so the two domains are their sparser half and their denser half."""
        rolls = sorted(map(roll_of, songs), key=lambda roll: roll.float().mean())
        halves = rolls[: (len(rolls) + 1) // 2], rolls[len(rolls) // 2 :]
        self._learn([phrases_of(torch.cat(half)) for half in halves], PRETRAINING_STEPS)

    def toward(self, favorite: Analysis) -> Callable[[Analysis], Analysis]:
        liked = phrases_of(roll_of(notes_of(favorite)))

        def transfer(source: Analysis) -> Analysis:
            tuned, phrases = deepcopy(self), phrases_of(roll_of(notes_of(source)))
            tuned._learn([phrases, liked], TUNING_STEPS)
            with torch.no_grad():
                return played(tuned.generators[1](phrases.float()), phrases, source)

        return transfer

    def _learn(self, domains: list[Tensor], steps: int) -> None:
        judges = nn.ModuleList([self.own, self.mixed])
        making, judging = (
            torch.optim.Adam(part.parameters(), LEARNING_RATE, betas=(0.5, 0.999), fused=True)
            for part in (self.generators, judges)
        )
        both = torch.cat(domains)
        for _ in self.steps(steps):
            real = [drawn(domain, BATCH) for domain in domains]
            made = [self.generators[to](real[1 - to]).sigmoid() for to in range(2)]
            making.zero_grad()
            for to in range(2):
                # An L1 loss on so sparse an image settles on silence within this budget.
                back = self.generators[1 - to](made[to])
                cycle = nn.functional.binary_cross_entropy_with_logits(back, real[1 - to])
                fooling = self.own[to](made[to], real=True) + self.mixed[to](made[to], real=True)
                (fooling + CYCLE_WEIGHT * cycle).backward(inputs=list(self.generators.parameters()))
            making.step()

            judging.zero_grad()
            for to in range(2):
                for judge, examples in ((self.own[to], real[to]), (self.mixed[to], drawn(both, BATCH))):
                    (judge(examples, real=True) + judge(made[to].detach(), real=False)).backward()
            judging.step()
