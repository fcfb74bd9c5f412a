import ast
import re
import sys
import tomllib
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from upmt_hf import demo

ROOT = Path(__file__).parents[1]


def test_the_wheel_carries_every_file_of_the_package(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    names = set(zipfile.ZipFile(wheel).namelist())
    files = [path for path in (ROOT / "upmt_hf").rglob("*") if path.is_file() and path.suffix != ".pyc"]
    assert {path.relative_to(ROOT).as_posix() for path in files} <= names
    assert {"upmt_hf/py.typed", "upmt_hf/model/base/model.safetensors", demo.SONG.relative_to(ROOT).as_posix()} <= names
    assert any(name.endswith("licenses/upmt_hf/CREDITS.md") for name in names)
    assert Path(wheel).stat().st_size < 20e6


def test_every_imported_library_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for path in (ROOT / "upmt_hf").rglob("*.py"):
        extra = project["optional-dependencies"]["app"] if path.is_relative_to(ROOT / "upmt_hf/app") else []
        declared = {re.match(r"[\w-]+", each)[0].replace("-", "_") for each in project["dependencies"] + extra}
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
        assert {name.split(".")[0] for name in modules} <= {*declared, *sys.stdlib_module_names, "upmt_hf"}, path
