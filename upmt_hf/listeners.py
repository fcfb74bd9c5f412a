"""What a pipeline has worked out for each profile, with a bound on how many tuned models it holds."""

import copy
import threading
import warnings
from collections import deque
from dataclasses import dataclass, field
from functools import cached_property
from weakref import WeakKeyDictionary, ref

import torch

from upmt_hf.generation.taste import Taste
from upmt_hf.model.adapter import Adapter, merged
from upmt_hf.model.loading import Base
from upmt_hf.model.modeling_upmt import UPMTForCausalLM
from upmt_hf.profile.profile import Profile
from upmt_hf.profile.recipe import Recipe

PAPER_MEMORY = 128  # tokens that the paper's model attends to while it decodes
MOST_MODELS = 8  # each is a copy of the base; an older one is merged again when it is next needed


@dataclass
class _Listener:
    taste: Taste
    adapters: dict[str, Adapter] = field(default_factory=dict)  # by method
    models: dict[str, UPMTForCausalLM] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)


class Listeners:
    """Safe to share between threads. What belongs to a profile goes when the profile does.

    Args:
        base: It is left unchanged.
        dtype: In which the default method composes.
    """

    def __init__(self, base: Base, dtype: torch.dtype) -> None:
        self._base, self._dtype = base, dtype
        self._known: WeakKeyDictionary[Profile, _Listener] = WeakKeyDictionary()
        self._merged: deque[tuple[ref[_Listener], str]] = deque()
        self._lock = threading.Lock()

    def taste(self, profile: Profile) -> Taste:
        """A profile's hooks and patterns."""
        return self._listener(profile).taste

    @cached_property
    def untuned(self) -> UPMTForCausalLM:
        """The model of instant mode."""
        model = self._base.model
        return model if model.dtype == self._dtype else copy.deepcopy(model).to(self._dtype)

    def model(self, profile: Profile, method: str) -> UPMTForCausalLM:
        """The plain model that a profile decodes with. An adapter for another base or method is tuned anew."""
        listener = self._listener(profile)
        with listener.lock:
            if (model := listener.models.get(method)) is None:
                if method not in listener.adapters:
                    listener.adapters[method] = self._adapter(profile, method)
                model = listener.models[method] = merged(self._base.model, listener.adapters[method])
                if method == "paper":
                    model.config.sliding_window = min(PAPER_MEMORY, model.config.sliding_window)
                else:
                    model.to(self._dtype)
                self._make_room(listener, method)
            return model

    def _listener(self, profile: Profile) -> _Listener:
        with self._lock:
            return self._known.setdefault(profile, _Listener(Taste(profile.favorites, profile.tunes)))

    def _make_room(self, newest: _Listener, method: str) -> None:
        with self._lock:
            self._merged.append((ref(newest), method))
            if len(self._merged) > MOST_MODELS:
                oldest, its_method = self._merged.popleft()
                if listener := oldest():
                    del listener.models[its_method]

    def _adapter(self, profile: Profile, method: str) -> Adapter:
        recipe, adapter = profile.recipe, profile.adapter
        if method != recipe.method:
            recipe, adapter = Recipe.preset(method, events=profile_events(profile, method), seed=recipe.seed), None
        if adapter and adapter.base != self._base.identity:
            warnings.warn("The profile was tuned on another base, so it is tuned again for this one.", stacklevel=2)
            adapter = None
        if adapter is None:
            from upmt_hf.training.tuning import personalize  # peft is slow to import

            adapter = personalize(self._base, profile.favorites, recipe).adapter
        assert adapter is not None
        return adapter


def profile_events(profile: Profile, method: str) -> tuple[str, ...]:
    """The profile's events; but if they are only its own method's default, the default of the method in use."""
    recipe = profile.recipe
    is_default = recipe.events == Recipe.preset(recipe.method).events
    return Recipe.preset(method).events if is_default else recipe.events
