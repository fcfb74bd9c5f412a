"""The set-up script, with real pip against package indexes on the loopback interface."""

import os
import socket
import subprocess
import sys
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

SETUP = Path(__file__).parents[2] / "scripts" / "setup.sh"
TORCH = SETUP.read_text().split("tested_torch=")[1].split()[0]


def publish(index, version):
    (index / "torch").mkdir(parents=True)
    with zipfile.ZipFile(index / "torch" / f"torch-{version}-py3-none-any.whl", "w") as wheel:
        info = f"torch-{version}.dist-info"
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")


@pytest.fixture
def indexes(tmp_path):
    """The addresses of an index like PyPI, of one like PyTorch's for CPUs, and of one that refuses connections."""
    publish(tmp_path / "usual", TORCH)
    publish(tmp_path / "cpu", f"{TORCH}+cpu")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, socket.socket() as deaf:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        deaf.bind(("127.0.0.1", 0))
        ports = {"usual": server.server_port, "cpu": server.server_port, "down": deaf.getsockname()[1]}
        yield {name: f"http://127.0.0.1:{port}/{name}" for name, port in ports.items()}
        server.shutdown()


@pytest.fixture
def bash(tmp_path, indexes):
    """Runs lines after the script's own, with pip installing into a folder. Gives its output and torch's version."""

    def run(lines, *, usual="usual", cpu="cpu", system="Linux x86_64", has_gpu=False):
        (tmp_path / "bin").mkdir(exist_ok=True)
        (tmp_path / "bin" / "python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
        (tmp_path / "bin" / "python").chmod(0o755)
        kernel, machine = system.split()
        script = f"""set -euo pipefail; source "{SETUP}"; venv="{tmp_path}"; log=$venv/log
            uname() {{ if [[ $1 == -m ]]; then echo {machine}; else echo {kernel}; fi; }}
            nvidia-smi() {{ {str(has_gpu).lower()}; }}
            {lines}"""
        environment = {"PATH": os.environ["PATH"], "UPMT_TORCH_INDEX": indexes[cpu], "PIP_INDEX_URL": indexes[usual]}
        environment |= {"PIP_CONFIG_FILE": os.devnull, "PIP_TARGET": str(tmp_path / "site"), "PIP_NO_CACHE_DIR": "1"}
        done = subprocess.run(["bash", "-c", script], env=environment | {"PIP_RETRIES": "1"}, capture_output=True)
        versions = [path.stem.removeprefix("torch-") for path in tmp_path.glob("site/torch-*.dist-info")]
        return (done.stdout + done.stderr).decode(), versions

    return run


def test_without_a_gpu_the_cpu_build_is_taken(bash):
    assert bash("install_torch") == ("  Unpacking\n", [f"{TORCH}+cpu"])


def test_with_a_gpu_the_usual_build_is_taken(bash):
    assert bash("install_torch", has_gpu=True)[1] == [TORCH]


def test_where_the_cpu_index_is_down_the_usual_build_is_taken_with_a_warning(bash):
    output, versions = bash("install_torch", cpu="down")
    assert (versions, "3 GB of CUDA" in output) == ([TORCH], True)


def test_a_failure_names_its_cause(bash):
    offline = bash("install_torch || explain_failure", usual="down", has_gpu=True)[0]
    assert offline.startswith("Set-up failed: the package index cannot be reached")
    assert "there is no torch>=99 for Python 3" in bash("pip_install 'torch>=99' || explain_failure")[0]
    output, versions = bash("install_package base", system="Darwin x86_64")
    assert (output.count("\n"), "Intel Macs" in output, versions) == (1, True, [])
