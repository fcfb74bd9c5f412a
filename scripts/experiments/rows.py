"""Every row of every table: how its model is tuned and how it decodes. Rows with one `Tuning` share the result."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from backbones import BACKBONES

from upmt_hf.generation.default import RULES
from upmt_hf.options import DEFAULT_STRENGTH, EVENTS

SEGMENT_LENGTHS = (32, 64, 128, 256, 512)
STRENGTHS = (0.3, 0.5, DEFAULT_STRENGTH, 0.85, 1.0)


@dataclass(frozen=True)
class Tuning:
    """What is learned from a favorite: an adapter on the base, or all of a small `backbone`. See `Recipe`."""

    method: str = "default"
    events: tuple[str, ...] = ("pitch",)
    favorite_aware: bool = True
    segment_length: int | None = None
    backbone: str | None = None


@dataclass(frozen=True)
class Row:
    """One way to transfer.

    Attributes:
        name: In the tables, and of its folder of outputs.
        decoder: `pipeline` is the product, `paper` is `plan_paper`, `search` is `plan_default`, and `rules`
            is that without a model.
        tuning: None where there is no fine-tuning.
        options: For the decoder.
        few: Run on a few favorites with one input each, as the paper does for Tables IV to VIII.
    """

    name: str
    decoder: Literal["none", "pipeline", "paper", "search", "rules"]
    tuning: Tuning | None = None
    options: dict[str, Any] = field(default_factory=dict)
    few: bool = False


def _without_steps(name: str, few: bool = True, **tuning: Any) -> Row:
    return Row(name, "paper", Tuning("paper", **tuning), {"event_learning": False}, few)


def at_strength(row: Row, strength: float) -> Row:
    """The same row at another strength."""
    if strength == DEFAULT_STRENGTH:
        return row
    return replace(row, name=f"{row.name}-at-{strength}", options={"strength": strength})


INPUT = Row("input", "none")
DEFAULT = Row("default", "pipeline", Tuning())
NO_MODEL = Row("no-model", "rules")

# In the order in which they run, so that a run that is cut off has the main tables.
PARTS: dict[str, list[Row]] = {
    "headline": [
        INPUT,
        DEFAULT,
        Row("instant", "pipeline", options={"instant": True}),
        Row("rhythm", "pipeline", Tuning(events=EVENTS)),
        Row("favorite-key", "pipeline", Tuning(), {"key": "favorite", "strength": 1.0}),
        Row("paper", "pipeline", Tuning("paper")),
    ],
    "steps": [
        INPUT,
        _without_steps("plain-loss", few=False, favorite_aware=False),
        _without_steps("favorite-aware", few=False),
    ],
    "model": [
        *(at_strength(DEFAULT, strength) for strength in STRENGTHS[1:]),
        *(at_strength(NO_MODEL, strength) for strength in STRENGTHS),
    ],
    "events": [INPUT, *(_without_steps(f"only-{event}", events=(event,)) for event in reversed(EVENTS))],
    "segments": [_without_steps(f"segments-{length}", segment_length=length) for length in SEGMENT_LENGTHS],
    "ablation": [
        DEFAULT,
        Row("no-adapter", "search"),
        NO_MODEL,
        *(Row(f"no-{rule.replace(' ', '-')}", "search", Tuning(), {"without": (rule,)}) for rule in RULES),
    ],
    "backbones": [INPUT, *(_without_steps(name, backbone=name) for name in BACKBONES)],
}
ROWS = {row.name: row for rows in PARTS.values() for row in rows}
