"""From songs to training examples: whole songs in REMI, and single lines with their cues."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from upmt_hf.model import line_tokens
from upmt_hf.model.line_tokens import (
    BEFORE,
    ENDING,
    HEIGHT,
    NOTHING,
    OPENER,
    TEMPO,
    chosen_places,
    distinct_lines,
    encode_line,
)
from upmt_hf.model.remi import remi
from upmt_hf.music.lead import Lead
from upmt_hf.training.loss import IGNORED

LINE_SHARE = 0.7  # of the windows; the rest are REMI, for the paper's method and the processor
CHORDLESS_SHARE = 0.15  # so that the paper's method works without chords too
CONTEXT_SHARE = 0.12  # of the songs, shown several lines in a row, so that instant mode can show the favorite first
TAIL_SHARE = 0.2  # of the lines, begun late, as where a quote has taken the opening
UNTOLD_SHARE = 0.35  # of the lines, for each of the pitch before and the last pitch
OTHER_OCTAVE_SHARE = 0.15
HEIGHT_ERROR = 1.0  # semitones, as a standard deviation, so that the height guides a line and does not dictate it
SHORTEST_TAIL = 3  # notes

Example = dict[str, np.ndarray]  # `input_ids`, and `labels` unless every token counts


def collate(examples: list[dict[str, Any]]) -> dict[str, Tensor]:
    """Pad examples on the right, where causal attention needs no mask."""
    ids = [torch.as_tensor(example["input_ids"]) for example in examples]
    labels = [torch.as_tensor(example.get("labels", example["input_ids"])) for example in examples]
    return {
        "input_ids": pad_sequence(ids, batch_first=True),
        "labels": pad_sequence(labels, batch_first=True, padding_value=IGNORED),
    }


def segments(songs: list[np.ndarray], length: int) -> list[Example]:
    """The songs cut into pieces that each predict `length` tokens at most."""
    return [{"input_ids": ids[start : start + length + 1]} for ids in songs for start in range(0, len(ids) - 1, length)]


def line_example(lines: Sequence[np.ndarray], length: int | None = None) -> Example:
    """Lines one after another, cut to `length` tokens, with a loss only on what the model chooses."""
    ids = np.concatenate(lines)
    chosen = np.concatenate([chosen_places(line) for line in lines])
    return {"input_ids": ids[:length], "labels": np.where(chosen, ids, IGNORED)[:length]}


def varied_line(lead: Lead, notes: range, random: np.random.Generator) -> np.ndarray:
    """A line's ids, standing alone, with cues that are as rough as those of a transfer."""
    if len(notes) > SHORTEST_TAIL and random.random() < TAIL_SHARE:
        notes = notes[random.integers(len(notes) - SHORTEST_TAIL + 1) :]
    ids = encode_line(lead, notes)
    ids[OPENER] = remi()["BOS_None"]
    ids[HEIGHT] = _moved("Pitch", ids[HEIGHT], round(random.normal(0, HEIGHT_ERROR)))
    ids[TEMPO] = _moved("Tempo", ids[TEMPO], random.integers(-1, 2))
    for place in (BEFORE, ENDING):
        if random.random() < UNTOLD_SHARE:
            ids[place] = remi()[NOTHING]
    return ids


class RandomWindows(torch.utils.data.Dataset):
    """Augmented excerpts of songs. Each depends only on the seed and its index, so a run resumes exactly.

    Args:
        songs: Each song's REMI ids.
        weights: How much more often than by its length each song is drawn.
        length: Tokens in an example. Short songs are packed together.
        size: How many examples there are.
        seed: For all randomness.
        leads: The same songs as melodies. With them, most examples are lines.
    """

    def __init__(
        self,
        songs: list[np.ndarray],
        weights: np.ndarray,
        length: int,
        size: int,
        seed: int,
        leads: Sequence[Lead] = (),
    ) -> None:
        self.songs, self.length, self.size, self.seed = songs, length, size, seed
        self.leads = [lead.transposed(line_tokens.model_shift(lead)) for lead in leads]
        self.lines = [distinct_lines(lead) for lead in self.leads]
        self.song_bounds = np.cumsum(weights * [len(song) for song in songs])
        self.line_bounds = np.cumsum([weight * len(lines) for weight, lines in zip(weights, self.lines, strict=False)])

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int) -> Example:
        random = np.random.default_rng([self.seed, index])
        if self.leads and random.random() < LINE_SHARE:
            return line_example(_enough(self._lines(random), self.length), self.length)
        return {"input_ids": np.concatenate(_enough(self._songs(random), self.length))[: self.length]}

    def _songs(self, random: np.random.Generator) -> Iterator[np.ndarray]:
        song = _augmented(self.songs[_drawn(self.song_bounds, random)], random)
        start = random.integers(-self.length // 4, max(len(song) - self.length * 3 // 4, 1))
        yield song[max(start, 0) :]
        while True:
            yield _augmented(self.songs[_drawn(self.song_bounds, random)], random)

    def _lines(self, random: np.random.Generator) -> Iterator[np.ndarray]:
        while True:
            song = _drawn(self.line_bounds, random)
            octave = random.choice([-12, 12]) if random.random() < OTHER_OCTAVE_SHARE else 0
            order = random.permutation(len(self.lines[song]))
            for count, line in enumerate(order if random.random() < CONTEXT_SHARE else order[:1]):
                ids = varied_line(self.leads[song], self.lines[song][line], random)
                if count:
                    ids[OPENER] = remi()["SEP_None"]
                yield np.where(remi().kinds[ids] == "Pitch", _moved("Pitch", ids, octave), ids)


def _drawn(bounds: np.ndarray, random: np.random.Generator) -> int:
    return int(np.searchsorted(bounds, random.random() * bounds[-1]))


def _enough(pieces: Iterator[np.ndarray], length: int) -> list[np.ndarray]:
    """The first pieces that together hold `length` tokens."""
    taken: list[np.ndarray] = []
    while length > 0:
        taken.append(next(pieces))
        length -= len(taken[-1])
    return taken


def _moved(kind: str, ids: np.ndarray, amount: int | np.integer) -> np.ndarray:
    span = remi().ids_of(kind)
    return np.minimum(np.maximum(ids + amount, span.start), span.stop - 1)


def _augmented(song: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The song in another key, a little louder or faster, sometimes without its chords."""
    tokenizer = remi()
    table = np.arange(len(tokenizer))
    shift = random.integers(-7, 7)
    for kind, move in (("Pitch", shift), ("Velocity", random.integers(-2, 3)), ("Tempo", random.integers(-1, 2))):
        ids = tokenizer.ids_of(kind)
        table[ids] = _moved(kind, table[ids], move)
    chords = table[tokenizer.ids_of("Chord")][:-1].reshape(-1, 12)
    chords[:] = np.roll(chords, -shift, axis=1)
    if random.random() < CHORDLESS_SHARE:
        song = song[tokenizer.kinds[song] != "Chord"]
    return np.append(table[song], tokenizer["EOS_None"])
