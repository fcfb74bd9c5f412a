"""Sampled instruments, through the FluidSynth program and a General MIDI SoundFont."""

import os
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from upmt_hf.errors import OptionError
from upmt_hf.formats.midi import smf
from upmt_hf.formats.midi.smf import DRUM_CHANNEL
from upmt_hf.render.performance import DRUMS, RATE

SOUNDFONT_VARIABLE = "UPMT_SOUNDFONT"
_INSTALLED = (
    "/usr/share/sounds/sf2/default-GM.sf2",
    "/usr/share/sounds/sf2/FluidR3_GM.sf2",
    "/usr/share/soundfonts/default.sf2",
    "/usr/share/soundfonts/FluidR3_GM.sf2",
    "/usr/share/sounds/sf3/default-GM.sf3",
    "/opt/homebrew/share/soundfonts/default.sf2",
    "/usr/local/share/soundfonts/default.sf2",
)
# Effects are off because the mix adds one room to every stem; loading only the samples in use is faster.
_SETTINGS = f"-niq -r {RATE} -z 4096 -C 0 -R 0 -T raw -O float -o synth.dynamic-sample-loading=1 -o synth.polyphony=96"
_TIMEOUT = 60  # seconds
_TICKS_A_SECOND = 1000


def find_soundfont() -> Path | None:
    """The SoundFont that `UPMT_SOUNDFONT` names, or else the system's. None without one or without FluidSynth."""
    named = os.environ.get(SOUNDFONT_VARIABLE)
    if named and not Path(named).is_file():
        raise OptionError(f"{named}: {SOUNDFONT_VARIABLE} names a SoundFont that does not exist")
    if not shutil.which("fluidsynth"):
        return None
    return next((path.resolve() for path in map(Path, [named] if named else _INSTALLED) if path.is_file()), None)


def play(sounds: np.ndarray, length: int, soundfont: Path) -> np.ndarray | None:
    """`length` mono samples of a `SOUND` table, or None if FluidSynth fails."""
    with tempfile.TemporaryDirectory(prefix="upmt-") as folder:
        score, recording = Path(folder, "score.mid"), Path(folder, "recording.raw")
        score.write_bytes(_midi(sounds, length / RATE))
        command = ["fluidsynth", *_SETTINGS.split(), "-F", str(recording), str(soundfont), str(score)]
        try:
            subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=_TIMEOUT)
            stereo = np.fromfile(recording, np.float32, count=2 * length)
        except (OSError, subprocess.SubprocessError):
            return None
    return stereo[::2] + stereo[1::2] if len(stereo) == 2 * length and stereo.any() else None


def _midi(sounds: np.ndarray, seconds: float) -> bytes:
    """A plain file, since FluidSynth refuses many that people have. Programs too rare for a channel share one."""
    programs, counts = np.unique(sounds["program"][sounds["program"] != DRUMS], return_counts=True)
    free = [channel for channel in range(16) if channel != DRUM_CHANNEL]
    assigned = dict(zip(programs[np.argsort(-counts, kind="stable")].tolist(), free, strict=False))
    channel_of = np.zeros(DRUMS + 1, int)
    channel_of[[*assigned, DRUMS]] = [*assigned.values(), DRUM_CHANNEL]
    events: list[tuple[int, ...]] = [(0, smf.PROGRAM | channel, program) for program, channel in assigned.items()]

    # A key is released before it is struck again, or the first note's release would end the second.
    struck_again: dict[tuple[int, int], int] = {}
    for start, end, pitch, velocity, program, _ in reversed(sounds.tolist()):
        channel, on = int(channel_of[program]), round(start * _TICKS_A_SECOND)
        off = round(end * _TICKS_A_SECOND)
        off = min(off, struck_again.get((channel, pitch), off))
        if off > on:
            events += [(on, smf.NOTE_ON | channel, pitch, velocity), (off, smf.NOTE_OFF | channel, pitch, 0)]
        struck_again[channel, pitch] = on
    events.append((round((seconds + 0.5) * _TICKS_A_SECOND), smf.META, smf.END, 0))

    body, now = bytearray(), 0
    for tick, *message in sorted(events):
        delta, now = tick - now, tick
        body += bytes([0x80 | delta >> 14, 0x80 | delta >> 7 & 0x7F, delta & 0x7F, *message])
    header = struct.pack(">4sIHHH4sI", b"MThd", 6, 0, 1, _TICKS_A_SECOND // 2, b"MTrk", len(body))
    return header + body
