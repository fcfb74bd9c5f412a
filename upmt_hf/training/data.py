"""From tokenized songs to training examples."""

from typing import Any

import numpy as np
import torch
from datasets import Dataset
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from upmt_hf.model.remi import remi
from upmt_hf.training.loss import IGNORED

CHORDLESS_SHARE = 0.15  # so that a lone melody and the paper's method work too
CONTEXT_SHARE = 0.15  # so that instant mode can show the favorite first


def collate(examples: list[dict[str, Any]]) -> dict[str, Tensor]:
    """Pad examples on the right, where causal attention needs no mask."""
    rows = [torch.as_tensor(example["input_ids"]) for example in examples]
    labels = pad_sequence(rows, batch_first=True, padding_value=IGNORED)
    return {"input_ids": labels.clamp(min=0), "labels": labels}


def segments(songs: list[np.ndarray], length: int) -> Dataset:
    """The songs cut into pieces that each predict `length` tokens at most."""
    return Dataset.from_dict(
        {"input_ids": [ids[start : start + length + 1] for ids in songs for start in range(0, len(ids) - 1, length)]}
    )


class RandomWindows(torch.utils.data.Dataset):
    """Augmented excerpts of songs. Each depends only on the seed and its index, so a run resumes exactly.

    Args:
        songs: Each song's ids.
        weights: How much more often than by its length each song is drawn.
        length: Tokens in an example. Short songs are packed together.
        size: How many examples there are.
        seed: For all randomness.
    """

    def __init__(self, songs: list[np.ndarray], weights: np.ndarray, length: int, size: int, seed: int) -> None:
        self.songs, self.length, self.size, self.seed = songs, length, size, seed
        chances = weights * [len(song) for song in songs]
        self.chances = chances / chances.sum()

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int) -> dict[str, np.ndarray]:
        random = np.random.default_rng([self.seed, index])
        ids = np.zeros(0, int)
        while len(ids) < self.length:
            song = _augmented(self.songs[random.choice(len(self.songs), p=self.chances)], random)
            if not len(ids) and random.random() < CONTEXT_SHARE:
                ids = np.append(_excerpt(song, self.length // 3, random), remi()["SEP_None"])
                song = _excerpt(song, self.length - len(ids), random)
            elif not len(ids):
                song = _excerpt(song, self.length, random)
            ids = np.append(ids, song)
        return {"input_ids": ids[: self.length]}


def _excerpt(song: np.ndarray, length: int, random: np.random.Generator) -> np.ndarray:
    start = max(int(random.integers(-length // 4, max(len(song) - length * 3 // 4, 1))), 0)
    return song[start : start + length]


def _augmented(song: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The song in another key, a little louder or faster, sometimes without its chords."""
    tokenizer = remi()
    table = np.arange(len(tokenizer))
    shift = random.integers(-7, 7)
    for kind, move in (("Pitch", shift), ("Velocity", random.integers(-2, 3)), ("Tempo", random.integers(-1, 2))):
        ids = tokenizer.ids_of(kind)
        table[ids] = np.clip(table[ids] + move, ids.start, ids.stop - 1)
    chords = table[tokenizer.ids_of("Chord")][:-1].reshape(-1, 12)
    chords[:] = np.roll(chords, -shift, axis=1)
    if random.random() < CHORDLESS_SHARE:
        song = song[tokenizer.kinds[song] != "Chord"]
    return np.append(table[song], tokenizer["EOS_None"])
