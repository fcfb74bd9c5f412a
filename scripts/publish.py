"""Publish the base with its card, or the Space, to the Hugging Face Hub. Both are private unless --public is given."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from upmt_hf import hub
from upmt_hf.errors import UPMTError
from upmt_hf.model.loading import BASE_MODEL, load_base
from upmt_hf.model.saving import push_base

ROOT = Path(__file__).resolve().parents[1]
CARD = ROOT / "hub_cards/base.md"

app = typer.Typer(help=__doc__, add_completion=False)
Public = Annotated[bool, typer.Option("--public", help="Let everyone see it.")]


@app.command()
def base(hub_id: str, model: Path = Path(BASE_MODEL), card: Path = CARD, public: Public = False) -> None:
    """Upload a base, its code, its processor and its card."""
    print(push_base(load_base(model).model, hub_id, card=card.read_bytes(), private=not public))


@app.command()
def space(hub_id: str, public: Public = False) -> None:
    """Upload spaces/ as a Gradio Space, with the package beside its app.py."""
    files = {
        **_contents(ROOT / "spaces", inside=""),
        **_contents(ROOT / "upmt_hf", inside="upmt_hf/"),
        "LICENSE": (ROOT / "LICENSE").read_bytes(),
        "upmt_hf/model/base/README.md": CARD.read_bytes(),
    }
    mark, message = "upmt_hf/__init__.py", "Upload Space"
    print(
        hub.push(hub_id, files, mark=mark, private=not public, token=None, message=message, error=UPMTError, space=True)
    )


def _contents(folder: Path, inside: str) -> dict[str, bytes]:
    """A folder's files by their names in the repository, without caches and hidden files."""
    paths = {path.relative_to(folder): path for path in sorted(folder.rglob("*")) if path.is_file()}
    return {
        inside + name.as_posix(): path.read_bytes()
        for name, path in paths.items()
        if not any(part.startswith(".") or part == "__pycache__" for part in name.parts)
    }


if __name__ == "__main__":
    try:
        app()
    except (UPMTError, OSError) as error:
        sys.exit(f"error: {error}")
