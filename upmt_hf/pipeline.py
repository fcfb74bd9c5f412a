"""The pipeline: personalize on a favorite, then transfer any song."""

import os
import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self
from weakref import WeakKeyDictionary

import torch
from peft import LoraConfig
from transformers import LogitsProcessor, Pipeline

from upmt_hf.editing.rewrite import rewrite
from upmt_hf.errors import OptionError
from upmt_hf.formats.song import SongSource
from upmt_hf.generation.scope import song_shift
from upmt_hf.generation.takes import compose_takes
from upmt_hf.generation.taste import Taste
from upmt_hf.hub import Token
from upmt_hf.model.adapter import Adapter, merged
from upmt_hf.model.loading import BASE_MODEL, Base, load_base
from upmt_hf.model.modeling_upmt import UPMTForCausalLM
from upmt_hf.model.threads import one_thread
from upmt_hf.music.analysis import Analysis, analyse
from upmt_hf.music.lead import Lead
from upmt_hf.options import Options, parse_events, parse_track
from upmt_hf.profile.profile import Profile
from upmt_hf.profile.recipe import Recipe
from upmt_hf.result import Result

MEMORY = 128  # tokens that a tuned model attends to while it decodes, as in the paper

Songs = SongSource | Analysis | list[Any] | tuple[Any, ...]


@dataclass
class _Listener:
    """What has been worked out from one profile."""

    taste: Taste
    models: dict[str, UPMTForCausalLM] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)


