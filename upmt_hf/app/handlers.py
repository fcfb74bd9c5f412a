"""What each control does. A handler takes a `Request` and returns new values, by the names of the page's parts."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import gradio as gr

from upmt_hf.app import limits, profiles, wording
from upmt_hf.app.form import Form, Upload, check_length, check_size
from upmt_hf.app.scratch import Scratch
from upmt_hf.errors import UPMTError
from upmt_hf.music.analysis import Analysis, analyse
from upmt_hf.music.lead import Lead
from upmt_hf.music.structure.hooks import find_hooks
from upmt_hf.pipeline import UPMTPipeline
from upmt_hf.profile.profile import Profile
from upmt_hf.render.audio import Audio, render_audio, render_passages
from upmt_hf.render.roll import png
from upmt_hf.result import Result

Updates = dict[str, Any]
_PROFILES_KEPT = 3


@dataclass
class Visit:
    """What is remembered of one visitor, in Gradio's session state.

    Attributes:
        profiles: The latest, by a digest of what they were made from.
        takes: The latest results, best first.
        unfinished: What makes all the takes, while only one has been made.
        favorite_names: Of the favorites that those quote.
        recordings: The WAV file of each song played for comparison, by a digest of the song.
    """

    profiles: dict[str, Profile] = field(default_factory=dict)
    takes: list[Result] = field(default_factory=list)
    unfinished: partial[list[Result]] | None = None
    favorite_names: list[str] = field(default_factory=list)
    recordings: dict[str, str] = field(default_factory=dict)


class Request(NamedTuple):
    """One event: the visitor, their form, and a function of (share done, description)."""

    visit: Visit
    form: Form
    progress: Callable[[float, str], Any]


@dataclass(frozen=True)
class Handlers:
    """Shared by all visitors, who each bring their own `Visit`."""

    pipe: UPMTPipeline
    scratch: Scratch
    copies: profiles.WorkingCopies = field(default_factory=profiles.WorkingCopies)

    def transfer(self, request: Request) -> Updates:
        """Rewrite the song, and show the best take."""
        return self._show_takes(request, self._composer(request)())

    def transfer_one(self, request: Request) -> Updates:
        """Follow the slider, once there is a result to change. One take sounds sooner, and `add_takes` follows."""
        if not request.visit.takes:
            return {}
        compose = self._composer(request)
        updates = self._show_takes(request, compose(takes=1))
        request.visit.unfinished = compose
        return updates

    def add_takes(self, request: Request) -> Updates:
        """Rank the take that is playing among all that the button would have given."""
        visit = request.visit
        shown, compose, visit.unfinished = visit.takes, visit.unfinished, None
        if compose is None or compose.keywords["takes"] == 1:
            return {}
        others = [take for take in compose() if take.midi != shown[0].midi][: compose.keywords["takes"] - 1]
        if visit.takes is not shown:  # the slider has moved again
            return {}
        visit.takes = sorted([*shown, *others], key=lambda take: -take.merit)
        return {"take": _take_menu(len(visit.takes), visit.takes.index(shown[0]) + 1)}

    def show_take(self, request: Request, take: int) -> Updates:
        """Play and draw one of the latest takes, counted from 1."""
        result = _take(request.visit, take)
        request.progress(0.8, "Recording it")
        audio, stem = result.audio(), f"{_safe_stem(result.source.song.name)}-rewritten"
        recording = self.scratch.write(f"{stem}.wav", audio.wav())
        return {
            "midi": self.scratch.write(f"{stem}.mid", result.midi),
            "wav": recording,
            "result_player": recording,
            "roll": self.scratch.write(f"{stem}.png", png(result.plot())),
            "scores": wording.scores(result),
            "notices": wording.lines([*result.notices, *[wording.CUT_SHORT] * audio.cut_short], "notice"),
            "quotes": wording.quotes(result, request.visit.favorite_names),
            "metrics": wording.paper_metrics(result),
        }

    def compare(self, request: Request) -> Updates:
        """Fill the players of the original and the favorite, which can wait until the result is sounding."""
        visit, form, _ = request
        if not visit.takes:
            return {}
        result = visit.takes[0]
        files = [] if form.profile else form.favorite_files()
        favorite = files[0][0].analysis(files[0][1]) if len(files) == 1 else result.favorites
        earlier, visit.recordings = visit.recordings, {}
        updates = {}
        for name, song in (("original", result.source), ("favorite", favorite)):
            key = _digest(name, *_identity(song))
            path = earlier.get(key)
            if not path or not Path(path).exists():
                audio = render_audio(song) if isinstance(song, Analysis) else render_passages(song)
                path = self.scratch.write(f"{name}.wav", audio.wav())
            visit.recordings[key] = updates[f"{name}_player"] = path
        return updates

    def keep_take(self, request: Request, take: int) -> Updates:
        """Make a take the song, so that `bars` can redo a part of it."""
        result = _take(request.visit, take)
        return {"song": self.scratch.write(f"{_safe_stem(result.source.song.name)}-kept.mid", result.midi)}

    def describe_song(self, request: Request, *, fresh: bool) -> Updates:
        """Say what was found in the song. A `fresh` one goes back to the automatic choice of melody."""
        form = request.form
        updates = {
            "song_example": gr.update(visible=not form.song),
            "song_player": gr.update(value=None, visible=False),
        }
        try:
            texts, _, menu = _described(form.song_file(), None if fresh else form.track, fresh=fresh)
        except UPMTError as error:
            texts, menu = wording.lines([str(error)], "problem"), gr.update(value=0, visible=False)
        return updates | {"song_about": texts, "track": menu}

    def describe_favorites(self, request: Request, *, fresh: bool) -> Updates:
        """Say what was found in the favorites, or in the profile that replaces them."""
        form = request.form
        menus = [gr.update(value=0, visible=False) for _ in range(limits.FAVORITES)]
        texts = []
        try:
            if form.profile:
                texts = [
                    wording.lines(wording.about_profile(Path(form.profile).name, _uploaded_profile(form).favorites))
                ]
            for i, (file, track) in enumerate([] if form.profile else form.favorite_files()):
                text, lead, menus[i] = _described(file, None if fresh else track, fresh=fresh)
                texts += [text, wording.lines([wording.about_hooks(lead)] if lead else [])]
        except UPMTError as error:
            texts.append(wording.lines([str(error)], "problem"))
        return {
            "favorite_examples": gr.update(visible=not form.favorites),
            "favorites_player": gr.update(value=None, visible=False),
            "favorites_about": "".join(texts),
            "favorite_tracks": menus,
        }

    def hear_song_melody(self, request: Request) -> Updates:
        """Play what was taken as the song's melody."""
        analysis = request.form.song_file().analysis(request.form.track)
        return {"song_player": self._player("The melody alone", render_audio(analysis, melody_only=True))}

    def hear_favorite_melody(self, request: Request) -> Updates:
        """Play what was taken as each favorite's melody."""
        return {"favorites_player": self._player("The melody alone", render_passages(_favorite_leads(request.form)))}

    def hear_hooks(self, request: Request) -> Updates:
        """Play each favorite's hooks, best first."""
        leads = _favorite_leads(request.form)
        hooks = [lead[hook.notes.start : hook.notes.stop] for lead in leads for hook in find_hooks(lead)]
        return {"favorites_player": self._player("The hooks, best first", render_passages(hooks or leads))}

    def save_profile(self, request: Request) -> Updates:
        """Offer the profile of the current favorites as a zip file."""
        path = self.scratch.write("profile.zip", profiles.to_zip(self._profile(request)))
        return {"saved_profile": gr.update(value=path, visible=True)}

    def load_from_hub(self, request: Request, repo_id: str | None, token: str | None) -> Updates:
        """Put a profile from the Hub where an uploaded one goes."""
        profile = profiles.from_hub(repo_id or "", token or "")
        return {"profile": self.scratch.write(f"{_safe_stem(repo_id or '')}.zip", profiles.to_zip(profile))}

    def push_to_hub(self, request: Request, repo_id: str | None, token: str | None, public: bool | None) -> Updates:
        """Push the current profile in the visitor's name."""
        url = profiles.push(self._profile(request), repo_id or "", token or "", public=bool(public))
        return {"hub_note": wording.pushed(url)}

    def _composer(self, request: Request) -> partial[list[Result]]:
        """The pipeline, bound to all that the form says."""
        _, form, progress = request
        progress(0, "Reading the songs")
        options, source = form.options(), form.song_file().analysis(form.track)
        check_length(source.song.name, [source.lead])
        check_size(source.song)
        profile = self.copies.of(self._profile(request))
        progress(0.6, "Writing the melody")
        return partial(self.pipe, source, profile=profile, **options)

    def _show_takes(self, request: Request, takes: list[Result]) -> Updates:
        visit, form, _ = request
        numbered = [f"Favorite {i + 1}" for i in range(len(takes[0].favorites))]
        visit.favorite_names = numbered if form.profile else [file.name for file, _ in form.favorite_files()]
        visit.takes, visit.unfinished = takes, None
        return self.show_take(request, 1) | {"take": _take_menu(len(takes), 1), "results": gr.update(visible=True)}

    def _profile(self, request: Request) -> Profile:
        """The visitor's profile, made only when the favorites or the way of learning them have changed."""
        visit, form, progress = request
        if form.profile:
            key = _digest(Upload.at(form.profile).data)
        else:
            songs = [(file.data, track or 0) for file, track in form.favorite_files()]
            key = _digest(songs, form.method, form.event_names(), form.instant)
        profile = visit.profiles.get(key)
        if profile is None and form.profile:
            profile = _uploaded_profile(form)
        elif profile is None:
            profile = self.pipe.personalize(
                _favorite_analyses(form),
                method=form.method,
                events=form.event_names(),
                instant=form.instant,
                progress=lambda done, total: progress(0.6 * done / total, "Learning your favorite"),
            )
        others = [item for item in visit.profiles.items() if item[0] != key]
        visit.profiles = dict([*others, (key, profile)][-_PROFILES_KEPT:])
        return profile

    def _player(self, label: str, audio: Audio) -> Updates:
        return gr.update(value=self.scratch.write("melody.wav", audio.wav()), label=label, visible=True)


