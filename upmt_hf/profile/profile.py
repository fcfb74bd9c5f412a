"""A Profile: one listener's taste, saved as a plain peft adapter beside a JSON file of the favorites' melodies."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from string import Template
from typing import Self

import numpy as np
import safetensors.torch
from pydantic import ValidationError
from safetensors import SafetensorError

from upmt_hf import hub
from upmt_hf.errors import ProfileError, cause_of
from upmt_hf.formats.song import MAX_NOTES
from upmt_hf.model.adapter import Adapter
from upmt_hf.model.loading import Identity
from upmt_hf.music.lead import Lead
from upmt_hf.profile.folder import draft_path, write_together
from upmt_hf.profile.format import FORMAT, MAX_FAVORITES, StoredAdapter, StoredLead, StoredProfile
from upmt_hf.profile.recipe import Recipe, first_problem
from upmt_hf.theory.keys import key_shift, playable

__all__ = ["Profile", "Recipe"]

PROFILE, WEIGHTS, CONFIG, CARD = "upmt_profile.json", "adapter_model.safetensors", "adapter_config.json", "README.md"
MAX_BYTES = {PROFILE: 8 * 2**20, WEIGHTS: 256 * 2**20}


@dataclass(frozen=True, eq=False)
class Profile:
    """One listener's taste.

    Attributes:
        favorites: Each favorite's melody, in its own key.
        recipe: How the adapter was tuned, and how another would be on a different base.
        adapter: None in instant mode.
        losses: Each epoch's training loss divided by the mean weight, in nats.
        titles: What to call each favorite. They are never saved, as a file name can name a person.
        paths: The favorites' files, which no output may replace. They are never saved either.
    """

    favorites: list[Lead] = field(repr=False)
    recipe: Recipe = field(default_factory=Recipe)
    adapter: Adapter | None = field(default=None, repr=False)
    losses: tuple[float, ...] = field(default=(), repr=False)
    titles: tuple[str, ...] = ()
    paths: tuple[Path | None, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if not 1 <= len(self.favorites) <= MAX_FAVORITES or sum(map(len, self.favorites)) > MAX_NOTES:
            raise ProfileError(f"a profile holds 1 to {MAX_FAVORITES} favorites, of {MAX_NOTES:,} notes at most in all")

    @cached_property
    def tunes(self) -> list[Lead]:
        """The favorites as the model learns them: all in the first one's key, and by octaves in its register."""
        first, *others = self.favorites
        return [first, *(_moved_to(lead, first) for lead in others)]

    @classmethod
    def from_pretrained(
        cls, name_or_path: str | os.PathLike[str], *, revision: str | None = None, token: hub.Token = None
    ) -> Self:
        """Load a folder or a Hub id. Only JSON and safetensors are read.

        Raises:
            ProfileError: If there is none, it is damaged, or a newer release made it.
        """
        folder = hub.fetch(name_or_path, [PROFILE, WEIGHTS], revision, token, ProfileError).folder
        try:
            stored = _parsed(_read(folder / PROFILE, PROFILE))
            adapter = _adapter(folder, stored.adapter, stored.recipe) if stored.adapter else None
            return cls([lead.lead() for lead in stored.favorites], stored.recipe, adapter, tuple(stored.losses))
        except ProfileError as error:
            raise ProfileError(f"{name_or_path}: {error}") from None

    def save_pretrained(self, save_directory: str | os.PathLike[str]) -> None:
        """Write the profile's files into a folder. An earlier profile there is replaced, and nothing else is.

        Raises:
            ProfileError: If the folder cannot be written, or holds another model or README.
        """
        files, folder = self._files(), Path(save_directory).expanduser()
        try:
            taken = [name for name in (*files, "config.json") if os.path.lexists(folder / name)]
            if taken and PROFILE not in taken:
                raise ProfileError(f"{folder}: this folder has a {taken[0]} and is not a profile; choose another")
            write_together(folder, files)
        except OSError as error:
            cause = "not a folder" if isinstance(error, FileExistsError) else cause_of(error)
            raise ProfileError(f"{folder}: {cause}") from error

    def push_to_hub(
        self,
        repo_id: str,
        *,
        private: bool | None = True,
        token: hub.Token = None,
        revision: str | None = None,
        commit_message: str = "Upload profile",
    ) -> hub.Pushed:
        """Upload the profile, which contains the favorites' tunes, and return its address.

        Raises:
            ProfileError: If the Hub refuses, or the repository holds other work, or it is public and `private` is
                not False.
        """
        return hub.push(
            repo_id,
            self._files(),
            mark=PROFILE,
            private=private is not False,
            token=token,
            message=commit_message,
            error=ProfileError,
            revision=revision,
        )

    def _files(self) -> dict[str, bytes | None]:
        """All that is ever saved or uploaded; None for a file that must not be there. The JSON comes first."""
        files: dict[str, bytes | None] = {CARD: self._card().encode(), CONFIG: None, WEIGHTS: None}
        adapter = None
        if self.adapter:
            files[WEIGHTS] = weights = safetensors.torch.save(self.adapter.tensors, {"format": "pt"})
            config = self.adapter.config.to_dict() | {"base_model_name_or_path": self.adapter.base.name}
            files[CONFIG] = json.dumps(config, indent=2, sort_keys=True, default=sorted).encode()
            adapter = {"checksum": hashlib.sha256(weights).hexdigest(), "base": asdict(self.adapter.base)}
        favorites = [StoredLead.fields_of(lead) for lead in self.favorites]
        fields = {"recipe": self.recipe, "adapter": adapter, "losses": self.losses, "favorites": favorites}
        try:
            stored = StoredProfile.model_validate({"format": FORMAT} | fields)
        except ValidationError as error:
            raise ProfileError(f"the profile cannot be saved: {first_problem(error)}") from None
        return {PROFILE: stored.model_dump_json().encode(), **files}

    def _card(self) -> str:
        base = self.adapter.base if self.adapter else None
        tuned_on = f"the base whose weights have the checksum `{base.checksum[:16]}`" if base else "nothing (instant)"
        return Template(Path(__file__).with_name("card.md").read_text("utf-8")).substitute(
            base_model=json.dumps([base.hub_id] if base and base.hub_id else []),
            tuned_on=f"`{base.hub_id}` at `{base.revision}`" if base and base.hub_id else tuned_on,
            favorites=len(self.favorites),
            notes=sum(map(len, self.favorites)),
            method=self.recipe.method,
            events=", ".join(self.recipe.events),
        )


