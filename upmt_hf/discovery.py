"""Makes `import upmt_hf` enough for transformers to know the model, whichever of the two is imported first.

Registering takes torch and seconds, which reading a MIDI file must not cost. It cannot happen while transformers is
being imported either, as our own modules may be what imports it. So it waits for the first look-up that needs it.
"""

import sys
from collections.abc import Callable, Sequence
from functools import wraps
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any

# In each module of transformers, the class and the method with which a look-up by name starts.
LOOK_UPS = {
    "transformers.models.auto.configuration_auto": ("AutoConfig", "from_pretrained"),
    "transformers.models.auto.modeling_auto": ("AutoModelForCausalLM", "from_pretrained"),
    "transformers.models.auto.processing_auto": ("AutoProcessor", "from_pretrained"),
    "transformers.pipelines.base": ("PipelineRegistry", "check_task"),
}


def register_on_first_use() -> None:
    """Prepare the look-ups that are imported already, and the others when they are."""
    sys.meta_path.insert(0, _Finder())
    for name in LOOK_UPS.keys() & sys.modules.keys():
        _prepare(sys.modules[name])


class _Finder:
    """Lets the other finders find a module of `LOOK_UPS`, and prepares it once it has run."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in LOOK_UPS:
            return None
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, specs), None)
        if spec and spec.origin and type(spec.loader) is SourceFileLoader:
            spec.loader = _Loader(name, spec.origin)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _prepare(module)


def _prepare(module: ModuleType) -> None:
    class_name, method_name = LOOK_UPS[module.__name__]
    owner = getattr(module, class_name)
    method = getattr(owner, method_name)
    is_class_method = hasattr(method, "__func__")
    look_up = _registering(method.__func__ if is_class_method else method)
    setattr(owner, method_name, classmethod(look_up) if is_class_method else look_up)


def _registering(look_up: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(look_up)
    def register_and_look_up(owner: Any, *args: Any, **kwargs: Any) -> Any:
        registry = import_module("upmt_hf.registry")
        return look_up(owner, *map(registry.resolved, args), **kwargs)

    return register_and_look_up
