"""Publish the base with its card, or the Space, to the Hugging Face Hub. Both are private unless --public is given."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from upmt_hf import hub
from upmt_hf.errors import ModelError, UPMTError
from upmt_hf.model.loading import BASE_MODEL, CONFIG, WEIGHTS, load_base

ROOT = Path(__file__).resolve().parents[1]
# Named one by one: a training run also leaves checkpoints, and a pickle that records local paths.
BASE_FILES = (
    CONFIG,
    WEIGHTS,
    "generation_config.json",
    "processor_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
)

app = typer.Typer(help=__doc__, add_completion=False)
Public = Annotated[bool, typer.Option("--public", help="Let everyone see it.")]


@app.command()
def base(
    hub_id: str, model: Path = Path(BASE_MODEL), card: Path = ROOT / "hub_cards/base.md", public: Public = False
) -> None:
    """Upload a base, its processor and its card."""
    load_base(model)
    files: dict[str, bytes | None] = {name: (model / name).read_bytes() for name in BASE_FILES}
    files["README.md"] = card.read_bytes()
    print(hub.push(hub_id, files, private=not public, token=None, message="Upload base", error=ModelError))


@app.command()
def space(hub_id: str, public: Public = False) -> None:
    """Upload the files of spaces/ as a Gradio Space."""
    paths = [path for path in sorted((ROOT / "spaces").iterdir()) if path.is_file() and not path.name.startswith(".")]
    files: dict[str, bytes | None] = {path.name: path.read_bytes() for path in paths}
    print(hub.push(hub_id, files, private=not public, token=None, message="Upload Space", error=UPMTError, space=True))


if __name__ == "__main__":
    try:
        app()
    except (UPMTError, OSError) as error:
        sys.exit(f"error: {error}")