def _described(file: Upload, track: int | None, *, fresh: bool) -> tuple[str, Lead | None, Updates]:
    """A song's description, melody and menu of parts. The menu is there even if the part tried holds no tune."""
    song = file.song()
    try:
        analysis = analyse(song, track=track or None)
        text, lead, found = wording.lines([wording.about_song(analysis)]), analysis.lead, analysis.melody.part
    except UPMTError as error:
        text, lead, found = wording.lines([str(error)], "problem"), None, None
    menu = {"choices": wording.part_choices(song, found), "value": 0, "label": f"Melody of {song.name[:60]}"}
    return text, lead, gr.update(visible=True, **(menu if fresh else {}))


def _favorite_analyses(form: Form) -> list[Analysis]:
    analyses = [file.analysis(track) for file, track in form.favorite_files()]
    check_length("the favorites", [analysis.lead for analysis in analyses])
    return analyses


def _favorite_leads(form: Form) -> list[Lead]:
    return _uploaded_profile(form).favorites if form.profile else [found.lead for found in _favorite_analyses(form)]


def _uploaded_profile(form: Form) -> Profile:
    file = Upload.at(form.profile or "")
    profile = profiles.from_zip(*file)
    check_length(file.name, profile.favorites)
    return profile


def _take(visit: Visit, number: int) -> Result:
    if not 1 <= number <= len(visit.takes):
        raise UPMTError("this take is no longer kept; press the button to write it again")
    return visit.takes[number - 1]


def _take_menu(count: int, chosen: int) -> Updates:
    return gr.update(choices=[(f"Take {number}", number) for number in range(1, count + 1)], value=chosen)


def _identity(song: Analysis | list[Lead]) -> list[object]:
    if isinstance(song, Analysis):
        return [song.song.file.raw, song.melody.notes.tobytes()]
    return [(lead.onsets.tobytes(), lead.pitches.tobytes()) for lead in song]


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()


def _safe_stem(name: str) -> str:
    """The letters and digits of a name, for naming a download."""
    return "-".join(re.findall(r"\w+", re.sub(r"\.\w{3,4}$", "", name)))[:40] or "song"