def _moved_to(lead: Lead, target: Lead) -> Lead:
    shift = int(key_shift(lead.key, target.key))
    shift += 12 * round((np.median(target.pitches) - np.median(lead.pitches) - shift) / 12)
    return lead.transposed(playable(lead.pitches + shift) - lead.pitches)


def _read(path: Path, name: str) -> bytes:
    try:
        if not path.is_file():
            raise ProfileError(f"{'not a' if name == PROFILE else 'a damaged'} profile, as it has no {name}")
        if path.stat().st_size > MAX_BYTES[name]:
            raise ProfileError(f"{name} is larger than the limit of {MAX_BYTES[name] // 2**20} MB")
        return path.read_bytes()
    except OSError as error:
        raise ProfileError(f"{name}: {cause_of(error)}") from error


def _parsed(data: bytes) -> StoredProfile:
    try:
        return StoredProfile.model_validate_json(data)
    except ValidationError as error:
        for problem in error.errors():
            if problem["loc"] == ("format",) and isinstance(problem["input"], int) and problem["input"] > FORMAT:
                raise ProfileError("the profile has a newer format than this release reads; upgrade upmt-hf") from None
        raise ProfileError(f"the profile is damaged ({first_problem(error)})") from None


def _weights(folder: Path, checksum: str) -> bytes:
    """A save that was killed after it replaced the JSON has left the weights under their draft's name."""
    with suppress(ProfileError):
        if hashlib.sha256(data := _read(draft_path(folder, checksum), WEIGHTS)).hexdigest() == checksum:
            return data
    data = _read(folder / WEIGHTS, WEIGHTS)
    if hashlib.sha256(data).hexdigest() != checksum:
        raise ProfileError(f"the profile is damaged ({WEIGHTS} is not the file that was saved with it)")
    return data


def _adapter(folder: Path, stored: StoredAdapter, recipe: Recipe) -> Adapter:
    data = _weights(folder, stored.checksum)
    try:
        tensors = safetensors.torch.load(data)
    except (SafetensorError, KeyError, ValueError, RuntimeError):
        raise ProfileError(f"the profile is damaged ({WEIGHTS} cannot be read)") from None
    if not all(tensor.is_floating_point() and tensor.float().isfinite().all() for tensor in tensors.values()):
        raise ProfileError("the profile is damaged (its adapter's weights are not finite numbers)")
    return Adapter(recipe.lora, tensors, Identity(**stored.base.model_dump()))
