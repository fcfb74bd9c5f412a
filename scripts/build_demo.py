"""Arrange the tunes of `upmt_hf/demo/tunes.toml` and write them beside it as MIDI files."""

import io
import itertools
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import mido

from upmt_hf import demo
from upmt_hf.files import write_atomically
from upmt_hf.theory.keys import parse_pitch

TUNES = Path(demo.__file__).with_name("tunes.toml")
DIVISION = 480
CHORD_SHAPES = {"": (0, 4, 7), "m": (0, 3, 7), "7": (0, 4, 10)}
LOWEST_PIANO, LOWEST_BASS = 52, 33
KICK, RIM, HAT = 36, 37, 42


class Note(NamedTuple):
    """Times are in quarter notes."""

    part: str
    start: float
    length: float
    pitch: int
    velocity: int


class Style(NamedTuple):
    """What is played within a bar, from each (start, length)."""

    piano: list[tuple[float, float, tuple[int, ...]]]  # with the voices of the chord, from the lowest
    bass: list[tuple[float, float]]
    drums: tuple[tuple[float, int], ...] = ()


ALL = (0, 1, 2)
STYLES = {
    "broken": Style([(i / 2, 0.5, (voice,)) for i, voice in enumerate((0, 1, 2, 1) * 2)], [(0, 2), (2, 2)]),
    "hymn": Style([(beat, 1, ALL) for beat in range(4)], [(0, 2), (2, 2)]),
    "waltz": Style([(1, 0.8, ALL), (2, 0.8, ALL)], [(0, 3)]),
    "two-step": Style([(1, 0.7, ALL), (3, 0.7, ALL)], [(0, 1.5), (2, 1.5)], ((1, HAT), (3, HAT))),
    "dance": Style(
        [(0, 0.9, ALL), (1, 0.5, ALL), (2, 0.9, ALL), (3, 0.5, ALL)],
        [(0, 1.5), (2, 1.5)],
        ((0, KICK), (1, RIM), (1, HAT), (2, KICK), (3, RIM), (3, HAT), (3.5, HAT)),
    ),
}


def melody(text: str, start: float, beats: int, transpose: int) -> Iterator[Note]:
    """The notes of a section whose first full bar begins at `start`."""
    bars = [[token.partition(":") for token in bar.split()] for bar in text.split("|")]
    lengths = [sum(float(length or 1) for _, _, length in bar) for bar in bars]
    if any(length != beats for length in lengths[1:-1]):
        raise ValueError(f"a bar does not add up to {beats} beats: {lengths}")
    start -= lengths[0] % beats
    for name, _, length in itertools.chain(*bars):
        yield Note("Melody", start, float(length or 1), parse_pitch(name) + transpose, 88 if start % beats else 96)
        start += float(length or 1)


def chord(name: str, transpose: int) -> tuple[int, list[int]]:
    """The bass note, and a close voicing that stays in one octave so that its voices move little."""
    letter, shape = re.findall(r"([A-G][#b]?)(.*)", name)[0]
    root = parse_pitch(f"{letter}0") + transpose
    voices = sorted(LOWEST_PIANO + (root + step - LOWEST_PIANO) % 12 for step in CHORD_SHAPES[shape])
    return LOWEST_BASS + (root - LOWEST_BASS) % 12, voices


def accompany(names: list[str], style: Style, start: float, beats: int, transpose: int) -> Iterator[Note]:
    """One bar of piano, bass and drums."""
    chords = [chord(names[beat * len(names) // beats], transpose) for beat in range(beats)]
    for at, length, voices in style.piano:
        for voice in voices if at < beats else ():
            yield Note("Piano", start + at, length, chords[int(at)][1][voice], 58 if at % 1 else 66)
    for at, length in style.bass:
        if at + length <= beats:
            root = chords[int(at)][0]
            alternates = at and style.drums and len(names) == 1  # a lively bass swings to the fifth
            yield Note("Bass", start + at, length, root + (7 if root < 40 else -5) * bool(alternates), 80)
    for at, key in style.drums:
        yield Note("Drums", start + at, 0.25, key, 64)


def arrange(tune: dict[str, Any]) -> Iterator[Note]:
    """A bar of introduction, the sections in order, and a held last chord."""
    beats, transpose = tune["beats"], tune["transpose"]
    sections = [tune[name] for name in tune["form"]]
    home = sections[-1]["chords"].split()[-1]
    yield from accompany([home], STYLES[sections[0]["style"]], 0, beats, transpose)
    start = beats
    for section in sections:
        yield from melody(section["melody"], start, beats, transpose)
        for bar in section["chords"].split("|"):
            yield from accompany(bar.split(), STYLES[section["style"]], start, beats, transpose)
            start += beats
    yield from accompany([home], Style([(0, beats, ALL)], [(0, beats)]), start, beats, transpose)


def to_midi(tune: dict[str, Any]) -> bytes:
    """A type 1 file with one named track for each part."""
    notes = list(arrange(tune))
    conductor = [
        mido.MetaMessage("track_name", name=tune["title"]),
        mido.MetaMessage("time_signature", numerator=tune["beats"], denominator=4),
        mido.MetaMessage("set_tempo", tempo=mido.bpm2tempo(tune["tempo"])),
    ]
    file = mido.MidiFile(ticks_per_beat=DIVISION, tracks=[mido.MidiTrack(conductor)])
    for part, channel, program in (("Melody", 0, tune["program"]), ("Piano", 1, 0), ("Bass", 2, 32), ("Drums", 9, 0)):
        events = []
        for note in (note for note in notes if note.part == part):
            off = round((note.start + note.length) * DIVISION) - DIVISION // 24  # a breath between notes
            events += [(round(note.start * DIVISION), note.pitch, note.velocity), (off, note.pitch, 0)]
        if events:
            track, now = file.add_track(part), 0
            track.append(mido.Message("program_change", channel=channel, program=program))
            for tick, pitch, velocity in sorted(events):
                kind = "note_on" if velocity else "note_off"
                track.append(mido.Message(kind, channel=channel, note=pitch, velocity=velocity, time=tick - now))
                now = tick
    buffer = io.BytesIO()
    file.save(file=buffer)
    return buffer.getvalue()


def build() -> dict[Path, bytes]:
    """The path and content of each demo song."""
    return {TUNES.with_name(f"{name}.mid"): to_midi(tune) for name, tune in tomllib.loads(TUNES.read_text()).items()}


if __name__ == "__main__":
    for path, content in build().items():
        write_atomically(path, content)
        print(path.name)
