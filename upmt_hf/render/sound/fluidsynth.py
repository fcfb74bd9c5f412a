"""Sampled instruments, through the FluidSynth program and a General MIDI SoundFont."""

import os
import shutil
import subprocess
import tempfile
import threading
from collections import Counter
from pathlib import Path

import numpy as np

from upmt_hf.errors import OptionError, UPMTError
from upmt_hf.formats.midi import smf
from upmt_hf.formats.midi.build import from_tracks
from upmt_hf.formats.midi.smf import PAN
from upmt_hf.formats.playing import MIDDLE
from upmt_hf.render.sound.performance import BLOCK, DRUMS, RATE, Blocks, Performance

SOUNDFONT_VARIABLE = "UPMT_SOUNDFONT"
BUILT_IN = "built-in"  # the value of that variable which asks for no FluidSynth
PATIENCE = 60  # seconds to wait for one block

_INSTALLED = (
    "/usr/share/sounds/sf2/default-GM.sf2",
    "/usr/share/sounds/sf2/FluidR3_GM.sf2",
    "/usr/share/soundfonts/default.sf2",
    "/usr/share/soundfonts/FluidR3_GM.sf2",
    "/usr/share/sounds/sf3/default-GM.sf3",
    "/opt/homebrew/share/soundfonts/default.sf2",
    "/usr/local/share/soundfonts/default.sf2",
)
_SETTINGS = (
    f"-niq -r {RATE} -z 4096 -T raw -O float -F -",  # raw samples on stdout
    "-C 0 -R 0",  # no effects, since the mix adds one room to every part
    "-o synth.dynamic-sample-loading=1 -o synth.lock-memory=0 -o synth.polyphony=96",  # a quick start
    "-o synth.default-soundfont=",  # or it would play this in place of a damaged one
)
_BLOCK_BYTES = BLOCK * 2 * np.dtype(np.float32).itemsize
_TICKS_A_SECOND = 1000
*_OWN_CHANNELS, _SHARED_CHANNEL = (channel for channel in range(16) if channel != smf.DRUM_CHANNEL)
_BEND_RANGE, _WHEEL_MIDDLE = 48, 8192  # semitones each way, and steps
_SET_BEND_RANGE = ((101, 0), (100, 0), (6, _BEND_RANGE))  # (controller, value): registered parameter 0


def find_soundfont() -> Path | None:
    """The SoundFont that `UPMT_SOUNDFONT` names, or else the system's. None if the built-in synthesizer is to play.

    Raises:
        OptionError: The one that is named cannot be played.
    """
    named = os.environ.get(SOUNDFONT_VARIABLE)
    if not named:
        installed = (path for path in map(Path, _INSTALLED) if path.is_file())
        return next(installed, None) if shutil.which("fluidsynth") else None
    if named == BUILT_IN:
        return None
    if not Path(named).is_file():
        raise OptionError(f"{named}: {SOUNDFONT_VARIABLE} names a SoundFont that does not exist")
    if not shutil.which("fluidsynth"):
        raise OptionError(f"{SOUNDFONT_VARIABLE} names a SoundFont, but the fluidsynth program is not installed")
    return Path(named).resolve()


def play(performance: Performance, count: int, soundfont: Path) -> Blocks:
    """The first `count` blocks of a performance. FluidSynth runs ahead of the reader by a pipe's buffer only.

    Raises:
        UPMTError: FluidSynth failed, with what it said.
    """
    with tempfile.TemporaryDirectory(prefix="upmt-") as folder:
        score, log = Path(folder, "score.mid"), Path(folder, "log.txt")
        score.write_bytes(_score(performance, seconds=(count + 1) * BLOCK / RATE))
        with _started(soundfont, score, log) as process:
            try:
                for _ in range(count):
                    data = _next_block(process)
                    errors = [line for line in log.read_text(errors="replace").splitlines() if _is_fatal(line)]
                    if errors or len(data) < _BLOCK_BYTES:
                        raise _failure(soundfont, errors[0] if errors else "it stopped before the end of the song")
                    yield np.frombuffer(data, np.float32).reshape(BLOCK, 2).T
            finally:
                process.kill()


