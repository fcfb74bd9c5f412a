"""From songs to the model's inputs, and from its tokens back to MIDI."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from tokenizers.pre_tokenizers import WhitespaceSplit
from torch import Tensor
from transformers import BatchEncoding, PreTrainedTokenizerFast, ProcessorMixin

from upmt_hf.errors import SongError
from upmt_hf.formats.song import SongSource
from upmt_hf.model.remi import remi
from upmt_hf.music.analysis import Analysis, analyse
from upmt_hf.music.harmony.keys import implied_tonality
from upmt_hf.music.lead import Bars, Lead
from upmt_hf.music.notation import lead_to_midi
from upmt_hf.theory.chords import CHORD_NAMES, NO_CHORD
from upmt_hf.theory.chroma import Notes
from upmt_hf.theory.metre import STEPS
from upmt_hf.theory.timeline import Timeline

Tokenizable = SongSource | Analysis | Lead


class UPMTProcessor(ProcessorMixin):
    """Finds each song's melody and chords, and gives their REMI tokens.

    Args:
        tokenizer: The REMI vocabulary as a Hugging Face tokenizer, for padding and for naming tokens.
    """

    def __init__(self, tokenizer: PreTrainedTokenizerFast | None = None) -> None:
        super().__init__(_word_tokenizer() if tokenizer is None else tokenizer)

    def __call__(
        self,
        songs: Tokenizable | list[Tokenizable] | tuple[Tokenizable, ...],
        *,
        track: int | None = None,
        return_labels: bool = False,
        return_tensors: str | None = "pt",
        **kwargs: Any,
    ) -> BatchEncoding:
        """Tokenize a song or a list of songs: paths, bytes or file objects.

        Args:
            songs: One song makes a batch of one.
            track: The melody's part number, instead of the guess.
            return_labels: Add `labels`: the ids, with -100 wherever a token does not follow another of its song.
            return_tensors: "pt", "np", or None for lists.
            **kwargs: For the tokenizer, such as `padding`, `padding_side`, `truncation` and `max_length`.

        Returns:
            `input_ids` and `attention_mask`, both (songs, tokens).
        """
        leads = [_lead(song, track) for song in (songs if isinstance(songs, list | tuple) else [songs])]
        texts = [" ".join(remi().tokens[token] for token in remi().encode_lead(lead)) for lead in leads]
        batch = self.tokenizer(texts, **kwargs)
        if return_labels:
            unpredicted = (self.tokenizer.pad_token_id, self.tokenizer.bos_token_id)
            batch["labels"] = [[-100 if token in unpredicted else token for token in ids] for ids in batch["input_ids"]]
        return batch.convert_to_tensors(return_tensors)

    def pad(self, *args: Any, **kwargs: Any) -> BatchEncoding:
        """Pad tokenized songs, as the stock data collators do."""
        return self.tokenizer.pad(*args, **kwargs)

    def decode(self, token_ids: Tensor | np.ndarray | Sequence[int], **kwargs: Any) -> bytes:
        """The melody that (tokens,) ids spell, as a MIDI file."""
        return lead_to_midi(self.decode_lead(token_ids))

    def batch_decode(self, sequences: Tensor | np.ndarray | Sequence[Sequence[int]], **kwargs: Any) -> list[bytes]:
        """A MIDI file for each row of (songs, tokens) ids."""
        return [self.decode(ids) for ids in sequences]

    def decode_lead(self, token_ids: Tensor | np.ndarray | Sequence[int]) -> Lead:
        """The notes that ids spell. Sampled tokens may break the grammar: a note that does not move on is left out.

        Raises:
            SongError: If they spell no note.
        """
        now = {"Position": 0, "Duration": STEPS, "Velocity": 80, "Tempo": 120}
        chord, starts, metres = NO_CHORD, [0], [(4, 4)]
        notes: list[tuple[int, ...]] = []
        opened = False
        for token in token_ids:
            kind, value = remi().tokens[max(int(token), 0)].split("_")
            if kind == "Bar":
                if opened or notes:
                    starts.append(starts[-1] + 4 * STEPS * metres[-1][0] // metres[-1][1])
                    metres.append(metres[-1])
                opened, now["Position"] = True, 0
            elif kind == "TimeSig":
                count, unit = value.split("/")
                metres[-1] = (int(count), int(unit))
            elif kind == "Chord":
                chord = NO_CHORD if value == "None" else CHORD_NAMES.index(value)
            elif kind in now:
                now[kind] = int(value)
            elif kind == "Pitch" and (not notes or starts[-1] + now["Position"] > notes[-1][0]):
                onset = starts[-1] + now["Position"]
                notes.append((onset, now["Duration"], int(value), now["Velocity"], now["Tempo"], chord))
        if not notes:
            raise SongError("the tokens hold no note")
        onsets, durations, pitches, velocities, tempos, chords = np.array(notes).T
        durations[:-1] = np.minimum(durations[:-1], np.diff(onsets))
        harmony, bars = Timeline.of(onsets, chords), Bars(np.array(starts), np.array(metres))
        tonality = implied_tonality(Notes(onsets / STEPS, (onsets + durations) / STEPS, pitches), bars)
        return Lead(onsets, durations, pitches, velocities, tempos, onsets == onsets[0], harmony, tonality, bars)


def _lead(song: Tokenizable, track: int | None) -> Lead:
    if isinstance(song, Lead):
        return song
    return (song if isinstance(song, Analysis) else analyse(song, track=track)).lead


def _word_tokenizer() -> PreTrainedTokenizerFast:
    words = Tokenizer(WordLevel(remi().vocab))
    words.pre_tokenizer = WhitespaceSplit()
    special = {f"{name.lower()}_token": f"{name}_None" for name in ("PAD", "BOS", "EOS", "SEP")}
    return PreTrainedTokenizerFast(tokenizer_object=words, model_input_names=["input_ids", "attention_mask"], **special)
