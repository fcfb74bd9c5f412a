import pytest
from gradio_client import Client

from tests import songs
from upmt_hf.app import serving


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
