"""Serve the page of `upmt app` on a Space. The variable UPMT_MODEL names another base than the packaged one."""

import os

from upmt_hf import BASE_MODEL, UPMTPipeline
from upmt_hf.app import launch

if __name__ == "__main__":
    pipe = UPMTPipeline.from_pretrained(os.environ.get("UPMT_MODEL", BASE_MODEL))
    launch(pipe, host=os.environ.get("GRADIO_SERVER_NAME", "127.0.0.1"))  # a Space sets it to 0.0.0.0
