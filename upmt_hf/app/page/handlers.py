"""What each control does: it moves the visit to another state, or raises what to tell the visitor."""

import json
import secrets
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from upmt_hf.app import limits, profiles
from upmt_hf.app.host import Host
from upmt_hf.app.state import Entry, Loaded, Revision, check_length
from upmt_hf.app.visit import Visit, packaged, unzipped
from upmt_hf.errors import OptionError, UPMTError

Form = Any  # Starlette's, whose values are texts and files
_REVISION_SEEDS = 2**31


def add_favorite(visit: Visit, form: Form) -> None:
    """Add a favorite. It takes the place of the example, or of a profile."""
    entry = _entry(visit, form)
    others = [other for other in visit.state.choices.favorites if not other.is_example]
    if entry.content in [other.content for other in others]:
        return
    if len(others) == limits.FAVORITES:
        raise OptionError(f"{entry.song.name}: this page takes up to {limits.FAVORITES} favorites; remove one first")
    visit.change(visit.state.with_songs(favorites=(*others, entry), loaded=None))


def remove_favorite(visit: Visit, form: Form) -> None:
    """Remove a favorite, or the profile."""
    favorites = tuple(entry for entry in visit.state.choices.favorites if entry.content != form["content"])
    visit.change(visit.state.with_songs(favorites=favorites, loaded=None))


def choose_favorite_part(visit: Visit, form: Form) -> None:
    """Take another part as a favorite's melody."""
    favorites = visit.state.choices.favorites
    favorites = tuple(_with_part(entry, form) if entry.content == form["content"] else entry for entry in favorites)
    visit.change(visit.state.with_songs(favorites=favorites))


def choose_song(visit: Visit, form: Form) -> None:
    """Replace the song to rewrite."""
    visit.change(visit.state.with_songs(song=_entry(visit, form)))


def choose_song_part(visit: Visit, form: Form) -> None:
    """Take another part as the song's melody."""
    visit.change(visit.state.with_songs(song=_with_part(visit.state.choices.song, form)))


def load_profile(visit: Visit, form: Form) -> None:
    """Use an uploaded profile."""
    _use(visit, unzipped(*_upload(form)))


def set_controls(visit: Visit, form: Form) -> None:
    """Take the new values of some controls."""
    visit.change(visit.state.with_settings(visit.state.choices.settings.changed(json.loads(form["changes"]))))


def rewrite(visit: Visit, form: Form) -> None:
    """Ask for the first take, or for the one that failed."""
    visit.change(visit.state.with_take(visit.state.current))


def choose_take(visit: Visit, form: Form) -> None:
    """Show a take, or make one more."""
    visit.change(visit.state.with_take(int(form["index"])))


def revise_line(visit: Visit, form: Form) -> None:
    """Keep the song's own line, or write one again. If that fails, the take stays as it was."""
    if visit.take:
        state = visit.state.with_revision(Revision(int(form["line"]), form["role"], secrets.randbelow(_REVISION_SEEDS)))
        if visit.take_of(state).key == visit.take.key and form["role"] == "write":
            raise UPMTError("this line came out the same: its chords and the settings leave little room for another")
        visit.change(state)


# Each command, with the place on the page that tells of its failure.
COMMANDS: dict[str, tuple[str, Callable[[Visit, Form], None]]] = {
    "add-favorite": ("favorites", add_favorite),
    "remove-favorite": ("favorites", remove_favorite),
    "favorite-part": ("favorites", choose_favorite_part),
    "song": ("song", choose_song),
    "song-part": ("song", choose_song_part),
    "load-profile": ("profile", load_profile),
    "controls": ("result", set_controls),
    "rewrite": ("result", rewrite),
    "take": ("result", choose_take),
    "line": ("result", revise_line),
    "undo": ("result", lambda visit, form: visit.undo()),
    "look": ("", lambda visit, form: None),
}


def load_from_hub(host: Host, visit: Visit, form: Form) -> str:
    """Use a profile from the Hub. The visit is free while the Hub is waited for."""
    with host.hub_calls.entered():
        profile = profiles.from_hub(form["repo_id"], form["token"])
    name = form["repo_id"].strip()
    check_length(name, profile.favorites)
    with visit.lock:
        _use(visit, Loaded(name, secrets.token_hex(), profile))
    return f"Loaded {name}."


def push_to_hub(host: Host, visit: Visit, form: Form) -> str:
    """Push the profile in the visitor's name, and say who can see it."""
    profile, public = visit.profile(visit.state.choices), "public" in form
    with host.hub_calls.entered():
        pushed = profiles.push(profile, form["repo_id"], form["token"], public=public)
    if public and pushed.private:
        raise UPMTError(f"the profile is at {pushed}, but that repository stays private until you change it there")
    return f"Pushed to {pushed}, which is {'private' if pushed.private else 'public'}."


HUB_COMMANDS = {"load": load_from_hub, "push": push_to_hub}


def _entry(visit: Visit, form: Form) -> Entry:
    return packaged(form["packaged"]) if "packaged" in form else visit.read(*_upload(form))


def _upload(form: Form) -> tuple[str, bytes]:
    if "too_large" in form:  # the browser sends only its name
        raise UPMTError(f"{form['too_large']}: this page takes files of up to {limits.UPLOAD_BYTES // 2**20} MB")
    return form["file"].filename, form["file"].file.read()


def _with_part(entry: Entry, form: Form) -> Entry:
    return replace(entry, track=int(form["track"]) or None, is_example=False)


def _use(visit: Visit, loaded: Loaded) -> None:
    settings = visit.state.choices.settings.changed(loaded.settings)
    visit.change(visit.state.with_songs(favorites=(), loaded=loaded, settings=settings))
