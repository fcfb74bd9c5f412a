import tomllib
from pathlib import Path

from huggingface_hub import SpaceCard
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]


def test_the_space_installs_what_the_package_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    listed = (ROOT / "spaces/requirements.txt").read_text().splitlines()
    gradio, *web = project["optional-dependencies"]["app"]
    assert [line for line in listed if not line.startswith(("#", "-"))] == project["dependencies"] + web
    card = SpaceCard.load(ROOT / "spaces/README.md").data
    assert card.sdk_version in Requirement(gradio).specifier
    assert (ROOT / "spaces" / card.app_file).is_file()