class UPMTPipeline(Pipeline):
    """Rewrites a song's melody so that it echoes a favorite. One pipeline serves many profiles, from many threads.

    Example:
        >>> pipe = UPMTPipeline.from_pretrained()
        >>> profile = pipe.personalize("favorite.mid")
        >>> pipe("song.mid", profile=profile, seed=0).save("out.mid")
    """

    _load_tokenizer = _load_processor = _load_image_processor = _load_feature_extractor = False

    def __init__(self, model: UPMTForCausalLM | Base, **kwargs: Any) -> None:
        self.base = model if isinstance(model, Base) else Base.of(model.eval())
        if kwargs.get("device") is None:  # `Pipeline` would take a GPU unasked
            kwargs["device"] = self.base.model.device
        super().__init__(self.base.model, **{"task": "music-transfer"} | kwargs)
        self._listeners: WeakKeyDictionary[Profile, _Listener] = WeakKeyDictionary()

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
        """Load the packaged base, a folder or a Hub id."""
        return cls(load_base(name_or_path, revision=revision, token=token, device=device, dtype=dtype))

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
        lora_config: LoraConfig | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> Profile:
        """Learn one or several favorites. The base is left unchanged.

        Args:
            favorites: Paths, bytes or binary file objects.
            method: "default", or "paper" to train as the paper does.
            events: What the profile's transfers change unless they say otherwise; pitch by default.
            track: The favorites' melody part, as `upmt inspect` numbers it.
            instant: Keep the melodies, and fine-tune nothing.
            seed: The same seed gives the same adapter.
            alpha: The favorite-aware loss's weight for every token class (Equation 3).
            lora_config: The adapter's shape.
            progress: Called with the steps done and the most that there will be.
        """
        Options.parse(method=method, instant=instant, seed=seed)
        recipe = Recipe.preset(method, events=parse_events(events), seed=seed, alpha=alpha)
        leads = [_analysed(song, Options(track=parse_track(track))).lead for song in _listed(favorites)]
        return (
            Profile(leads, recipe)
            if instant
            else self._tuned(leads, recipe, lora_config=lora_config, progress=progress)
        )

    def __call__(
        self,
        song: Songs,
        *,
        profile: Profile | str | os.PathLike[str] | None = None,
        favorite: Songs | None = None,
        logits_processor: Sequence[LogitsProcessor] = (),
        **options: Any,
    ) -> Any:
        """Transfer a song, or each of a list.

        Args:
            song: A path, bytes or a binary file object.
            profile: From `personalize`, or its folder or Hub id.
            favorite: In place of a profile, songs to personalize on first.
            logits_processor: Further rules. They run after the method's own, wherever a token is open.
            **options: See `Options.parse`. `method` and `events` default to the profile's.

        Returns:
            A `Result`, or with `takes` a list of them, best first.
        """
        given = self._forward_params | {name: value for name, value in options.items() if value is not None}
        usual = given.pop("profile", None), given.pop("favorite", None)  # from `transformers.pipeline(...)`
        if profile is None and favorite is None:
            profile, favorite = usual
        profile = self._profile(profile, favorite, given)
        given.setdefault("events", profile.recipe.events)
        given.setdefault("method", "default" if given.get("instant") else profile.recipe.method)
        asked = Options.parse(**given)
        if profile.adapter is None and asked.method == "default":
            asked = replace(asked, instant=True)
        results = []
        for each in _listed(song):
            takes = self.postprocess(self._forward(self.preprocess(each, asked), profile, asked, logits_processor))
            results.append(takes if "takes" in given else takes[0])
        return results if isinstance(song, list | tuple) else results[0]

    def _profile(
        self, profile: Profile | str | os.PathLike[str] | None, favorite: Songs | None, options: dict[str, Any]
    ) -> Profile:
        if favorite is not None and profile is None:
            asked = Options.parse(**options)
            return self.personalize(
                favorite, method=asked.method, events=asked.events, instant=asked.instant, seed=asked.seed
            )
        if favorite is not None or profile is None:
            raise OptionError("give either a profile or a favorite")
        return profile if isinstance(profile, Profile) else Profile.from_pretrained(profile)

    def _sanitize_parameters(self, **options: Any) -> tuple[dict, dict, dict]:
        return {}, options, {}

    def preprocess(self, song: SongSource | Analysis, options: Options) -> Analysis:
        """Find the song's melody, beat, key and chords."""
        return _analysed(song, options)

    def _forward(
        self, song: Analysis, profile: Profile, options: Options, processors: Sequence[LogitsProcessor]
    ) -> list[Result]:
        listener = self._listener(profile)
        taste = Taste(profile.tunes, options.hook) if options.hook else listener.taste
        with one_thread():
            model = self.model if options.instant else self.tuned_model(profile, options.method)
            leads, notices = compose_takes(model, song, taste, options, processors)
        shift = song_shift(song.lead, profile.favorites[0], options)
        return [
            Result(song, rewrite(song, lead, shift), profile.favorites, taste.hooks, options, shift, notices)
            for lead in leads
        ]

    def postprocess(self, results: list[Result]) -> list[Result]:
        """Put the best take first."""
        return sorted(results, key=lambda result: -result.merit) if len(results) > 1 else results

    def tuned_model(self, profile: Profile, method: str | None = None) -> UPMTForCausalLM:
        """The plain model that a profile decodes with. An adapter for another base or method is tuned anew."""
        method = method or profile.recipe.method
        listener = self._listener(profile)
        with listener.lock:
            if method not in listener.models:
                listener.models[method] = merged(self.model, self._adapter(profile, method))
                listener.models[method].config.sliding_window = min(MEMORY, self.model.config.sliding_window)
            return listener.models[method]

    def _listener(self, profile: Profile) -> _Listener:
        return self._listeners.get(profile) or self._listeners.setdefault(profile, _Listener(Taste(profile.tunes)))

    def _adapter(self, profile: Profile, method: str) -> Adapter:
        recipe, adapter = profile.recipe, profile.adapter
        if method != recipe.method:
            recipe, adapter = Recipe.preset(method, events=recipe.events, seed=recipe.seed), None
        if adapter and adapter.base != self.base.identity:
            warnings.warn("The profile was tuned on another base, so it is tuned again for this one.", stacklevel=2)
            adapter = None
        adapter = adapter or self._tuned(profile.favorites, recipe).adapter
        assert adapter is not None
        return adapter

    def _tuned(self, favorites: list[Lead], recipe: Recipe, **settings: Any) -> Profile:
        from upmt_hf.training.personalize import personalize  # Trainer and datasets are slow to import

        return personalize(self.base, favorites, recipe, **settings)


def _listed(songs: Songs) -> list[SongSource | Analysis]:
    return list(songs) if isinstance(songs, list | tuple) else [songs]


def _analysed(song: SongSource | Analysis, options: Options) -> Analysis:
    if isinstance(song, Analysis):
        if (options.track, options.song_key, options.metre) == (None, None, None):
            return song
        song = song.song
    return analyse(song, track=options.track, key=options.song_key, metre=options.metre)
