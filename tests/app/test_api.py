import io
import os
import urllib.error
import urllib.request
import wave
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from gradio_client import handle_file
from gradio_client.exceptions import AppError, ValidationError

from tests.songs import FAVORITE, SONG, WALTZ, tune
from upmt_hf.app import limits
from upmt_hf.app.state import Settings
from upmt_hf.app.visit import packaged
from upmt_hf.render.audio import Audio


def transfer(client, **form):
    """The best take's MIDI file."""
    return Path(client.predict(api_name="/transfer", **{"takes": 1} | form)[0]).read_bytes()


@pytest.fixture
def pair(files):
    return {"favorites": [handle_file(files / "favorite.mid")], "song": handle_file(files / "song.mid")}


def test_the_documented_calls(visitor, pair, pipe):
    client = visitor()
    midi, wav, *_ = client.predict(**pair, api_name="/transfer")
    second, *_ = client.predict(take=2, api_name="/take")
    takes = pipe(SONG, favorite=FAVORITE, takes=3)
    assert [Path(midi).read_bytes(), Path(second).read_bytes()] == [take.midi for take in takes[:2]]
    with wave.open(wav) as sound:
        assert 55 < sound.getnframes() / sound.getframerate() < 60
    named = transfer(client, favorite_examples=["Greensleeves"], song_example="Oh! Susanna", instant=True)
    assert named == pipe("oh-susanna", favorite="greensleeves", instant=True).midi


def test_a_url_is_not_fetched(server, visitor, pair, hub):
    url = f"{hub.url}/user/songs/resolve/main/song.mid"
    for form in ({"song": handle_file(url)}, {"favorites": [handle_file(url)]}, {"bars": handle_file(url)}):
        with pytest.raises(ValidationError, match="a URL is not fetched"):
            transfer(visitor(), **pair | form)
    with pytest.raises(urllib.error.HTTPError, match="422"):
        urllib.request.urlopen(f"{server.local_url}gradio_api/file={url}")
    assert not hub.requests


def test_a_profile_brings_its_own_events(visitor, pair, pipe):
    saved = visitor().predict(api_name="/save_profile", **pair, events=["pitch"], instant=True)["value"]
    expected = pipe(SONG, favorite=FAVORITE, events="pitch", instant=True).midi
    assert transfer(visitor(), song=pair["song"], profile=handle_file(saved)) == expected


def test_eight_visitors_at_once_each_get_what_they_get_alone(visitor, files, pipe):
    scale = np.array([60, 62, 64, 65, 67, 69, 71, 72])
    favorites = [tune(np.random.default_rng(seed).choice(scale, 12).tolist() * 2) for seed in range(8)]
    clients = [visitor() for _ in favorites]

    def visit(number):
        path = files / str(number) / "favorite.mid"  # one name for all, as real visitors might choose
        path.parent.mkdir()
        path.write_bytes(favorites[number])
        return transfer(clients[number], favorites=[handle_file(path)], song=handle_file(files / "waltz.mid"))

    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(visit, range(8)))
    assert together == [pipe(WALTZ, favorite=favorite).midi for favorite in favorites]
    assert len(set(together)) == 8


@pytest.mark.parametrize(
    "options",
    [
        {"strength": 0.4, "bars": "1-8,17-20", "hook": "5-6", "seed": 3, "transpose": -2},
        {"events": ["pitch"], "key": "favorite", "tempo": "80%"},
        {"range": "C4-E5", "track": 1, "takes": 2, "calm": True, "keep_backing": True},
    ],
)
def test_the_controls_reach_the_pipeline(visitor, files, pair, pipe, options):
    favorites = [files / "favorite.mid"] if "hook" in options else [files / "favorite.mid", files / "waltz.mid"]
    pair["favorites"] = list(map(handle_file, favorites))
    profile = pipe.personalize(favorites, instant=True)
    expected = pipe(SONG, profile=profile, **{"takes": 1} | options)[0].midi
    assert transfer(visitor(), instant=True, **pair, **options) == expected


