"""Fit the network that hears recordings, on mixes that are made as it learns.

    python scripts/fitting/recording/fit.py FOLDER FluidR3Mono_GM.sf3 ear.pt

FOLDER holds what `material.py` wrote. Needs tinysoundfont, onnx and scipy.
"""

import argparse
import itertools
import time
from collections.abc import Iterator
from pathlib import Path

import clips
import numpy as np
import torch
from network import PITCH_BINS, Ear
from restore import restore
from studio import Studio
from torch.nn import functional
from torch.utils.data import DataLoader, IterableDataset

from upmt_hf.formats.recording.hearing import LOWEST_PITCH
from upmt_hf.formats.recording.spectrum import BINS, VIEWS
from upmt_hf.theory.chords import CHORD_TONES

LEARNING_RATE = 5e-3
WARM_UP = 100  # steps
RESTORING_BATCHES = 32


class Mixes(IterableDataset):
    """An endless supply of spectra and their labels."""

    def __init__(self, maker: clips.Clips) -> None:
        self.maker = maker

    def __iter__(self) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        rng, studio = np.random.default_rng(), Studio(rooms=100)
        while True:
            stems, labels = map(torch.from_numpy, self.maker.make(rng))
            yield studio.spectra(stems[None])[0].half(), labels


def losses(outputs: tuple[torch.Tensor, ...], labels: torch.Tensor) -> torch.Tensor:
    """The weighted loss of the pitch, kind, onset, pulse and chord."""
    pitch, kind, onset, pulse, chord = (output.float() for output in outputs)

    def known_mean(values: torch.Tensor, known: torch.Tensor) -> torch.Tensor:
        return (values * known).sum() / known.expand_as(values).sum().clamp(min=1)

    def yes_or_no(logits: torch.Tensor, truth: torch.Tensor, known: torch.Tensor) -> torch.Tensor:
        return known_mean(functional.binary_cross_entropy_with_logits(logits, truth, reduction="none"), known)

    roots = np.eye(12)[np.arange(24) % 12]
    chords = torch.tensor(np.hstack([np.roll(each, -LOWEST_PITCH, 1) for each in (CHORD_TONES[:24], roots)])).to(chord)
    bins, codes = labels[:, clips.PITCH], labels[:, clips.CHORD].long()
    near = (1 - (torch.arange(PITCH_BINS).to(bins) - bins[..., None]).abs()).clamp(min=0)
    onsets, pulses = labels[:, clips.ONSET, :, None], labels[:, [clips.BEAT, clips.DOWNBEAT, clips.BAND]].mT
    return torch.stack(
        [
            known_mean(-(near * pitch.log_softmax(2)).sum(2), bins >= 0),
            functional.cross_entropy(kind.mT, labels[:, clips.KIND].long()),
            5 * yes_or_no(onset, onsets, onsets >= 0),
            3 * yes_or_no(pulse, pulses, pulses >= 0),
            2 * yes_or_no(chord, chords[codes], codes[..., None] >= 0),
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("folder", "soundfont", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--seconds", type=float, default=1200)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--frames", type=int, default=160, help="of each clip in a batch")
    parser.add_argument("--fresh", type=int, default=1, help="clips made for each step")
    parser.add_argument("--pool", type=int, default=3000, help="clips kept, at 0.7 MB each")
    parser.add_argument("--workers", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--start", type=Path, help="weights to go on from: a .pt, or an exported .onnx")
    args = parser.parse_args()
    deadline = time.time() + args.seconds
    mixes = iter(DataLoader(Mixes(clips.Clips(args.folder, args.soundfont)), args.fresh, num_workers=args.workers))
    spectra = torch.empty(args.pool, len(VIEWS), clips.FRAMES, BINS, dtype=torch.half, device=args.device)
    labels = torch.empty(args.pool, 7, clips.FRAMES, device=args.device)
    ear = Ear().to(args.device, memory_format=torch.channels_last)
    if args.start and args.start.suffix == ".onnx":
        examples = torch.cat([batch for batch, _ in itertools.islice(mixes, RESTORING_BATCHES)])
        restore(ear, args.start, examples.float().to(args.device))
    elif args.start:
        ear.load_state_dict(torch.load(args.start, map_location=args.device))

    # Muon wants matrices, so it steps flat views of the hidden layers' kernels.
    kernels = [p for p in ear.parameters() if p.ndim == 4 and len(p) >= 16]
    flat = [kernel.detach().permute(0, 2, 3, 1).view(len(kernel), -1).requires_grad_() for kernel in kernels]
    others = [p for p in ear.parameters() if all(p is not kernel for kernel in kernels)]
    optimizers = [torch.optim.Muon(flat, adjust_lr_fn="match_rms_adamw"), torch.optim.AdamW(others, fused=True)]

    made, recent = 0, []
    for step in itertools.count(1):
        left = (deadline - time.time()) / args.seconds
        if left <= 0:
            break
        places = (made + torch.arange(args.fresh)) % args.pool
        spectra[places], labels[places] = (each.to(args.device) for each in next(mixes))
        made += args.fresh
        clip_numbers = torch.randint(min(made, args.pool), (args.batch,))
        starts = torch.randint(clips.FRAMES - args.frames + 1, (args.batch,))
        crops = [(int(i), slice(None), slice(at, at + args.frames)) for i, at in zip(clip_numbers, starts, strict=True)]
        batch = torch.stack([spectra[crop] for crop in crops]).float()
        with torch.autocast(args.device, torch.bfloat16):
            outputs = ear(batch)
        parts = losses(outputs, torch.stack([labels[crop] for crop in crops]))
        ear.zero_grad()
        parts.sum().backward()
        torch.nn.utils.clip_grad_norm_(ear.parameters(), 3.0)
        for matrix, kernel in zip(flat, kernels, strict=True):
            matrix.grad = kernel.grad.permute(0, 2, 3, 1).reshape(matrix.shape)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(step / WARM_UP, left)
            optimizer.step()
        recent.append(parts.detach())
        if len(recent) == 100:
            print(step, torch.stack(recent).mean(0).cpu().numpy().round(3), flush=True)
            torch.save(ear.state_dict(), args.output)
            recent.clear()
    torch.save(ear.state_dict(), args.output)


if __name__ == "__main__":
    main()