def _started(soundfont: Path, score: Path, log: Path) -> subprocess.Popen[bytes]:
    command = ["fluidsynth", *" ".join(_SETTINGS).split(), str(soundfont), str(score)]
    try:
        with log.open("wb") as stderr:
            return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=stderr)
    except OSError as error:
        raise _failure(soundfont, str(error)) from error


def _next_block(process: subprocess.Popen[bytes]) -> bytes:
    """A block's bytes, or fewer if the process ends or hangs."""
    assert process.stdout is not None
    watchdog = threading.Timer(PATIENCE, process.kill)
    watchdog.start()
    try:
        return process.stdout.read(_BLOCK_BYTES)
    finally:
        watchdog.cancel()


def _is_fatal(line: str) -> bool:
    """Whether a line of the log tells of a failure. Given a bad SoundFont, FluidSynth goes on and plays silence."""
    return any(sign in line.lower() for sign in ("error", "failed to load", "not a soundfont"))


def _failure(soundfont: Path, cause: str) -> UPMTError:
    advice = f"set {SOUNDFONT_VARIABLE} to another SoundFont, or to {BUILT_IN}"
    return UPMTError(f"FluidSynth could not play {soundfont.name} ({cause.strip()}); {advice}")


def _score(performance: Performance, seconds: float) -> bytes:
    """A plain file of one track, since FluidSynth refuses many that people have and plays 16 channels only.

    The busiest of the song's channels get one each. Any others share the last, and do not bend.
    """
    sounds = performance.sounds
    busiest = Counter(sounds["channel"][sounds["program"] != DRUMS].tolist()).most_common(len(_OWN_CHANNELS))
    own = {source: channel for (source, _), channel in zip(busiest, _OWN_CHANNELS, strict=False)}
    messages: smf.Messages = []
    for source, channel in own.items():
        messages += _bends(performance, source, channel, seconds)
    messages += _notes(sounds, own)
    messages.append((round(seconds * _TICKS_A_SECOND), smf.meta(smf.TEXT)))  # FluidSynth stops at the last event
    return from_tracks([messages], division=_TICKS_A_SECOND // 2)  # at the default of two quarter notes a second


def _bends(performance: Performance, source: int, channel: int, seconds: float) -> smf.Messages:
    times, semitones = performance.bend(source, 0, seconds)
    wheel = np.clip(np.rint(_WHEEL_MIDDLE * (1 + semitones / _BEND_RANGE)), 0, 2 * _WHEEL_MIDDLE - 1).astype(int)
    messages = [(0, bytes([smf.CONTROL | channel, *setting])) for setting in _SET_BEND_RANGE]
    for time, value in zip(times.tolist(), wheel.tolist(), strict=True):
        messages.append((round(time * _TICKS_A_SECOND), bytes([smf.BEND | channel, value & 0x7F, value >> 7])))
    return messages


def _notes(sounds: np.ndarray, own: dict[int, int]) -> smf.Messages:
    """Each note, after the program and the pan that it needs. On one tick, releases come first."""
    presses: smf.Messages = []
    releases: smf.Messages = []
    last_release: dict[tuple[int, int], int] = {}  # by (channel, key), an index into `releases`
    settings: dict[int, tuple[int, int]] = {}
    for start, end, pan, key, pitch, velocity, program, source, _ in sounds.tolist():
        if program == DRUMS:
            channel, program = smf.DRUM_CHANNEL, 0
        elif source in own:
            channel = own[source]
        else:
            channel, key = _SHARED_CHANNEL, pitch
        on, place = round(start * _TICKS_A_SECOND), round(MIDDLE * (1 + pan))
        if settings.get(channel) != (program, place):
            settings[channel] = program, place
            presses.append((on, bytes([smf.PROGRAM | channel, program])))
            presses.append((on, bytes([smf.CONTROL | channel, PAN, place])))
        press, release = smf.note(channel, on, round(end * _TICKS_A_SECOND), key, velocity)
        # A key is released before it is struck again, or the first note's release would end the second.
        if (earlier := last_release.get((channel, key))) is not None:
            releases[earlier] = min(releases[earlier][0], on), release[1]
        last_release[channel, key] = len(releases)
        presses.append(press)
        releases.append(release)
    return releases + presses
