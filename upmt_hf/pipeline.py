"""The pipeline: personalize on a favorite, then transfer any song."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack, overload

import torch
from transformers import LogitsProcessor, Pipeline

from upmt_hf.errors import OptionError
from upmt_hf.formats.song import SongSource
from upmt_hf.generation.takes import compose_takes, revised
from upmt_hf.hub import Pushed, Token
from upmt_hf.listeners import Listeners, profile_events
from upmt_hf.model.loading import BASE_MODEL, Base, load_base
from upmt_hf.model.modeling_upmt import UPMTForCausalLM
from upmt_hf.model.precision import gains_from_bfloat16
from upmt_hf.model.saving import push_base, save_base
from upmt_hf.model.threads import one_thread
from upmt_hf.music.analysis import Analysis, analyse
from upmt_hf.options import Controls, Options, parse_track
from upmt_hf.profile.profile import Profile
from upmt_hf.profile.recipe import Recipe
from upmt_hf.result import Result

if TYPE_CHECKING:
    from peft import LoraConfig

OneSong = SongSource | Analysis
SeveralSongs = list[Any] | tuple[Any, ...]
Songs = OneSong | SeveralSongs
ProfileSource = Profile | str | os.PathLike[str]


class Request(Controls, total=False):
    """The keywords of a call but `takes`, for the type checker."""

    profile: ProfileSource | None
    favorite: Songs | None
    logits_processor: Sequence[LogitsProcessor]
    batch_size: int | None


class UPMTPipeline(Pipeline):
    """Rewrites a song's melody so that it echoes a favorite. One pipeline serves many profiles, from many threads.

    Example:
        >>> pipe = UPMTPipeline.from_pretrained()
        >>> profile = pipe.personalize("favorite.mid")
        >>> pipe("song.mid", profile=profile, seed=0).save("out.mid")
    """

    _load_tokenizer = _load_processor = _load_image_processor = _load_feature_extractor = False

    def __init__(self, model: UPMTForCausalLM | Base, *, dtype: str | torch.dtype | None = None, **kwargs: Any) -> None:
        self.base = model if isinstance(model, Base) else Base.of(model.eval())
        if kwargs.get("device") is None:  # `Pipeline` would take a GPU unasked
            kwargs["device"] = self.base.model.device
        super().__init__(self.base.model, **{"task": "music-transfer"} | kwargs)
        may_choose = dtype in (None, "auto") and gains_from_bfloat16(self.device)
        self._listeners = Listeners(self.base, torch.bfloat16 if may_choose else self.model.dtype)

    @classmethod
    def from_pretrained(
        cls,
        name_or_path: str | os.PathLike[str] = BASE_MODEL,
        *,
        revision: str | None = None,
        token: Token = None,
        device: str | int | torch.device | None = None,
        dtype: str | torch.dtype | None = None,
    ) -> Self:
        """Load the packaged base, a folder or a Hub id.

        It is in float32, and without a `dtype` the default method composes in bfloat16 on a CPU that gains from it.
        """
        return cls(load_base(name_or_path, revision=revision, token=token, device=device, dtype=dtype), dtype=dtype)

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        """Write the base into a folder that `from_pretrained` loads. Profiles save themselves."""
        save_base(self.model, save_directory)

    def push_to_hub(
        self,
        repo_id: str,
        *,
        private: bool | None = True,
        token: Token = None,
        revision: str | None = None,
        commit_message: str = "Upload base",
    ) -> Pushed:
        """Upload the base: privately unless `private` is False, and never over other work."""
        is_private = private is not False
        return push_base(
            self.model, repo_id, private=is_private, token=token, revision=revision, message=commit_message
        )

    def personalize(
        self,
        favorites: Songs,
        *,
        method: str = "default",
        events: str | Sequence[str] | None = None,
        track: int | str | None = None,
        instant: bool = False,
        seed: int = 0,
        alpha: float | None = None,
        lora_config: "LoraConfig | None" = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> Profile:
        """Learn one or several favorites. The base is left unchanged.

        Args:
            favorites: Paths, names of packaged songs, bytes or binary file objects.
            method: "default", or "paper" to train as the paper does.
            events: What the profile's transfers change unless they say otherwise.
            track: The favorites' melody part, as `upmt inspect` numbers it.
            instant: Keep the melodies, and fine-tune nothing.
            seed: The same seed gives the same adapter.
            alpha: The favorite-aware loss's weight for every token class (Equation 3).
            lora_config: The adapter's shape.
            progress: Called with the steps done and the most that there will be.
        """
        options = Options.parse(method=method, events=events, instant=instant, seed=seed)
        recipe = Recipe.preset(method, events=options.events, seed=seed, alpha=alpha)
        songs = [_analysed(song, Options(track=parse_track(track))) for song in _listed(favorites)]
        profile = Profile([song.lead for song in songs], recipe)
        if not instant:
            from upmt_hf.training.tuning import personalize  # peft is slow to import

            profile = personalize(self.base, profile.favorites, recipe, lora_config=lora_config, progress=progress)
        titles = tuple(map(_title, songs))
        return replace(profile, titles=titles, paths=tuple(song.song.path for song in songs))

    @overload
    def __call__(self, song: SeveralSongs, *, takes: None = None, **request: Unpack[Request]) -> list[Result]: ...
    @overload
    def __call__(self, song: SeveralSongs, *, takes: int, **request: Unpack[Request]) -> list[list[Result]]: ...
    @overload
    def __call__(self, song: OneSong, *, takes: None = None, **request: Unpack[Request]) -> Result: ...
    @overload
    def __call__(self, song: OneSong, *, takes: int, **request: Unpack[Request]) -> list[Result]: ...

    def __call__(
        self,
        song: Songs,
        *,
        profile: ProfileSource | None = None,
        favorite: Songs | None = None,
        method: str | None = None,
        instant: bool | None = None,
        strength: float | None = None,
        key: str | None = None,
        transpose: int | None = None,
        events: str | Sequence[str] | None = None,
        keep_backing: bool | None = None,
        track: int | str | None = None,
        song_key: str | None = None,
        metre: str | None = None,
        bars: str | None = None,
        hook: str | None = None,
        quotes: Sequence[tuple[int, int]] | None = None,
        range: str | None = None,
        tempo: str | float | None = None,
        calm: bool | None = None,
        pattern_length: int | None = None,
        takes: int | None = None,
        seed: int | None = None,
        logits_processor: Sequence[LogitsProcessor] | None = None,
        batch_size: int | None = None,
    ) -> Result | list[Result] | list[list[Result]]:
        """Transfer a song, or each of a list.

        `Options.parse` explains the controls. None leaves one as it was given to `transformers.pipeline(...)`, or else
        at its default, which for `method` and `events` is the profile's.

        Args:
            song: A path, the name of a packaged song, bytes or a binary file object.
            profile: From `personalize`, or its folder or Hub id.
            favorite: In place of a profile, songs to personalize on first.
            logits_processor: Further rules. They run after the method's own and before a token is drawn.
            batch_size: Changes nothing: a batch is one song's lines, so that no song's result depends on another.

        Returns:
            For each song a `Result`, or with `takes` a list of them, best first.
        """
        given = {name: value for name, value in locals().items() if value is not None and name not in ("self", "song")}
        usual = dict(self._forward_params)
        if profile is not None or favorite is not None:
            usual |= {"profile": None, "favorite": None}
        given = usual | given
        given["profile"] = self._profile(given)  # once for all the songs
        results = [self.run_single(each, given, given | {"favorite": None}, given) for each in _listed(song)]
        return results if isinstance(song, list | tuple) else results[0]

    def revise(self, result: Result, line: int, role: Literal["keep", "write"] = "write", seed: int = 0) -> Result:
        """A result in which one of its `lines` is the input's own again or is written anew. Nothing else moves."""
        if result.options.method == "paper":
            raise OptionError("revise needs the default method: the paper's method does not work line by line")
        if line not in range(len(result.lines)) or role not in ("keep", "write"):
            raise OptionError(f"revise needs a line from 0 to {len(result.lines) - 1}, and the role 'keep' or 'write'")
        options, taste = replace(result.options, seed=seed), self._listeners.taste(result.profile)
        with one_thread():
            take = revised(self._model(result.profile, options), result.source, taste, options, result.take, line, role)
        return Result.of(result.source, take, result.profile, result.options, [])

    def tuned_model(self, profile: Profile, method: str | None = None) -> UPMTForCausalLM:
        """The plain model that a profile decodes with. An adapter for another base or method is tuned anew."""
        return self._listeners.model(profile, method or profile.recipe.method)

    def _sanitize_parameters(self, **request: Any) -> tuple[dict, dict, dict]:
        return request, request, request

    def preprocess(self, song: OneSong, **request: Any) -> Analysis:
        """Find the song's melody, beat, keys, chords, lines and sections."""
        return _analysed(
            song,
            Options.parse(track=request.get("track"), song_key=request.get("song_key"), metre=request.get("metre")),
        )

    def _forward(self, song: Analysis, **request: Any) -> list[Result]:
        request = self._forward_params | request
        profile = self._profile(request)
        options, taste = _options(request, profile), self._listeners.taste(profile)
        with one_thread():
            model = self._model(profile, options)
            takes, notices = compose_takes(model, song, taste, options, request.get("logits_processor") or ())
        return [Result.of(song, take, profile, options, notices) for take in takes]

    def postprocess(self, results: list[Result], takes: int | None = None, **_: Any) -> Result | list[Result]:
        """Without `takes` there is one result, and it comes alone."""
        return results[0] if takes is None else results

    def get_iterator(self, songs: Iterable[OneSong], _workers: int, _batch_size: int, *steps: dict) -> Iterable[Any]:
        """Each song's result as it is needed. Songs are not tensors, so no `DataLoader` collates them."""
        return (self.run_single(song, *steps) for song in songs)

    def _model(self, profile: Profile, options: Options) -> UPMTForCausalLM:
        return self._listeners.untuned if options.instant else self.tuned_model(profile, options.method)

    def _profile(self, request: dict[str, Any]) -> Profile:
        profile, favorite = request.get("profile"), request.get("favorite")
        if favorite is not None and profile is None:
            asked = Options.parse(**_controls(request))
            settings = {name: getattr(asked, name) for name in ("method", "events", "instant", "seed")}
            return self.personalize(favorite, **settings)
        if favorite is not None or profile is None:
            raise OptionError("give either a profile or a favorite")
        return profile if isinstance(profile, Profile) else Profile.from_pretrained(profile)


def _controls(request: dict[str, Any]) -> dict[str, Any]:
    others = ("profile", "favorite", "logits_processor", "batch_size")
    return {name: value for name, value in request.items() if value is not None and name not in others}


def _options(request: dict[str, Any], profile: Profile) -> Options:
    controls = _controls(request)
    method = controls.setdefault("method", "default" if controls.get("instant") else profile.recipe.method)
    controls.setdefault("events", profile_events(profile, method))
    options = Options.parse(**controls)
    return replace(options, instant=True) if profile.adapter is None and method == "default" else options


def _title(song: Analysis) -> str:
    return song.song.title or (Path(song.song.name).stem if song.song.path else "")


def _listed(songs: Songs) -> list[OneSong]:
    return list(songs) if isinstance(songs, list | tuple) else [songs]


def _analysed(song: OneSong, options: Options) -> Analysis:
    if isinstance(song, Analysis):
        if (options.track, options.song_key, options.metre) == (None, None, None):
            return song
        song = song.song
    return analyse(song, track=options.track, key=options.song_key, metre=options.metre)
