"""Which event runs which handler, and how the page's values reach it."""

import dataclasses
import html
import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import gradio as gr

from upmt_hf.app import limits
from upmt_hf.app.form import Form
from upmt_hf.app.handlers import Handlers, Request, Updates, Visit
from upmt_hf.app.layout import Page
from upmt_hf.errors import UPMTError

_TAKE = "midi wav result_player roll scores notices quotes metrics"
_SONG = "song_example song_player song_about track"
_FAVORITES = "favorite_examples favorites_player favorites_about favorite_tracks"
# The slider stays in view above the result.
_SCROLL_TO_RESULT = (
    "() => setTimeout(() => document.getElementById('strength').scrollIntoView({behavior: 'smooth'}), 300)"
)


def connect(server: gr.Blocks, page: Page, do: Handlers) -> None:
    """Attach the handlers to a page, inside the context of its `server`."""
    on = partial(_on, page, gr.State(Visit(), time_to_live=limits.IDLE_SECONDS))
    work = {"concurrency_id": "model", "progress_on": page.status}

    clicked = on([page.go.click], do.transfer, f"{_TAKE} take results", api="transfer", **work)
    slid = on([page.strength.release], do.transfer_one, f"{_TAKE} take results", **work)
    clicked.success(None, js=_SCROLL_TO_RESULT)
    on([slid.success], do.add_takes, "take", concurrency_id="model")
    for done in (clicked, slid):
        on([done.success], do.compare, "original_player favorite_player", concurrency_id="sound")
    on([page.take.input], do.show_take, _TAKE, extra=["take"], api="take", progress_on=page.result_player)
    on([page.keep_take.click], do.keep_take, "song", extra=["take"])

    new_song = [server.load, page.song.change, page.song_example.input]
    new_favorites = [server.load, page.favorites.change, page.favorite_examples.input, page.profile.change]
    on(new_song, partial(do.describe_song, fresh=True), _SONG)
    on([page.track.input], partial(do.describe_song, fresh=False), _SONG)
    on(new_favorites, partial(do.describe_favorites, fresh=True), _FAVORITES)
    on([menu.input for menu in page.favorite_tracks], partial(do.describe_favorites, fresh=False), _FAVORITES)
    _clear([page.favorites.upload, page.favorite_examples.input], page.profile, None)

    sound = {"concurrency_id": "sound"}
    on([page.hear_song_melody.click], do.hear_song_melody, "song_player", progress_on=page.song_about, **sound)
    for button, handler in ((page.hear_favorite_melody, do.hear_favorite_melody), (page.hear_hooks, do.hear_hooks)):
        on([button.click], handler, "favorites_player", progress_on=page.favorites_about, **sound)

    work["progress_on"] = page.profile
    on([page.save_profile.click], do.save_profile, "saved_profile", api="save_profile", **work)
    hub = ["repo_id", "token"]
    loaded = on([page.load_from_hub.click], do.load_from_hub, "profile", extra=hub, progress_on=page.profile)
    pushed = on([page.push_to_hub.click], do.push_to_hub, "hub_note", extra=[*hub, "public"], **work)
    _clear([loaded.then, pushed.then], page.token, "")


def _clear(triggers: Sequence[Any], part: Any, value: object) -> None:
    for trigger in triggers:
        trigger(lambda: value, outputs=part, show_progress="hidden", api_visibility="private")


def _on(
    page: Page,
    state: gr.State,
    triggers: Sequence[Any],
    handler: Callable[..., Updates],
    outputs: str,
    *,
    extra: Sequence[str] = (),
    api: str | None = None,
    progress_on: Any = None,
    concurrency_id: str | None = None,
) -> Any:
    """Run a handler on the form and the `extra` controls, and give its updates to the parts named in `outputs`."""
    fields = [field.name for field in dataclasses.fields(Form) if field.name != "favorite_tracks"]
    menus = ["favorite_track", *(f"favorite_track_{n}" for n in range(2, limits.FAVORITES + 1))]
    inputs = {name: getattr(page, name) for name in (*extra, *fields)} | dict(
        zip(menus, page.favorite_tracks, strict=True)
    )

    def run(visit: Visit, progress: gr.Progress, *values: Any) -> list[Any]:
        given = dict(zip(inputs, values, strict=True))
        form = Form(**{name: given[name] for name in fields}, favorite_tracks=[given[name] for name in menus])
        try:
            updates = handler(Request(visit, form, progress), *(given[name] for name in extra))
        except UPMTError as error:
            raise gr.Error(html.escape(str(error)), title="That did not work", print_exception=False) from None
        # Returning the state restarts its time to live.
        return [visit, *_flat([updates.get(name, gr.skip()) for name in outputs.split()])]

    # Gradio reads the API's names, and where the progress tracker goes, from the signature.
    defaults = {"visit": None, "progress": gr.Progress()} | dict.fromkeys(inputs)
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(name, kind, default=value) for name, value in defaults.items()])
    run.__dict__["__signature__"] = signature

    listen = triggers[0] if len(triggers) == 1 else partial(gr.on, triggers)
    return listen(
        run,
        [state, *inputs.values()],
        [state, *_flat([getattr(page, name) for name in outputs.split()])],
        api_name=api,
        api_description=inspect.getdoc(handler) if api else False,
        api_visibility="public" if api else "private",
        show_progress="full" if progress_on else "hidden",
        show_progress_on=progress_on,
        trigger_mode="always_last",
        concurrency_id=concurrency_id,
    )


def _flat(values: list[Any]) -> list[Any]:
    return [item for value in values for item in (value if isinstance(value, list) else [value])]
