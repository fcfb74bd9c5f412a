"""The network that hears a lead, a beat and chords in spectra. Shapes are (batch, channels, frames, bins)."""

import math

import torch
from torch import nn
from torch.nn import functional

from upmt_hf.formats.recording.hearing import LOWEST_PITCH, SEMITONES, Kind
from upmt_hf.formats.recording.spectrum import BINS, BINS_A_SEMITONE, FLOOR, LOWEST_BIN, VIEWS

PITCH_BINS = SEMITONES * BINS_A_SEMITONE
HARMONICS = (0.5, 1, 1.5, 2, 3, 4, 5, 6, 7, 8)
PEAKS, WIDE, CONTEXT = 16, 32, 64  # channels for each semitone of the spectrum, each pitch, and each frame
CHORD_OCTAVES = 4
OUTPUTS = ("pitch", "kind", "onset", "pulse", "chord")


def layer(inputs: int, outputs: int, kernel=(1, 1), dilation=(1, 1), stride=(1, 1)) -> nn.Sequential:
    padding = [(size - step + 1) // 2 * gap for size, gap, step in zip(kernel, dilation, stride, strict=True)]
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def channels_last(x: torch.Tensor) -> torch.Tensor:
    """`x`, whose gradient will be laid out as it is. Sums across two layouts would double the time of a step."""
    if x.requires_grad and not torch.jit.is_tracing():
        x.register_hook(lambda gradient: gradient.contiguous(memory_format=torch.channels_last))
    return x


class Residual(nn.Module):
    """Layers that each add to their input, one for each dilation in (frames, bins)."""

    def __init__(self, channels: int, kernel: tuple[int, int], dilations: list[tuple[int, int]]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layer(channels, channels, kernel, dilation) for dilation in dilations)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for each in self.layers:
            x = x + each(x)
        return channels_last(x)


def in_time(channels: int, *gaps: int) -> Residual:
    return Residual(channels, (3, 1), [(gap, 1) for gap in gaps])


class Ear(nn.Module):
    """Each pitch looks at its own harmonics, so that what is learned in one key holds in all."""

    def __init__(self) -> None:
        super().__init__()
        self.peaks = layer(len(VIEWS) * BINS_A_SEMITONE, PEAKS, (3, 3))
        self.harmonics = layer(PEAKS * len(HARMONICS), WIDE)
        self.height = nn.Parameter(torch.zeros(1, WIDE, 1, SEMITONES))
        self.lines = Residual(WIDE, (3, 3), [(1, 1), (2, 12), (4, 1)])
        self.timbre = layer(PEAKS * BINS // 24, 32)
        self.context = nn.Sequential(layer(WIDE + 32, CONTEXT), in_time(CONTEXT, 1, 2, 4, 8, 16))
        self.advice = nn.Conv2d(CONTEXT, WIDE, 1)
        self.choice = Residual(WIDE, (3, 3), [(7, 2), (2, 1)])
        self.pitch = nn.Conv2d(WIDE, BINS_A_SEMITONE, 1)
        self.notes = nn.Sequential(layer(CONTEXT + WIDE + 2, CONTEXT), in_time(CONTEXT, 1, 2, 4, 1))
        self.onset = nn.Conv2d(CONTEXT, 1, 1)
        self.kind = nn.Sequential(in_time(CONTEXT, 9, 27, 1), nn.Conv2d(CONTEXT, len(Kind), 1))
        self.classes = nn.Sequential(layer(WIDE * CHORD_OCTAVES, 32), in_time(32, 3, 9))
        self.chord = nn.Conv2d(32, 2, 1)
        self.pulse = nn.Sequential(layer(CONTEXT + 32, 64), in_time(64, 1, 3, 9, 18, 36, 1), nn.Conv2d(64, 3, 1))

    def forward(self, spectra: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Logits as (batch, frames, ...): pitch bin; `Kind`; onset; beat, downbeat and band; chord tones and root."""
        thirds = torch.log(spectra + FLOOR).unflatten(3, (BINS // BINS_A_SEMITONE, BINS_A_SEMITONE)) / 2 + 2
        peaks = channels_last(self.peaks(thirds.permute(0, 2, 3, 1, 4).flatten(3).permute(0, 3, 1, 2)))
        margin = 24
        padded = functional.pad(peaks.permute(0, 2, 3, 1), (0, 0, margin, margin))
        firsts = [margin + LOWEST_PITCH - LOWEST_BIN + round(12 * math.log2(harmonic)) for harmonic in HARMONICS]
        stacked = torch.cat([padded[:, :, first : first + SEMITONES] for first in firsts], dim=3).permute(0, 3, 1, 2)
        lines = self.lines(self.harmonics(stacked) + self.height.to(stacked.dtype))

        timbre = self.timbre(functional.avg_pool2d(peaks, (1, 8)).transpose(2, 3).flatten(1, 2)[..., None])
        context = self.context(torch.cat([functional.max_pool2d(lines, (1, SEMITONES)), timbre], dim=1))
        chosen = self.choice(lines + self.advice(context))
        pitch = self.pitch(chosen).permute(0, 2, 3, 1)  # (batch, frames, semitones, thirds)

        attention = pitch.logsumexp(3).softmax(2)[:, None].to(chosen.dtype)
        before = functional.pad(attention, (0, 0, 2, 0))[:, :, :-2]
        held = [(attention * other).sum(3, keepdim=True) for other in (attention, before)]
        attended = (attention.transpose(1, 2) @ chosen.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        notes = self.notes(torch.cat([context, attended, *held], dim=1))

        octaves = lines.permute(0, 2, 3, 1).split(12, dim=2)[:CHORD_OCTAVES]
        classes = self.classes(torch.cat(octaves, dim=3).permute(0, 3, 1, 2))
        chord = self.chord(classes).permute(0, 2, 1, 3).flatten(2)
        pulse = self.pulse(torch.cat([context, functional.max_pool2d(classes, (1, 12))], dim=1))
        kind, onset, pulse = (x[..., 0].transpose(1, 2) for x in (self.kind(notes), self.onset(notes), pulse))
        return pitch.flatten(2), kind, onset, pulse, chord
