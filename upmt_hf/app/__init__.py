"""The web page and the API that `upmt app` and the Space both serve, on Gradio's server."""

import gc
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import gradio as gr
from fastapi import Depends
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from upmt_hf import demo
from upmt_hf.app import limits
from upmt_hf.app.api import Api, refuse_urls
from upmt_hf.app.host import Host
from upmt_hf.app.page.routes import Site
from upmt_hf.app.scratch import Scratch
from upmt_hf.errors import OptionError
from upmt_hf.pipeline import UPMTPipeline

_FORM_BYTES = 2**16  # what a request may hold beside its file


def launch(pipe: UPMTPipeline, host: str = "127.0.0.1", port: int | None = None) -> None:
    """Serve the page until interrupted. With no port, the first free one from 7860 is taken."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a stopped host deletes the files too
    with serving(pipe, host, port) as server:
        # One whole run pays for the slow imports, which would otherwise fall on the first click.
        next(pipe(demo.SONG, favorite=demo.FAVORITE).audio().blocks())
        # Visits are reference cycles, and Python seldom looks for those while it counts torch's many objects.
        gc.freeze()
        gc.collect()
        print(f"Open {server.local_url} in a browser. Ctrl+C stops the app.", flush=True)
        server.block_thread()


@contextmanager
def serving(pipe: UPMTPipeline, host: str = "127.0.0.1", port: int | None = None) -> Iterator[gr.Blocks]:
    """Serve the page in the background, at the yielded `local_url`. Every visitor's file is deleted afterwards."""
    # Even with analytics off, the queue keeps its past events and summarises them all after each one.
    os.environ.update(GRADIO_ANALYTICS_ENABLED="False", GRADIO_ANALYTICS_MAX_EVENTS="100")
    shared = Host(pipe)
    web = {
        "routes": Site(shared).routes(),  # these come first, so the page takes the place of Gradio's own
        "dependencies": [Depends(refuse_urls)],
        "middleware": [Middleware(RequestBodyLimitMiddleware, max_body_size=limits.UPLOAD_BYTES + _FORM_BYTES)],
    }
    with Scratch(limits.IDLE_SECONDS, after_sweep=shared.forget_idle) as scratch:
        with gr.Blocks(title="UPMT", analytics_enabled=False) as server:
            Api(shared, scratch).attach()
        server.queue(max_size=limits.QUEUE, api_open=False, default_concurrency_limit=limits.WORKERS)
        try:
            server.launch(
                server_name=host,
                server_port=port,
                share=False,
                prevent_thread_lock=True,
                quiet=True,
                max_file_size=limits.UPLOAD_BYTES,
                state_session_capacity=limits.VISITORS,
                run_history=False,
                enable_monitoring=False,
                mcp_server=False,
                ssr_mode=False,
                app_kwargs=web,
            )
        except (OSError, OverflowError) as error:
            place = f"port {port}" if port else "any port"
            raise OptionError(f"the app cannot listen on {place} of {host}; choose another with --port") from error
        try:
            yield server
        finally:
            server.close(verbose=False)
