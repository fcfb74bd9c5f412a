"""The JSON file of a profile. Profiles come from strangers, so every number in it is checked."""

from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationInfo, field_validator

from upmt_hf.formats.song import MAX_NOTES
from upmt_hf.profile.leads import FormatOneLead, Record, StoredLead
from upmt_hf.profile.recipe import Recipe

__all__ = ["FORMAT", "MAX_FAVORITES", "StoredAdapter", "StoredLead", "StoredProfile"]

FORMAT: Literal[2] = 2
MAX_FAVORITES = 500

Checksum = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
_FORMAT_ONE_LEADS = TypeAdapter(Annotated[list[FormatOneLead], Field(max_length=MAX_FAVORITES)])


class StoredBase(Record):
    """The `Identity` of a base."""

    checksum: Checksum
    hub_id: str | None = Field(pattern=r"^[A-Za-z0-9_./-]{1,200}$")
    revision: str | None = Field(pattern=r"^[0-9a-f]{1,64}$")


class StoredAdapter(Record):
    """The SHA-256 of the adapter's file, and the base that it was tuned on."""

    checksum: Checksum
    base: StoredBase


class StoredProfile(Record):
    """The whole file. Format 1 differs only in its favorites, which are migrated as they are read."""

    format: Literal[1, 2]
    recipe: Recipe
    adapter: StoredAdapter | None
    losses: list[float]
    favorites: list[StoredLead] = Field(min_length=1, max_length=MAX_FAVORITES)

    @field_validator("favorites", mode="before")
    @classmethod
    def _migrated(cls, favorites: Any, info: ValidationInfo) -> Any:
        if info.data.get("format") != 1:
            return favorites
        old = _FORMAT_ONE_LEADS.validate_python(favorites)
        if sum(len(each.onsets) for each in old) > MAX_NOTES:
            raise ValueError(f"they have more than the limit of {MAX_NOTES:,} notes")
        return [StoredLead.fields_of(each.lead()) for each in old]
