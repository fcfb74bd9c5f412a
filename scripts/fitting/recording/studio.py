"""What happens to a lead and a band between the players and the file."""

import clips
import torch

from upmt_hf.formats.recording import spectrum

ROOM = 163_840  # samples: a clip and its reverberation


class Studio:
    """Mixes a clip anew each time: balance, equalisers, rooms, echo, noise and clipping."""

    def __init__(self, rooms: int) -> None:
        self.hertz = torch.linspace(1, spectrum.RATE / 2, ROOM // 2 + 1)
        self.curves = torch.cos(torch.arange(1, 13)[:, None] * torch.log2(self.hertz + 60) * torch.pi / 7)
        seconds = torch.arange(ROOM - clips.SAMPLES) / spectrum.RATE
        tails = torch.randn(rooms, 2, len(seconds)) * torch.exp(-7 * seconds / between(0.2, 2.4, rooms, 1, 1))
        tails *= seconds > between(0.003, 0.05, rooms, 1, 1)
        tails /= tails.norm(dim=2, keepdim=True)
        delays = torch.randint(1200, 7000, (rooms // 4,))
        tails[torch.arange(rooms // 4), 0, delays] = 1
        self.rooms = torch.fft.rfft(tails, ROOM) / (1 + self.hertz / between(1500, 8000, rooms, 1, 1))

    def spectra(self, stems: torch.Tensor) -> torch.Tensor:
        """From (batch, 4, samples) of lead and band to (batch, views, frames, bins)."""
        n = len(stems)
        lead_and_band = torch.fft.rfft(stems.float(), ROOM).unflatten(1, (2, 2))
        decibels = (torch.randn(n, 2, 1, 12) * 3 / torch.arange(1, 13) ** 0.7) @ self.curves
        lead_and_band *= 10 ** (decibels / 20)
        lead_and_band[:, 0] /= 1 + (between(20, 220, n, 1, 1) / self.hertz) ** 2
        rooms = self.rooms[torch.randint(len(self.rooms), (n, 2))] * between(0, 0.85, n, 2, 1, 1) ** 2
        lead_and_band += lead_and_band[:, :, :1] * rooms
        stems = torch.fft.irfft(lead_and_band, ROOM)[..., : clips.SAMPLES]
        stems = stems / loudness(stems[:, :, :1]).clamp(min=0.01)
        mix = stems[:, 0] * 10 ** (between(-8, 5, n, 1, 1) / 20) + stems[:, 1]

        has_band = stems[:, 1:, 0].any(dim=2, keepdim=True)
        tilt = (1 + self.hertz / 100) ** between(-1.2, 0, n, 1, 1)
        noise = torch.fft.irfft(torch.fft.rfft(torch.randn(n, 2, ROOM)) * tilt)[..., : clips.SAMPLES]
        mix = mix + noise / noise.std(dim=2, keepdim=True) * 10 ** (between(-3.5, -1, n, 1, 1) + 0.5 * has_band)
        drive = between(0.1, 0.75, n, 1, 1) ** 2 / loudness(mix[:, :1])
        mix = torch.tanh(mix * drive)
        mix *= 10 ** between(-0.6, 0.25, n, 1, 1) / loudness(mix[:, :1])
        mix[:, 1] *= between(0.4, 1.3, n, 1) * (torch.rand(n, 1) > 0.25)

        spectra = torch.stack([torch.from_numpy(spectrum.spectra(one.numpy(), range(clips.FRAMES))) for one in mix])
        highest = between(0.85, 1.7, n, 1, 1, 1) * spectrum.BINS  # a telephone's band, now and then
        return spectra * (torch.arange(spectrum.BINS) < highest)


def between(low: float, high: float, *shape: int) -> torch.Tensor:
    return torch.empty(shape).uniform_(low, high)


def loudness(sound: torch.Tensor) -> torch.Tensor:
    """As `spectrum.loudness`, along the last axis."""
    powers = sound.unflatten(-1, (-1, spectrum.LOUDNESS_SAMPLES)).square().mean(-1)
    return (powers.square().sum(-1, keepdim=True) / (powers.sum(-1, keepdim=True) + 1e-12)).sqrt()
