"""The `upmt` command."""

import os

# Before numpy loads. Its matrices here are small, and its idle threads would spin on cores that other songs could use.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
