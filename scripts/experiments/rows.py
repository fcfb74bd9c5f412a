"""Every row of every table: how its model is tuned and how it decodes. Rows with one `Tuning` share the result."""

from dataclasses import dataclass, field
from typing import Any, Literal

from backbones.networks import BACKBONES
from baselines import BASELINES

from upmt_hf.generation.default import RULES
from upmt_hf.music.melody.finder import Track
from upmt_hf.options import EVENTS

SEGMENT_LENGTHS = (32, 64, 128, 256, 512)
PATTERN_LENGTHS = (4, 8, 16)


@dataclass(frozen=True)
class Tuning:
    """What is learned from a favorite: an adapter on the base, or all of a small `backbone`. See `Recipe`."""

    method: str = "default"
    events: tuple[str, ...] | None = None
    favorite_aware: bool = True
    segment_length: int | None = None
    backbone: str | None = None


@dataclass(frozen=True)
class Row:
    """One way to transfer.

    Attributes:
        name: In the tables, and of its folder of outputs.
        decoder: `pipeline` is the product, `paper` is `plan_paper`, `plan` is `plan_default`, and `baseline` is the
            one of the row's name.
        tuning: None where there is no fine-tuning.
        options: For the decoder.
        few: Run on a few favorites with one input each, as the paper does for Tables IV to VIII.
        model: What `plan` composes with: the favorite's adapter, the next favorite's, none, or random weights.
        track: The part of both songs that counts as the melody.
    """

    name: str
    decoder: Literal["none", "pipeline", "paper", "plan", "baseline"]
    tuning: Tuning | None = None
    options: dict[str, Any] = field(default_factory=dict)
    few: bool = False
    model: Literal["own", "other", "base", "untrained"] = "own"
    track: Track = None

    @property
    def pretrained(self) -> str | None:
        """The backbone or baseline that it starts from, in place of the base."""
        return self.name if self.decoder == "baseline" else self.tuning and self.tuning.backbone


def _without_steps(name: str, few: bool = True, **tuning: Any) -> Row:
    return Row(name, "paper", Tuning("paper", **tuning), {"event_learning": False}, few)


INPUT = Row("input", "none")
DEFAULT = Row("default", "pipeline", Tuning())

# In the order in which they run, so that a run that is cut off has the main tables.
PARTS: dict[str, list[Row]] = {
    "headline": [
        INPUT,
        DEFAULT,
        Row("instant", "pipeline", options={"instant": True}),
        Row("pitch-only", "pipeline", Tuning(events=("pitch",))),
        Row("favorite-key", "pipeline", Tuning(), {"key": "favorite", "strength": 1.0}),
        Row("paper", "pipeline", Tuning("paper")),
    ],
    "ablation": [
        DEFAULT,
        Row("no-adapter", "plan", model="base"),
        Row("other-adapter", "plan", Tuning(), model="other"),
        Row("untrained-base", "plan", model="untrained"),
        *(Row(f"no-{rule.replace(' ', '-')}", "plan", Tuning(), {"without": (rule,)}) for rule in RULES),
    ],
    "steps": [
        INPUT,
        _without_steps("plain-loss", few=False, favorite_aware=False),
        _without_steps("favorite-aware", few=False),
    ],
    "baselines": [Row(name, "baseline") for name in BASELINES],
    "tracks": [
        Row("input-busiest", "none", track="busiest"),
        Row("paper-busiest", "pipeline", Tuning("paper"), track="busiest"),
    ],
    "patterns": [
        Row(f"pattern-{length}", "pipeline", Tuning("paper"), {"pattern_length": length}, few=True)
        for length in PATTERN_LENGTHS
    ],
    "events": [INPUT, *(_without_steps(f"only-{event}", events=(event,)) for event in reversed(EVENTS))],
    "segments": [_without_steps(f"segments-{length}", segment_length=length) for length in SEGMENT_LENGTHS],
    "backbones": [INPUT, *(_without_steps(name, backbone=name) for name in BACKBONES)],
}
ROWS = {row.name: row for rows in PARTS.values() for row in rows}
