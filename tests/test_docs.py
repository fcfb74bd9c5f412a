"""Runs the examples in the docs, in order."""

import re
import runpy
import shlex
import shutil
import sys
import warnings
from pathlib import Path

import pytest

from tests.launching import accelerate_launch
from upmt_hf import demo

ROOT = Path(__file__).parents[1]


@pytest.fixture
def follow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(demo.SONG, "song.mid")
    shutil.copy(demo.FAVORITE, "favorite.mid")
    Path("songs").mkdir()
    for path in list(demo.SONGS.values())[:3]:
        shutil.copy(path, "songs")

    def command(line):
        """Only a launch of several processes leaves this one, which spares the others their imports."""
        match shlex.split(line):
            case ["accelerate", "launch", "--multi_gpu", "--num_processes", "2", *arguments]:
                return accelerate_launch(*arguments)
            case ["accelerate", "launch", "-m", module, *arguments]:
                script = ROOT / f"{module.replace('.', '/')}.py"
            case ["upmt", *arguments]:
                script = ROOT / "upmt_hf/cli/__main__.py"
            case ["python", name, *arguments]:
                script = ROOT / name
            case _:
                pytest.fail(f"cannot run: {line}")
        monkeypatch.setattr(sys, "argv", ["", *arguments])
        try:
            with warnings.catch_warnings():
                return runpy.run_path(str(script), run_name="__main__")
        except SystemExit as stop:
            assert not stop.code, line

    def follow(page):
        names = {}
        for language, code in re.findall(
            r"^```(python|bash)\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S
        ):
            if language == "python":
                exec(compile(code, page, "exec"), names)
            else:
                for line in code.replace("\\\n", "").splitlines():
                    command(line)

    return follow


def test_hugging_face(follow, hub):
    follow("docs/hugging-face.md")
    assert {name: repo.private for name, repo in hub.repos.items()} == dict.fromkeys(
        ["user/my-taste", "user/upmt-base", "user/upmt"], True
    )
    space = hub.repos["user/upmt"]
    assert space.kind == "space"
    assert {"app.py", "README.md", "requirements.txt", "upmt_hf/model/base/model.safetensors"} <= set(space.files)
    assert not [name for name in space.files if name.endswith(".pyc")]


def test_usage(follow):
    follow("docs/usage.md")
    assert Path("out.mid").read_bytes() != Path("song.mid").read_bytes()


def test_training(follow):
    follow("docs/training.md")
    assert {path.name for path in Path("catalogue").iterdir()} == {path.name for path in Path("songs").iterdir()}
    assert Path("mixed/checkpoint-2").is_dir()


@pytest.mark.parametrize("page", ["editing", "output", "scores"])
def test_the_other_pages_write_or_print_something(follow, capsys, page):
    before = set(Path().iterdir())
    follow(f"docs/{page}.md")
    assert set(Path().iterdir()) > before or capsys.readouterr().out
