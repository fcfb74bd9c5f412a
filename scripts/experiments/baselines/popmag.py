"""PopMAG (Ren, He, Tan, Qin, Zhao and Liu, 2020), turned round to write the melody's pitches over the accompaniment."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from itertools import groupby

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import Cache, DynamicCache, get_linear_schedule_with_warmup

from baselines.baseline import Baseline
from baselines.notes import notes_of
from upmt_hf.editing.rewrite import rewrite
from upmt_hf.model.configuration_upmt import UPMTConfig
from upmt_hf.model.modeling_upmt import UPMTModel
from upmt_hf.music.analysis import Analysis
from upmt_hf.theory.chords import CHORD_NAMES, NO_CHORD, moved

PRETRAINING_STEPS, TUNING_STEPS, BATCH = 1200, 60, 8
LEARNING_RATE = 3e-3
WIDTH, HEADS, MEMORY = 96, 3, 128
EXCERPT = 4  # bars in a training example
TRANSPOSITIONS = range(-5, 7)

# MuMIDI. A step is a symbol, a note's velocity and duration, and the step's position and bar.
CLASSES = 32  # of velocities and of durations, from 1; a step that is no note has 0
POSITIONS = 64  # thirty-second notes in the longest bar
PAD, BAR, TRACK, POSITION = 0, 1, 2, 4
CHORD = POSITION + POSITIONS
PITCH = CHORD + len(CHORD_NAMES)
SIZES = (PITCH + 128, CLASSES + 1, CLASSES + 1, POSITIONS)


def mumidi(notes: np.ndarray, bars: range, is_melody: bool) -> Tensor:
    """The steps of the melody or the accompaniment in some bars: (steps, 5). The last column is the bar."""
    notes, steps, chord = notes[notes["is_melody"] == is_melody], [], NO_CHORD
    for bar in bars:
        steps.append((BAR, 0, 0, 0, bar))
        own = notes[notes["bar"] == bar][["position", "chord", "pitch", "velocity", "length"]].tolist()
        for (position, now), together in groupby(own, key=lambda note: note[:2]):
            place = (min(position, POSITIONS - 1), bar)
            steps.append((POSITION + place[0], 0, 0, *place))
            if now not in (chord, NO_CHORD):
                steps.append((CHORD + (chord := now), 0, 0, *place))
            steps.append((TRACK + is_melody, 0, 0, *place))
            for *_, pitch, velocity, length in together:
                steps.append((PITCH + pitch, 1 + velocity * CLASSES // 128, min(length, CLASSES), *place))
    return torch.tensor(steps)


def _transformer_xl(layers: int) -> UPMTModel:
    sizes = {"hidden_size": WIDTH, "intermediate_size": 3 * WIDTH, "num_attention_heads": HEADS, "position_size": 16}
    return UPMTModel(UPMTConfig(**sizes, vocab_size=3, num_hidden_layers=layers, sliding_window=MEMORY, dropout=0.0))


class PopMAG(Baseline):
    """A recurrent encoder reads the accompaniment. Halfway up, the decoder attends to the same bar of it."""

    def __init__(self, effort: float = 1.0) -> None:
        super().__init__(effort)
        self.embeddings = nn.ModuleList(nn.Embedding(size, WIDTH) for size in (*SIZES, EXCERPT))
        self.encoder, self.lower, self.upper = _transformer_xl(2), _transformer_xl(1), _transformer_xl(2)
        self.across = nn.MultiheadAttention(WIDTH, HEADS, batch_first=True)
        self.heads = nn.ModuleList(nn.Linear(WIDTH, size) for size in SIZES[:3])

    def pretrain(self, songs: list[np.ndarray]) -> None:
        self._learn(songs, PRETRAINING_STEPS, TRANSPOSITIONS)

    def toward(self, favorite: Analysis) -> Callable[[Analysis], Analysis]:
        tuned = deepcopy(self)
        tuned._learn([notes_of(favorite)], TUNING_STEPS, range(1))
        return tuned._transfer

    def _embedded(self, steps: Tensor) -> Tensor:
        *columns, bars = steps.unbind(-1)
        return sum(embed(column) for embed, column in zip(self.embeddings, (*columns, bars % EXCERPT), strict=True)) / 2

    def _encoded(self, backing: Tensor) -> Tensor:
        return self.encoder(inputs_embeds=self._embedded(backing)).last_hidden_state

    def _decoded(self, melody: Tensor, backing: Tensor, encoded: Tensor, caches: list[Cache | None]) -> Tensor:
        """The state after each step of the melody: (batch, steps, WIDTH)."""
        hidden = self.lower(inputs_embeds=self._embedded(melody), cache=caches[0]).last_hidden_state
        unseen = (melody[:, :, None, -1] != backing[:, None, :, -1]) | (backing[:, None, :, 0] == PAD)
        unseen &= melody[:, :, None, 0] != PAD  # padding must attend to something
        heard, _ = self.across(
            hidden, encoded, encoded, attn_mask=unseen.repeat_interleave(HEADS, 0), need_weights=False
        )
        return self.upper(inputs_embeds=hidden + heard, cache=caches[1]).last_hidden_state

    def _learn(self, songs: list[np.ndarray], steps: int, transpositions: range) -> None:
        optimizer = torch.optim.AdamW(self.parameters(), LEARNING_RATE, betas=(0.9, 0.98), fused=True)
        count = len(self.steps(steps))
        schedule = get_linear_schedule_with_warmup(optimizer, count // 20, count)
        random = np.random.default_rng(int(torch.randint(2**31, ())))
        for _ in range(count):
            examples = [
                _excerpt(songs[song], transpositions, random) for song in random.integers(len(songs), size=BATCH)
            ]
            melody, backing = (pad_sequence(list(side), batch_first=True) for side in zip(*examples, strict=True))
            hidden = self._decoded(melody[:, :-1], backing, self._encoded(backing), [None, None])
            losses = [
                functional.cross_entropy(head(hidden).mT, melody[:, 1:, column], ignore_index=PAD)
                for column, head in enumerate(self.heads)
            ]
            optimizer.zero_grad()
            torch.stack(losses).sum().backward()
            nn.utils.clip_grad_norm_(self.parameters(), 1.0)
            optimizer.step()
            schedule.step()

    @torch.no_grad()
    def _transfer(self, source: Analysis) -> Analysis:
        """Event selection: each pitch is sampled, and every other part of every step is the input's."""
        notes = notes_of(source)
        bars = range(notes["bar"].max() + 1)
        melody, backing = (mumidi(notes, bars, is_melody)[None] for is_melody in (True, False))
        encoded, fed = self._encoded(backing), 0
        caches: list[Cache | None] = [DynamicCache(config=half.config) for half in (self.lower, self.upper)]
        places = (melody[0, :, 0] >= PITCH).nonzero()[:, 0]
        for place in places.tolist():
            near = torch.isin(backing[0, :, -1], melody[0, fed:place, -1])
            state = self._decoded(melody[:, fed:place], backing[:, near], encoded[:, near], caches)[0, -1]
            melody[0, place, 0] = PITCH + self.heads[0](state)[PITCH:].softmax(0).multinomial(1)[0]
            fed = place
        return rewrite(source, replace(source.lead, pitches=melody[0, places, 0].numpy() - PITCH))


def _excerpt(notes: np.ndarray, transpositions: range, random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """The melody and the accompaniment of a few bars around a random melody note."""
    first = max(random.choice(notes["bar"][notes["is_melody"] == 1]) - random.integers(EXCERPT), 0)
    bars, shift = range(first, first + EXCERPT), random.choice(transpositions)
    notes = notes[np.isin(notes["bar"], bars)]
    notes["pitch"], notes["chord"] = (notes["pitch"] + shift).clip(0, 127), moved(notes["chord"], shift)
    return mumidi(notes, bars, True), mumidi(notes, bars, False)
