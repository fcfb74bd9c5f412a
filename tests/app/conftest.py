import threading

import pytest
from gradio_client import Client

from scripts.browser import PROGRAM, open_browser, open_page
from tests import songs
from upmt_hf.app import serving
from upmt_hf.music.analysis import analyse
from upmt_hf.render.audio import render_audio


@pytest.fixture(scope="package")
def server(pipe):
    with serving(pipe) as running:
        yield running


@pytest.fixture
def visitor(server, tmp_path):
    """Makes a client with a session of its own."""
    clients = []

    def arrive():
        options = {"verbose": False, "analytics_enabled": False, "token": False}
        clients.append(Client(server.local_url, download_files=tmp_path / "downloads", **options))
        return clients[-1]

    yield arrive
    for client in clients:
        client.close()


@pytest.fixture
def files(tmp_path):
    """A folder with favorite.mid, song.mid and waltz.mid."""
    for name in ("favorite", "song", "waltz"):
        (tmp_path / f"{name}.mid").write_bytes(getattr(songs, name.upper()))
    return tmp_path


@pytest.fixture
def tunings(pipe, monkeypatch):
    """Grows by one whenever the pipeline is asked to personalize."""
    calls, personalize = [], pipe.personalize
    monkeypatch.setattr(pipe, "personalize", lambda *args, **kwargs: calls.append(1) or personalize(*args, **kwargs))
    return calls


@pytest.fixture
def tuning_may_end(pipe, monkeypatch):
    """An event, until which personalization stalls."""
    event, personalize = threading.Event(), pipe.personalize
    monkeypatch.setattr(pipe, "personalize", lambda *args, **kwargs: event.wait() and personalize(*args, **kwargs))
    yield event
    event.set()


@pytest.fixture(scope="package")
def browser(tmp_path_factory):
    """Its microphone hears the first lines of the favorite, over and over."""
    if not PROGRAM:
        pytest.skip("the browser is not on PATH")
    voice = tmp_path_factory.mktemp("microphone") / "voice.wav"
    render_audio(analyse(songs.FAVORITE), melody_only=True).opening(10).save(voice)
    flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    with open_browser([*flags, f"--use-file-for-fake-audio-capture={voice}"]) as opened:
        yield opened


@pytest.fixture
def page(server, browser):
    """A new visitor's page. No script of it may fail, and it may ask no other server for anything."""
    with open_page(browser, server.local_url) as opened:
        faults = []
        opened.on("pageerror", lambda error: faults.append(error))
        opened.on("request", lambda request: server.local_url in request.url or faults.append(request.url))
        yield opened
    assert not faults
