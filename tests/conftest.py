"""Fixtures for all tests. Model libraries are imported inside them, so that the music tests start without torch."""

import os
import secrets
import tempfile

import pytest

from tests.hub_server import HubServer, Scratch

# Set before any Hugging Face library is imported: no test reaches the Hub or touches the user's token and caches.
_HOME = tempfile.TemporaryDirectory(prefix="upmt-tests-")
_HUB = HubServer()
os.environ.update(HF_HOME=_HOME.name, HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", OMP_NUM_THREADS="1")
os.environ.update(XDG_STATE_HOME=_HOME.name)
# The one exception: a maintainer who sets both of these runs the tests that use `scratch` against a real Hub.
_TOKEN, _NAMESPACE = (os.environ.get(name) for name in ("UPMT_TEST_HUB_TOKEN", "UPMT_TEST_HUB_NAMESPACE"))
_REAL_HUB = bool(_TOKEN and _NAMESPACE)
if not _REAL_HUB:
    os.environ.update(HF_ENDPOINT=_HUB.url, HF_HUB_DISABLE_XET="1")
for _name in ("HF_TOKEN", "HF_TOKEN_PATH", "HUGGING_FACE_HUB_TOKEN", "HF_HUB_CACHE", "HF_DATASETS_CACHE"):
    os.environ.pop(_name, None)


def pytest_unconfigure():
    _HUB.server_close()
    _HOME.cleanup()


def _go_online(token, monkeypatch, tmp_path_factory):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path_factory.mktemp("hub-cache")))
    monkeypatch.setenv("HF_HUB_CACHE", constants.HF_HUB_CACHE)
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")
    monkeypatch.setenv("HF_TOKEN", token)


@pytest.fixture
def hub(monkeypatch, tmp_path_factory):
    """An empty Hub on the loopback interface, and a client that is online, logged in and has an empty cache."""
    if _REAL_HUB:
        pytest.skip("the client points at a real Hub")
    _go_online(_HUB.token, monkeypatch, tmp_path_factory)
    with _HUB.serving():
        yield _HUB


@pytest.fixture
def scratch(request, monkeypatch, tmp_path_factory):
    """Repositories that the test may make, on the loopback Hub or a real one. They are deleted afterwards."""
    if _REAL_HUB:
        _go_online(_TOKEN, monkeypatch, tmp_path_factory)
    token, namespace = (_TOKEN, _NAMESPACE) if _REAL_HUB else (request.getfixturevalue("hub").token, "ann")
    scratch = Scratch(f"{namespace}/upmt-test-{secrets.token_hex(4)}-", token)
    yield scratch
    scratch.delete()


@pytest.fixture(scope="session")
def tiny_base_dir(tmp_path_factory):
    """A folder with a tiny, untrained base."""
    from tests.models import save_tiny_base

    return save_tiny_base(tmp_path_factory.mktemp("tiny-base"))


@pytest.fixture(scope="session")
def tiny_base(tiny_base_dir):
    from upmt_hf.model.loading import load_base

    return load_base(tiny_base_dir)


@pytest.fixture(scope="session")
def tiny_profile(tiny_base):
    """A profile tuned on the tiny base."""
    from tests.models import random_lead
    from upmt_hf.profile.profile import Recipe
    from upmt_hf.training.personalize import personalize

    return personalize(tiny_base, [random_lead()], Recipe(steps=5, learning_rate=0.02))


@pytest.fixture(scope="session")
def pipe(tiny_base_dir):
    """A pipeline on the tiny base."""
    from upmt_hf import UPMTPipeline

    return UPMTPipeline.from_pretrained(tiny_base_dir)
