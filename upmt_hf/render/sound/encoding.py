"""Sound files, written block by block."""

import wave
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np

from upmt_hf.render.sound.performance import RATE

_MP3_BITS_A_SECOND = 160_000
_MP3_EFFORT = "7"  # LAME's -q, from 0 (slowest) to 9


def write_wav(file: BinaryIO, blocks: Iterable[np.ndarray], frames: int) -> None:
    """Write a 16-bit stereo WAV file of so many frames. Blocks are (frames, 2), between -1 and 1."""
    with wave.open(file, "wb") as writer:
        writer.setparams((2, 2, RATE, frames, "NONE", ""))
        for block in blocks:
            writer.writeframesraw((block * np.iinfo(np.int16).max).astype(np.int16).tobytes())


def write_mp3(file: BinaryIO, blocks: Iterable[np.ndarray], title: str) -> None:
    """Write a stereo MP3 file. Blocks are (frames, 2), between -1 and 1."""
    import av

    # Windows and many car radios read no later version of the tags.
    with av.open(file, "w", format="mp3", options={"id3v2_version": "3"}) as container:
        container.metadata["title"] = title
        stream = container.add_stream("libmp3lame", RATE, {"compression_level": _MP3_EFFORT}, layout="stereo")
        stream.codec_context.bit_rate = _MP3_BITS_A_SECOND
        for block in blocks:
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(block.T), format="fltp", layout="stereo")
            frame.sample_rate = RATE
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