def test_every_control_is_in_the_api_and_optional(visitor):
    parameters = visitor().view_api(return_format="dict")["named_endpoints"]["/transfer"]["parameters"]
    optional = {parameter["parameter_name"] for parameter in parameters if parameter["parameter_has_default"]}
    assert set(Settings.model_fields) - optional == {"quotes"}


def test_only_a_new_favorite_is_tuned_again_and_a_saved_profile_needs_none(visitor, files, pair, tunings):
    client = visitor()
    first = transfer(client, **pair)
    assert transfer(client, **pair, strength=0, takes=3) == SONG
    transfer(client, **pair | {"song": handle_file(files / "waltz.mid")}, seed=1)
    saved = client.predict(api_name="/save_profile", **pair)["value"]
    assert transfer(visitor(), song=pair["song"], profile=handle_file(saved)) == first
    assert len(tunings) == 1
    assert transfer(client, **pair, favorite_track=2) != first
    assert len(tunings) == 2


def test_takes_belong_to_the_visitor_who_made_them(visitor, pair):
    owner = visitor()
    best = transfer(owner, **pair, instant=True, takes=3)
    third = Path(owner.predict(api_name="/take", take=3)[0]).read_bytes()
    assert third != best
    with pytest.raises(AppError, match="no longer kept"):
        visitor().predict(api_name="/take", take=1)


def test_mistakes_get_their_cause_without_a_server_path(visitor, files, pair, monkeypatch):
    (files / "empty.mid").write_bytes(b"MThd")
    client = visitor()
    for form, cause in [
        ({"song": handle_file(files / "empty.mid")}, "^empty.mid: the MIDI file is cut off"),
        ({"profile": handle_file(files / "song.mid")}, "^song.mid: this is not a profile"),
        ({"favorites": pair["favorites"] * 6}, "up to 5 favorites"),
        ({"events": []}, "choose what to transfer"),
        ({"range": "<b>"}, "<b>"),
        ({"transpose": 2.5}, "transpose: .*integer"),
        ({"takes": 6}, "from 1 to 5"),
        ({"song": {"path": str(files / "song.mid")}}, "must be uploaded"),
        ({"key": "favorite", "transpose": 2}, "use one of them"),
    ]:
        with pytest.raises(AppError, match=cause):
            transfer(client, **pair | form, instant=True)
    assert transfer(client, **pair, instant=True) != SONG
    for limit, cause in (("MELODY_NOTES", "up to 50 melody notes"), ("EVENTS", "up to 50 MIDI events")):
        monkeypatch.setattr(limits, limit, 50)
        with pytest.raises(AppError, match=cause):
            transfer(client, **pair)


def test_the_server_is_private_and_bounded(server, visitor, files):
    assert server.local_url.startswith("http://127.0.0.1:")
    assert server.config["analytics_enabled"] is False
    folder = Path(os.environ["GRADIO_TEMP_DIR"])
    assert folder.stat().st_mode & 0o077 == 0
    for path in (folder, files / "song.mid"):
        with pytest.raises(urllib.error.HTTPError, match="403"):
            urllib.request.urlopen(f"{server.local_url}gradio_api/file={path}")
    with (files / "huge.mid").open("wb") as huge:
        huge.truncate(limits.UPLOAD_BYTES + 1)
    with pytest.raises(ValueError, match="exceeds the maximum file size"):
        transfer(visitor(), song=handle_file(files / "huge.mid"))


def test_a_closed_range_of_a_sound_is_that_part_of_its_stream(server):
    with urllib.request.urlopen(f"{server.local_url}visits", b"") as answer:
        address = f"{server.local_url}visits/{answer.read().decode()}/sound/{packaged('ode-to-joy').key}?start=3&end=8"
    with urllib.request.urlopen(address) as answer:
        whole = answer.read()
    with wave.open(io.BytesIO(whole)) as sound:
        assert sound.getnframes() == 5 * Audio.rate == (len(whole) - 44) / 4
    with urllib.request.urlopen(urllib.request.Request(address, headers={"Range": "bytes=300000-600000"})) as answer:
        assert answer.headers["Content-Range"] == f"bytes 300000-600000/{len(whole)}"
        assert answer.read() == whole[300_000:600_001]
