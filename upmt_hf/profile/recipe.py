"""How an adapter is tuned. A method is a preset of these settings."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from upmt_hf.errors import OptionError
from upmt_hf.model.adapter import Lora

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {
        "events": ("pitch",),
        "steps": None,
        "stop_loss": 0.1,
        "learning_rate": 2e-3,
        "lora": Lora(r=16, lora_alpha=32),
    },
}


class Recipe(BaseModel):
    """Everything that personalization needs beside the base and the favorites.

    Attributes:
        method: The preset that it started from.
        events: The events to transfer, whose classes the loss favors.
        alpha: Equation 3's weight for every class.
        favorite_aware: False for plain cross-entropy.
        seed: For the adapter's first weights and the order of the segments.
        segment_length: Tokens that one example predicts.
        batch_size: Segments in an optimizer step.
        learning_rate: At the start; it falls linearly to 0.
        steps: Optimizer steps, whatever the favorites' length. None trains for `epochs`.
        epochs: Passes over the favorites, if `steps` is None.
        stop_loss: Stop after an epoch whose loss, divided by the mean weight, is below this.
        lora: The adapter's shape.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    method: Literal["default", "paper"] = "default"
    events: tuple[Literal["pitch", "duration", "position"], ...] = Field(
        default=("pitch", "duration", "position"), min_length=1, max_length=3
    )
    alpha: float = Field(default=0.01, ge=0, le=1000)
    favorite_aware: bool = True
    seed: int = 0
    segment_length: int = Field(default=128, ge=1, le=4096)
    batch_size: int = Field(default=2, ge=1, le=64)
    learning_rate: float = Field(default=3e-3, gt=0, le=1)
    steps: int | None = Field(default=28, ge=1, le=2000)
    epochs: int = Field(default=200, ge=1, le=1000)
    stop_loss: float = Field(default=0, ge=0, le=100)
    lora: Lora = Lora()

    @field_validator("events", mode="before")
    @classmethod
    def _split(cls, events: Any) -> Any:
        return [name.strip() for name in events.split(",")] if isinstance(events, str) else events

    @classmethod
    def preset(cls, method: str = "default", **changes: Any) -> Self:
        """A method's settings, with the changes that are not None.

        Raises:
            OptionError: If a setting is unknown or out of range.
        """
        changes = {name: value for name, value in changes.items() if value is not None}
        try:
            return cls.model_validate({"method": method} | PRESETS.get(method, {}) | changes)
        except ValidationError as error:
            raise OptionError(first_problem(error)) from None


def first_problem(error: ValidationError) -> str:
    """One short line from a validation report."""
    problem = error.errors()[0]
    place = " ".join(".".join(map(str, problem["loc"])).split())[:80]
    return f"{place}: {problem['msg'].removeprefix('Value error, ')}".removeprefix(": ")
