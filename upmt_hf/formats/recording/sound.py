"""From the bytes of a sound or video file to samples."""

from collections.abc import Iterator
from itertools import groupby
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from upmt_hf.errors import SongError
from upmt_hf.formats.recording.spectrum import RATE

MAX_MINUTES = 20

# Playlists and scripts name other files, so only containers that hold their own sound are opened.
_OPTIONS = {
    "format_whitelist": "mp3,aac,wav,flac,ogg,aiff,caf,amr,mov,matroska,avi,asf,mpeg,mpegts",
    "protocol_whitelist": "none",
}
_DAMAGED = "the recording is damaged, or in a format that cannot be decoded"
_MAX_SECONDS = 60 * MAX_MINUTES + 1  # encoders pad the end
_MAX_BAD_PACKETS = 8  # tags and splices leave a few in files that play well
_LEAST_OF_STATED = 0.9  # share of the stated length that must be there
_LONGEST_DELAY = 60  # seconds; a later start is a broken clock
_MONO = 0.001  # power of the weaker direction in the stereo field, against the stronger
_LOUDEST = 2.0**16  # floating-point files may be scaled like 16-bit ones


def decode(file: BinaryIO) -> np.ndarray:
    """The middle and the side of a file's stereo field at `RATE`: (2, samples). A mono file has a silent side.

    Raises:
        SongError: The file is damaged, too long or without sound.
    """
    try:
        with _open(file) as container:
            _check_length(container)
        with _open(file) as container:
            return _middle_and_side(_samples(container))
    except (av.FFmpegError, OSError) as error:
        raise SongError(_DAMAGED) from error


def _open(file: BinaryIO) -> InputContainer:
    file.seek(0)
    return av.open(file, "r", container_options=_OPTIONS)


def _sound_track(container: InputContainer) -> av.AudioStream:
    if not container.streams.audio:
        raise SongError("the file has no sound track")
    track = container.streams.audio[0]
    if track.codec_context is None:
        raise SongError(_DAMAGED)
    return track


def _check_length(container: InputContainer) -> None:
    """Add up the packets, which takes a hundredth of the time of decoding them. Headers can be wrong."""
    track = _sound_track(container)
    unit = float(track.time_base or 0)
    seconds, size = 0.0, 0
    for packet in container.demux(track):
        seconds += (packet.duration or 0) * unit
        size += packet.size
        _check_limit(seconds)
    stated = (track.duration or 0) * unit
    # Where no header gives the length, the decoder guesses it from the size and the first bit rate.
    guessed = size > _LEAST_OF_STATED * stated * (track.codec_context.bit_rate or np.inf) / 8
    if 0 < seconds < _LEAST_OF_STATED * stated - 1 and not guessed:
        raise SongError(f"the recording is damaged: it holds {seconds:.0f} of its {stated:.0f} seconds")


def _check_limit(seconds: float) -> None:
    if seconds > _MAX_SECONDS:
        raise SongError(f"the recording is longer than the limit of {MAX_MINUTES} minutes")


def _frames(container: InputContainer) -> Iterator[av.AudioFrame]:
    bad_packets, seconds = 0, 0.0
    for packet in container.demux(_sound_track(container)):
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            bad_packets += 1
            if bad_packets > _MAX_BAD_PACKETS:
                raise
            continue
        for frame in frames:
            seconds += frame.samples / frame.sample_rate
            _check_limit(seconds)
            yield frame


def _delay(container: InputContainer) -> float:
    """The seconds of picture before a video's sound starts, which count in the times that a player shows."""
    track = _sound_track(container)
    seconds = (track.start_time or 0) * float(track.time_base or 0) - (container.start_time or 0) / av.time_base
    return seconds if container.streams.video and 0 < seconds < _LONGEST_DELAY else 0


def _samples(container: InputContainer) -> np.ndarray:
    """Left and right: (2, samples). Files that were joined may change their rate or channels on the way."""
    pieces: list[np.ndarray] = [np.zeros((2, round(_delay(container) * RATE)), np.float32)]
    for _, frames in groupby(_frames(container), lambda f: (f.sample_rate, f.layout.name, f.format.name)):
        resampler = av.AudioResampler("fltp", "stereo", RATE)
        for frame in frames:
            pieces += [piece.to_ndarray() for piece in resampler.resample(frame)]
        pieces += [piece.to_ndarray() for piece in resampler.resample(None)]
    samples = np.concatenate(pieces, axis=1)
    if not (samples.size and -_LOUDEST <= samples.min() <= samples.max() <= _LOUDEST):
        raise SongError("the recording is damaged or empty")
    return samples


def _middle_and_side(stereo: np.ndarray) -> np.ndarray:
    """Mono counts as the middle wherever it lies: on one channel only, or in opposite phase on the two."""
    (weaker, stronger), directions = np.linalg.eigh(stereo @ stereo.T)
    mixing = [directions[:, 1], [0, 0]] if weaker < _MONO * stronger else [[0.5, 0.5], [0.5, -0.5]]
    return np.array(mixing, np.float32) @ stereo
