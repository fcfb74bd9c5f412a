"""A version of a song for relaxing: slow, without drums, on soft instruments and at an even loudness."""

from dataclasses import replace

import numpy as np

from upmt_hf.editing.tempo import no_faster_than
from upmt_hf.formats.midi import smf
from upmt_hf.formats.midi.channels import CONTROLLER_DEFAULTS
from upmt_hf.formats.midi.edit import edit
from upmt_hf.formats.midi.reader import reread
from upmt_hf.formats.midi.settings import GM2_DRUM_BANK
from upmt_hf.formats.midi.splice import Splice
from upmt_hf.formats.playing import heard_levels, programs
from upmt_hf.formats.song import Song
from upmt_hf.music.analysis import Analysis

CALM_TEMPO = 72  # quarter notes a minute

# General MIDI programs, from 0.
_PIANO, _ELECTRIC_PIANO, _VIBRAPHONE, _NYLON_GUITAR, _ACOUSTIC_BASS = 0, 4, 11, 24, 32
_HARP, _SLOW_STRINGS, _FLUTE, _WARM_PAD = 46, 49, 73, 89
# From each program up to the next: what plays the melody in its place, and what plays anything else.
_SOFTER = {
    0: (_PIANO, _PIANO),
    4: (_ELECTRIC_PIANO, _ELECTRIC_PIANO),
    6: (_HARP, _HARP),  # harpsichords
    8: (_VIBRAPHONE, _VIBRAPHONE),  # bells and mallets
    16: (_FLUTE, _WARM_PAD),  # organs and accordions
    24: (_NYLON_GUITAR, _NYLON_GUITAR),
    32: (_NYLON_GUITAR, _ACOUSTIC_BASS),
    40: (_FLUTE, _SLOW_STRINGS),
    45: (_HARP, _HARP),
    48: (_FLUTE, _SLOW_STRINGS),  # string ensembles and choirs
    56: (_FLUTE, _ELECTRIC_PIANO),  # brass, reeds, pipes and synthesizer leads
    88: (_FLUTE, _WARM_PAD),
    104: (_HARP, _HARP),  # sitar, banjo, koto and the like
}
_PERCUSSIVE = (47, 55, *range(112, 128))  # timpani, orchestra hit, tuned drums and sound effects

_MELODY_VELOCITY, _BACKING_VELOCITY, _LOUDEST_VELOCITY = 72, 52, 86
_DYNAMICS_KEPT = 0.25  # the share, in decibels, of a note's distance from the typical loudness
_WIDEST_SWING = 1.2  # of a velocity, up or down, that this leaves
_USUAL_VOICES = 3.0  # notes that sound at once in a backing at that velocity
_VOICES_FELT = (0.75, 12)  # between which a thinner or thicker backing is evened out
_ALONE = 1.3  # by which its velocity rises where the melody rests
_REACH, _RINGS = 2, 2  # quarter notes on each side over which voices are counted, and for which a note counts


def calmed(song: Analysis) -> Analysis:
    """The calm version. Its melody has the same notes, at the same ticks."""
    return no_faster_than(_softened(_without_percussion(song)), CALM_TEMPO)


def _without_percussion(source: Analysis) -> Analysis:
    """Drums and effects go, and so does what the file mutes, since its fader is about to be raised."""
    song = source.song
    kept = song.pitched & ~np.isin(programs(song), _PERCUSSIVE) & (heard_levels(song) > 0)
    kept[source.melody.notes] = True
    indices, following = np.cumsum(kept) - 1, kept[source.followers.notes]
    followers = indices[source.followers.notes[following]]
    return replace(
        source,
        song=reread(song, edit(song, song.notes["pitch"], removed=np.flatnonzero(~kept))),
        melody=replace(source.melody, notes=indices[source.melody.notes]),
        followers=replace(source.followers, notes=followers, leaders=source.followers.leaders[following]),
        backing=indices[source.backing[kept[source.backing]]],
    )


def _softened(source: Analysis) -> Analysis:
    song, tune = source.song, source.melody.notes
    splice, velocities = Splice(song.file), _even_velocities(source)
    splice.patch(song.notes["on"] + 1, velocities)  # the byte after the key
    _soften_channels(splice, song, _mostly_melody(song.outlets, tune))
    sings = _mostly_melody(song.notes["part"], tune)
    parts = [replace(part, program=_softer(part.program, index in sings)) for index, part in enumerate(song.parts)]
    softened = replace(reread(song, splice.result()), parts=parts)
    return replace(source, song=softened, lead=replace(source.lead, velocities=velocities[tune]))


def _mostly_melody(owners: np.ndarray, tune: np.ndarray) -> set[int]:
    """Given each note's channel or part, those of which most notes are the melody's."""
    notes = np.bincount(owners)
    return set(np.flatnonzero(2 * np.bincount(owners[tune], minlength=len(notes)) > notes).tolist())


def _softer(program: int, sings: bool) -> int:
    for_melody, for_backing = _SOFTER[max(first for first in _SOFTER if first <= program)]
    return for_melody if sings else for_backing


def _soften_channels(splice: Splice, song: Song, singing: set[int]) -> None:
    messages = song.channels.messages[np.isin(song.channels.messages["outlet"], song.outlets)]
    for outlet, program, offset in messages[messages["kind"] == smf.PROGRAM][["outlet", "first", "offset"]].tolist():
        splice.patch(offset, _softer(program, outlet in singing))
    controls = messages[messages["kind"] == smf.CONTROL]
    for fader in (smf.VOLUME, smf.EXPRESSION):
        splice.patch(controls["offset"][controls["first"] == fader] + 1, CONTROLLER_DEFAULTS[fader])
    variations = (controls["first"] == smf.BANK) & (controls["second"] < GM2_DRUM_BANK)  # higher banks choose kits
    splice.patch(controls["offset"][variations] + 1, 0)


def _even_velocities(source: Analysis) -> np.ndarray:
    """A velocity for each note: a trace of its own loudness, and in the backing more where little else sounds."""
    song, tune = source.song, source.melody.notes
    velocities = np.zeros(len(song.notes))
    velocities[tune] = _MELODY_VELOCITY * _trace(song.notes["velocity"][tune])
    if len(rest := np.setdiff1d(np.arange(len(velocities)), tune)):
        starts, ends, _ = source.timed(rest)
        # In General MIDI, power goes with the fourth power of the velocity.
        thinning = (_USUAL_VOICES / np.clip(_voices(starts, ends, around=starts), *_VOICES_FELT)) ** (1 / 4)
        singing = np.minimum(2 * _voices(*source.timed(tune)[:2], around=starts), 1)
        room = _ALONE + (1 - _ALONE) * singing
        heard = song.notes["velocity"][rest] * heard_levels(song)[rest]
        velocities[rest] = np.minimum(_BACKING_VELOCITY * _trace(heard) * thinning * room, _LOUDEST_VELOCITY)
    return np.rint(velocities).astype(int)


def _trace(loudness: np.ndarray) -> np.ndarray:
    """What is left of the notes' differences in loudness, as factors around 1."""
    return np.clip((loudness / np.median(loudness)) ** _DYNAMICS_KEPT, 1 / _WIDEST_SWING, _WIDEST_SWING)


def _voices(starts: np.ndarray, ends: np.ndarray, around: np.ndarray) -> np.ndarray:
    """How many of the notes sound, on average, around each moment. Times are quarter notes, in order of start."""
    sounded = np.append(0, np.cumsum(np.minimum(ends - starts, _RINGS)))
    first, last = np.searchsorted(starts, [around - _REACH, around + _REACH])
    return (sounded[last] - sounded[first]) / (2 * _REACH)
