"""A Draft as the model sees it, and the base of the processors that think in notes rather than tokens."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from transformers import LogitsProcessor

from upmt_hf.generation.draft import Draft
from upmt_hf.generation.template import Template
from upmt_hf.model.remi import remi
from upmt_hf.music.lead import Lead
from upmt_hf.music.structure.form import windows
from upmt_hf.theory.keys import key_shift

CONTEXT_NOTES = 6  # shown before an open note; the rest of a repeat or a quote is left out
NOTES_BETWEEN_REMINDERS = 64
PITCHES = np.arange(128)


class Prompt:
    """The tokens of a Draft in the favorite's key and register, and the way back to the song's own pitches.

    Args:
        draft: The melody.
        favorite: Gives the key and the register.
        reminder: A passage of the favorite that a model without an adapter is shown, again before it is forgotten.
    """

    def __init__(self, draft: Draft, favorite: Lead, reminder: Lead | None = None) -> None:
        self.draft, lead, tokenizer = draft, draft.lead, remi()
        shifts = key_shift(lead.keys, favorite.key)
        shifts += 12 * round((np.median(favorite.pitches) - np.median(lead.pitches + shifts)) / 12)
        moved = lead.transposed(shifts)
        is_open = np.isin(np.arange(len(lead) + CONTEXT_NOTES), draft.open)
        shown = np.flatnonzero(windows(is_open, CONTEXT_NOTES + 1).any(axis=1) | (np.arange(len(lead)) == 0))

        pieces, own = [], []
        for section in np.array_split(shown, -(-len(shown) // NOTES_BETWEEN_REMINDERS) if reminder else 1):
            ids = tokenizer.encode_lead(moved[section])
            if reminder:
                ids[0] = tokenizer["SEP_None"]
                pieces.append(tokenizer.encode_lead(reminder))
                own.append(np.zeros(len(pieces[-1]), bool))
            pieces.append(ids)
            own.append(tokenizer.kinds[ids] == "Pitch")
        ids, places = np.concatenate(pieces), np.zeros(len(lead), int)
        places[shown] = np.flatnonzero(np.concatenate(own))

        self.leaders = np.where(draft.settled, 0, places[draft.roots])
        leaders = np.zeros(len(ids), int)
        leaders[places[shown]] = self.leaders[shown]
        self.template = Template(ids, leaders)
        self.note_at = dict(zip(places[draft.open].tolist(), draft.open.tolist(), strict=True))
        self._offsets = lead.pitches - ids[self.leaders]

    def pitches(self, ids: np.ndarray, notes: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The pitches, in the song's key, that each row of `ids` gives to some notes that it has decided."""
        return ids[:, self.leaders[notes]] + self._offsets[notes]

    def decode(self, ids: np.ndarray) -> Lead:
        """The melody that one finished row of ids gives."""
        return replace(self.draft.lead, pitches=self.pitches(ids[None])[0].clip(0, 127))

    def trials(self, ids: np.ndarray, note: int, notes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pitches of `notes` if the open `note` took pitch 0, and which of them rise with it."""
        rising = self.leaders[notes] == ids.shape[1]
        known = ids[:, np.where(rising, 0, self.leaders[notes])] + self._offsets[notes]
        return np.where(rising, self._offsets[notes] - self._offsets[note], known), rising

    def completed_by(self, groups: np.ndarray) -> dict[int, np.ndarray]:
        """For each open note, the rows of (groups, notes) whose last undecided pitch it decides."""
        last = self.leaders[groups].max(axis=1)
        order = np.argsort(last, kind="stable")
        places, starts = np.unique(last[order], return_index=True)
        rows = zip(places.tolist(), np.split(order, starts)[1:], strict=True)
        return {self.note_at[place]: chosen for place, chosen in rows if place}

    def by_token(self, note: int, by_pitch: np.ndarray) -> np.ndarray:
        """Scores for a note by the song's pitch, reordered for the 128 Pitch tokens."""
        return by_pitch.take(PITCHES + (remi().ids_of("Pitch").start + self._offsets[note]), axis=-1, mode="clip")


class NoteProcessor(LogitsProcessor):
    """Adds a score to each pitch of an open note. It keeps no state between calls, so beams may reorder freely."""

    def __init__(self, prompt: Prompt) -> None:
        self.prompt = prompt

    def score(self, note: int, ids: np.ndarray) -> np.ndarray | None:
        """Scores in nats by pitch in the song's key, (128,) or (rows, 128); None for no opinion."""
        raise NotImplementedError

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        """Add `score` to the Pitch tokens if an open note comes next."""
        note = self.prompt.note_at.get(input_ids.shape[1])
        if note is None or (bonus := self.score(note, input_ids.numpy(force=True))) is None:
            return scores
        added = np.zeros(scores.shape, np.float32)
        added[:, remi().ids_of("Pitch")] = self.prompt.by_token(note, bonus)
        return scores + torch.from_numpy(added).to(scores.device)
