"""The web page that `upmt app` and the Space both serve."""

import gc
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import gradio as gr

from upmt_hf import demo
from upmt_hf.app import limits
from upmt_hf.app.handlers import Handlers
from upmt_hf.app.layout import THEME, Page
from upmt_hf.app.scratch import Scratch
from upmt_hf.app.wiring import connect
from upmt_hf.errors import OptionError
from upmt_hf.pipeline import UPMTPipeline


def launch(pipe: UPMTPipeline, host: str = "127.0.0.1", port: int | None = None) -> None:
    """Serve the page until interrupted. With no port, the first free one from 7860 is taken."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a stopped host deletes the files too
    with serving(pipe, host, port) as server:
        # One whole run pays for the slow imports, which would otherwise fall on the first click.
        pipe(demo.SONG, favorite=demo.FAVORITE).plot()
        # Figures are reference cycles, and Python seldom looks for those while it counts torch's many objects.
        gc.freeze()
        gc.collect()
        print(f"Open {server.local_url} in a browser. Ctrl+C stops the app.", flush=True)
        server.block_thread()


@contextmanager
def serving(pipe: UPMTPipeline, host: str = "127.0.0.1", port: int | None = None) -> Iterator[gr.Blocks]:
    """Serve the page in the background, at the yielded `local_url`. Every visitor's file is deleted afterwards."""
    # Even with analytics off, the queue keeps its past events and summarises them all after each one.
    os.environ.update(GRADIO_ANALYTICS_ENABLED="False", GRADIO_ANALYTICS_MAX_EVENTS="100")
    with Scratch(limits.IDLE_SECONDS) as scratch:
        with gr.Blocks(title="UPMT: a song that echoes your favorite", analytics_enabled=False) as server:
            connect(server, Page(), Handlers(pipe, scratch))
        server.queue(max_size=limits.QUEUE, api_open=False, default_concurrency_limit=limits.WORKERS)
        try:
            server.launch(
                server_name=host,
                server_port=port,
                share=False,
                prevent_thread_lock=True,
                quiet=True,
                max_threads=limits.THREADS,
                max_file_size=limits.UPLOAD_BYTES,
                state_session_capacity=limits.VISITORS,
                run_history=False,
                enable_monitoring=False,
                mcp_server=False,
                ssr_mode=False,
                footer_links=["api"],
                theme=THEME,
                css_paths=Path(__file__).with_name("style.css"),
                head_paths=Path(__file__).with_name("head.html"),
            )
        except (OSError, OverflowError) as error:
            place = f"port {port}" if port else "any port"
            raise OptionError(f"the app cannot listen on {place} of {host}; choose another with --port") from error
        try:
            yield server
        finally:
            server.close(verbose=False)
